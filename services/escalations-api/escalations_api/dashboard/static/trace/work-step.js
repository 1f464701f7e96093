// What a timeline says of a step besides its work: its times and its corrections.

/** @import { Schema } from "../lib/api.js" */
import { h } from "../lib/dom.js";
import { t, tParts } from "../lib/i18n.js";
import { span, when } from "../lib/time.js";

/** @typedef {Schema<"escalations-api", "WorkStep">} WorkStep */

/** A machine's clock may be this far off and still count as right. */
const CLOCK_TOLERANCE_SEC = 5;

const RESULTS = { ok: t("good"), reject: t("reject"), unknown: t("result unknown") };

/** @param {Pick<WorkStep, "at" | "recordedAt" | "clockWrong" | "machine">} step */
export function timeNote({ at, recordedAt, clockWrong, machine }) {
  if (clockWrong)
    return h(
      "span.doubt",
      t("The clock of {machine} was wrong, so this is when Floorline heard of it.", { machine }),
    );
  const delay = (Date.parse(recordedAt) - Date.parse(at)) / 1000;
  return (
    delay > CLOCK_TOLERANCE_SEC &&
    h("span", tParts("Recorded {time}, {delay} later", { time: when(recordedAt), delay: span(delay) }))
  );
}

/** @param {WorkStep["corrections"][number]["before"]} values */
function described({ result, quantity, materials, lotsUnknown }) {
  const lots = materials.map(({ material, lot }) => t("{material} of the lot {lot}", { material, lot }));
  if (lotsUnknown) lots.push(t("lots unknown"));
  return [
    RESULTS[result],
    quantity != null && t("counted {quantity}", { quantity }),
    ...(lots.length ? lots : [t("no lots")]),
  ]
    .filter(Boolean)
    .join(", ");
}

/** @param {WorkStep} step */
export const correctionNotes = ({ corrections }) =>
  corrections.map(({ by, at, reason, withdrawn, before }) =>
    h(
      "span.correction",
      withdrawn ? t("Withdrawn by {by}", { by }) : t("Corrected by {by}", { by }),
      ", ",
      when(at),
      `: “${reason}”. `,
      tParts("Before: {values}", { values: h("del", described(before)) }),
    ),
  );
