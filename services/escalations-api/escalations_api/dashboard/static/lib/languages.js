// The languages that a person can have.

import { me } from "./me.js";

/** @param {string} code */
function ownName(code) {
  const name = new Intl.DisplayNames(code, { type: "language" }).of(code) ?? code;
  return name.charAt(0).toLocaleUpperCase(code) + name.slice(1);
}

/**
 * Each one's code and its name in that language, so that its readers can find it on any page.
 * @type {[string, string][]}
 */
export const languages = me.languages.map((/** @type {string} */ code) => [code, ownName(code)]);
