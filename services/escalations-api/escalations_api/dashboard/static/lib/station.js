// The station at which the person is signed in.

/** @import { Schema } from "./api.js" */
/** @typedef {Schema<"escalations-api", "Attendance"> | null} Station */

/** @type {((station: Station) => void)[]} */
const listeners = [];
/** @type {Station | undefined} */
let current;

/** @param {Station} station */
export function setStation(station) {
  current = station || null;
  for (const listener of listeners) listener(current);
}

/**
 * Calls `listener` once the station is known, and each time that it changes.
 * @param {(station: Station) => void} listener
 */
export function watchStation(listener) {
  listeners.push(listener);
  if (current !== undefined) listener(current);
}
