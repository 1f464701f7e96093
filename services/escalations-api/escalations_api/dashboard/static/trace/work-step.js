// What a timeline says of a step besides its work: its times and its corrections.

/** @import { Schema } from "../lib/api.js" */
import { h } from "../lib/dom.js";
import { span, when } from "../lib/time.js";

/** @typedef {Schema<"escalations-api", "WorkStep">} WorkStep */

/** A machine's clock may be this far off and still count as right. */
const CLOCK_TOLERANCE_SEC = 5;

const RESULTS = { ok: "good", reject: "reject", unknown: "result unknown" };

/** @param {Pick<WorkStep, "at" | "recordedAt" | "clockWrong" | "machine">} step */
export function timeNote({ at, recordedAt, clockWrong, machine }) {
  if (clockWrong)
    return h("span.doubt", `The clock of ${machine} was wrong, so this is when Floorline heard of it.`);
  const delay = (Date.parse(recordedAt) - Date.parse(at)) / 1000;
  return delay > CLOCK_TOLERANCE_SEC && h("span", "Recorded ", when(recordedAt), `, ${span(delay)} later`);
}

/** @param {WorkStep["corrections"][number]["before"]} values */
function described({ result, quantity, materials, lotsUnknown }) {
  const lots = materials.map(({ material, lot }) => `${material} of the lot ${lot}`);
  if (lotsUnknown) lots.push("lots unknown");
  return [RESULTS[result], quantity != null && `counted ${quantity}`, ...(lots.length ? lots : ["no lots"])]
    .filter(Boolean)
    .join(", ");
}

/** @param {WorkStep} step */
export const correctionNotes = ({ corrections }) =>
  corrections.map(({ by, at, reason, withdrawn, before }) =>
    h(
      "span.correction",
      `${withdrawn ? "Withdrawn" : "Corrected"} by ${by}, `,
      when(at),
      `: “${reason}”. Before: `,
      h("del", described(before)),
    ),
  );
