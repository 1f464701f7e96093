// Floorline's codes, in words.

import { codeName } from "./i18n.js";
import { words } from "./parts.js";

/**
 * For the middle of a sentence. A code that a user's own workflow chose is given as it is.
 * @param {string} code
 */
export const causeOf = (code) => codeName(code) ?? code;

/**
 * For a button or a heading.
 * @param {string} code
 */
export const nameOfCode = (code) => words(causeOf(code));

/**
 * Scrap that nobody gave a reason for has its stop's code. A reason of one word may be a person's, and stays.
 * @param {string} reason
 */
export const scrapReasonOf = (reason) => (reason.includes("-") ? causeOf(reason) : reason);
