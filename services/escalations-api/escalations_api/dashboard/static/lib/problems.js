// An API's problem document, in the person's language.

import { translated } from "./i18n.js";

/** @typedef {{ field: string, message: string }} FieldError */

/**
 * A message may begin with its field's path, which is no part of any phrase.
 * @param {FieldError} error
 */
function translatedError({ field, message }) {
  const path = message.startsWith(`${field}: `) ? `${field}: ` : "";
  return { field, message: path + translated(message.slice(path.length)) };
}

/** @param {{ detail?: unknown, errors?: FieldError[] }} problem */
export function translatedProblem(problem) {
  if (typeof problem.detail !== "string") return problem;
  const errors = (problem.errors ?? []).map(translatedError);
  const listsErrors = errors.length > 0 && problem.detail.startsWith(`${errors[0]?.field}: `);
  const listed = errors
    .slice(0, 5)
    .map(({ field, message }) => (message.startsWith(`${field}: `) ? message : `${field}: ${message}`));
  return { ...problem, errors, detail: listsErrors ? listed.join("; ") : translated(problem.detail) };
}
