// The facets of Floorline's own rows, as the details list them.

import { causeOf } from "../lib/codes.js";
import { t, translated } from "../lib/i18n.js";
import { words } from "../lib/parts.js";
import { when } from "../lib/time.js";

/** @type {Record<string, string>} */
const LABELS = {
  acknowledgedBy: t("Acknowledged by"),
  alarmId: t("Alarm"),
  attempt: t("Attempt"),
  calledBy: t("Called by"),
  code: t("Code"),
  container: t("Container"),
  detail: t("Detail"),
  errorCode: t("Cause"),
  faultedSince: t("In a fault since"),
  fromMachine: t("From"),
  heldLots: t("Lots on hold"),
  hint: t("Reported by the machine"),
  level: t("Level"),
  lineId: t("Line"),
  lots: t("Lots"),
  machineId: t("Machine"),
  orderRef: t("Order"),
  process: t("Process"),
  reason: t("Reason"),
  recipeId: t("Recipe"),
  recipeVersion: t("Recipe version"),
  since: t("Since"),
  siteId: t("Site"),
  stationId: t("Station"),
  stepsNotDone: t("Steps not done"),
  stoppedAt: t("Stopped at"),
  stoppedSince: t("Since"),
  text: t("Text"),
  toMachine: t("To"),
  unitId: t("Unit"),
  units: t("Units"),
  workcenter: t("Workcenter"),
};

/** These are for programs, or are in the description already. */
const HIDDEN = [
  "bootId",
  "seq",
  "fromSeq",
  "toSeq",
  "skewSec",
  "mayLackResults",
  "setAside",
  "rework",
  "revision",
];

/**
 * A label and a value. A value of null is not listed.
 * @param {import("../lib/row-kinds.js").Row} row
 * @param {string} name
 * @param {(value: unknown) => string | null} plainly
 */
export function ownFacet({ metadata }, name, plainly) {
  const label = LABELS[name] ?? words(name);
  const text = plainly(metadata[name]);
  if (text === null || HIDDEN.includes(name)) return [label, null];
  if (["since", "stoppedSince", "faultedSince"].includes(name)) return [label, when(text)];
  if (name === "errorCode" || name === "level") return [label, causeOf(text)];
  // A stop's detail is Floorline's, unless it is the reason that a machine or a person gave.
  const isGiven = ["sender-rejected", "dispatch-refused", "withdrawn"].includes(String(metadata.errorCode));
  return [label, name === "detail" && !isGiven ? translated(text) : text];
}
