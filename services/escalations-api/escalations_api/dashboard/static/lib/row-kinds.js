// Recognizes the rows that Floorline raises itself. A user's row of the same type has none of their behaviour.

/** @import { Schema } from "./api.js" */
import { translated } from "./i18n.js";
import { words } from "./parts.js";
import { readable } from "./problems.js";

/** @typedef {Schema<"escalations-api", "Escalation">} Row */

/**
 * @param {Row} row
 * @param {...string} types
 */
export const isRaised = (row, ...types) => row.parkedBy === "floorline" && types.includes(row.type);

/** @param {Row} row */
export const isAcknowledgedAlarm = (row) =>
  isRaised(row, "line-alarm", "machine-faulted", "machine-offline") && Boolean(row.metadata.acknowledgedBy);

const OWN_STEPS = ["handoff-error", "off-route", "unknown-lots", "line-alarm", "scrap-not-booked"];

/**
 * Whether Floorline wrote the row's text. A trace's step does not say who parked it, so its type decides.
 * @param {{ parkedBy?: string | null, type: string }} row
 */
export const isOwn = ({ parkedBy, type }) =>
  parkedBy === undefined ? OWN_STEPS.includes(type) : parkedBy === "floorline";

/**
 * The row's form. The titles of Floorline's own are in the person's language.
 * @param {Row} row
 */
export function formOf(row) {
  if (!isOwn(row) || !row.formSchema?.properties) return row.formSchema;
  const properties = Object.entries(row.formSchema.properties).map(([name, property]) => [
    name,
    { ...property, title: property.title && translated(property.title) },
  ]);
  return { ...row.formSchema, properties: Object.fromEntries(properties) };
}

/**
 * A list of choices that has `accept` is left out, since that button's label does not fit in the sentence.
 * @param {Row} row
 */
export function titleOf(row) {
  if (!row.description) return words(row.type);
  return isOwn(row) ? readable(row.description.replace(/ Choose accept, [a-z, ]+\.$/, "")) : row.description;
}

/**
 * Whether cancelling the row only raises it again.
 * @param {Row} row
 */
export const returnsIfCancelled = (row) =>
  isRaised(row, "handoff-error", "unknown-lots", "scrap-not-booked", "writes-awaiting-approval") ||
  (isRaised(row, "machine-faulted", "machine-offline") && Boolean(row.nextStepAt)) ||
  (isRaised(row, "line-alarm") && "alarmId" in row.metadata);

/**
 * A stop that is asked about again gets a new row, and keeps its age. So does a follow-up.
 * @param {Row} row
 */
export function waitingSince(row) {
  const { stoppedSince, faultedSince, since } = row.metadata;
  const hasOwnAge = isRaised(row, "handoff-error", "machine-faulted") || isAcknowledgedAlarm(row);
  const began = stoppedSince ?? faultedSince ?? since;
  return hasOwnAge && typeof began === "string" ? began : row.createdAt;
}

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
