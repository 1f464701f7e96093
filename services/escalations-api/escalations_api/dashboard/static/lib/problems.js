// What the services say of a failure, in plain words and in the person's language.

import { translated } from "./i18n.js";
import { plainMistake, withPlainMistakes } from "./mistakes.js";

/** @typedef {{ field: string, message: string }} FieldError */

const MOST_LISTED = 5;

/** No page shows a route's id, so it would tell the reader nothing. */
const ROUTE_ID = / route_[0-9a-f]{26}\b/g;

/**
 * For text of Floorline's own that may quote a validator, such as a write's result or a row's description.
 * @param {string} english
 */
export const readable = (english) => withPlainMistakes(translated(english)).replace(ROUTE_ID, "");

/** @param {{ detail?: unknown, code?: string, errors?: FieldError[] }} problem */
export function readableProblem(problem) {
  const { detail, code, errors = [] } = problem;
  if (typeof detail !== "string") return problem;
  // A message may begin with its field's path, which is no part of any phrase.
  const plain = errors.map(({ field, message }) => {
    const bare = message.startsWith(`${field}: `) ? message.slice(field.length + 2) : message;
    return { field, message: plainMistake(bare, code) ?? readable(bare) };
  });
  const listsErrors = plain.length > 0 && detail.startsWith(`${plain[0]?.field}: `);
  const listed = plain.slice(0, MOST_LISTED).map(({ field, message }) => `${field}: ${message}`);
  return { ...problem, errors: plain, detail: listsErrors ? listed.join(" ") : readable(detail) };
}
