// Says how a step in the history of a write or a move changed its request.

/** @import { Schema } from "../lib/api.js" */
import { words } from "../lib/parts.js";

/** @typedef {Schema<"outbox-sender", "EntryStep">} Step */

/** @param {unknown} value */
const shown = (value) => String(value ?? "none");

/**
 * Empty if nothing changed.
 * @param {Step[]} earlier oldest first, and perhaps of other moves too
 * @param {Step} step
 */
export function requestChanges(earlier, { entryId, request }) {
  const before = earlier.findLast((each) => each.entryId === entryId)?.request;
  if (!before || !request) return "";
  return Object.keys({ ...before, ...request })
    .filter((name) => shown(before[name]) !== shown(request[name]))
    .map((name) => `${words(name)}: ${shown(before[name])} → ${shown(request[name])}.`)
    .join(" ");
}
