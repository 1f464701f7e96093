// Recognizes the rows that Floorline raises itself. A user's row of the same type has none of their behaviour.

/** @import { Schema } from "./api.js" */
import { inPlainWords } from "./causes.js";
import { words } from "./parts.js";

/** @typedef {Schema<"escalations-api", "Escalation">} Row */

/**
 * @param {Row} row
 * @param {...string} types
 */
export const isRaised = (row, ...types) => row.parkedBy === "floorline" && types.includes(row.type);

/** @param {Row} row */
export const isAcknowledgedAlarm = (row) =>
  isRaised(row, "line-alarm") && Boolean(row.metadata.acknowledgedBy);

/** @param {Row} row */
export function titleOf(row) {
  if (!row.description) return words(row.type);
  return isRaised(row, "handoff-error", "off-route") ? inPlainWords(row.description) : row.description;
}

/**
 * Whether cancelling the row only raises it again.
 * @param {Row} row
 */
export const returnsIfCancelled = (row) =>
  isRaised(row, "handoff-error", "unknown-lots", "scrap-not-booked", "writes-awaiting-approval") ||
  (isRaised(row, "line-alarm") && "alarmId" in row.metadata);

/**
 * A stop that is asked about again gets a new row, and keeps its age.
 * @param {Row} row
 */
export const waitingSince = (row) =>
  isRaised(row, "handoff-error") && typeof row.metadata.stoppedSince === "string"
    ? row.metadata.stoppedSince
    : row.createdAt;

/**
 * Most urgent first, then oldest. An active alarm leads its priority, so that routine work cannot bury it.
 * @param {Row} a
 * @param {Row} b
 */
export const byUrgency = (a, b) =>
  a.priority - b.priority ||
  Number(isAcknowledgedAlarm(b)) - Number(isAcknowledgedAlarm(a)) ||
  Date.parse(waitingSince(a)) - Date.parse(waitingSince(b)) ||
  (a.id < b.id ? -1 : 1);
