// Finds who last changed a set-up record, in its service's audit log.

import { Problem } from "../lib/api.js";

/** @typedef {{ by: string, createdAt: string }} LastChange */
/** @typedef {{ get: (route: never, params: never) => Promise<unknown> }} Reader */

/** What can follow a record's noun in an action that gives it a new version, or removes it. */
const VERBS = [
  "added",
  "changed",
  "created",
  "declared",
  "deleted",
  "displaced",
  "moved",
  "removed",
  "revoked",
  "saved",
  "secret-rotated",
];
/** @type {Record<string, string[]>} */
const OTHER_ACTIONS = { line: ["source-password.set", "source-password.removed"] };

/**
 * Resolves to nothing if the log cannot be read, since the change itself can still be shown.
 * @param {Reader} service
 * @param {string} route The record's own, such as `/api/lines/site-1/one` or `/api/plex`.
 * @returns {Promise<LastChange | undefined>}
 */
export async function lastChange(service, route) {
  const [kind = "", ...key] = route.split("/").slice(2).map(decodeURIComponent);
  const noun = kind.replace(/s$/, "");
  const action = [...VERBS.map((verb) => `${noun}.${verb}`), ...(OTHER_ACTIONS[noun] ?? [])];
  // Integrators edit webhooks too, and may read only that part of the log.
  const [log, target] = noun === "webhook" ? [`${route}/audit`] : ["/api/audit", key.join("/") || kind];
  try {
    const params = /** @type {never} */ ({ action, target, limit: 1 });
    const found = await service.get(/** @type {never} */ (log), params);
    return /** @type {{ items: LastChange[] }} */ (found).items[0];
  } catch (failure) {
    if (failure instanceof Problem) return undefined;
    throw failure;
  }
}
