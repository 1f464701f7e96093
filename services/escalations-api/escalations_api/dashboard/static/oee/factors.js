// OEE and its three factors: as large figures, and as a table's columns.

/** @import { Schema } from "../lib/api.js" */
import { h } from "../lib/dom.js";
import { badge, notice } from "../lib/parts.js";
import { span } from "../lib/time.js";
import { figure } from "../overview/figure.js";
import { length, percent } from "./format.js";

/** @typedef {Schema<"escalations-api", "OeeFigures">} Figures */

/** @param {number} parts */
const number = (parts) => Number(parts).toLocaleString();

/** @type {[string, (figures: Figures) => unknown, string][]} */
export const FACTOR_COLUMNS = [
  ["OEE", ({ oee }) => h("strong", percent(oee)), "number"],
  ["Availability", ({ availability }) => percent(availability), "number"],
  [
    "Performance",
    (each) =>
      each.performanceOver100 ? badge(`${percent(each.performance)} ⚠`, "warn") : percent(each.performance),
    "number",
  ],
  ["Quality", ({ quality }) => percent(quality), "number"],
  ["Good", ({ good }) => number(good), "number"],
  ["Rejects", ({ reject }) => number(reject), "number"],
  ["Down", ({ downSec }) => length(downSec), "number"],
  ["Unknown", ({ unknownSec }) => length(unknownSec), "number"],
];

/** @param {Figures} total */
function performanceNote({ performance, runSec, idealSec }) {
  if (performance !== null) return `the parts need ${span(Number(idealSec))} at best`;
  return Number(runSec) ? "needs an ideal cycle time" : "nothing has run";
}

/** @param {Figures} total */
export function factorFigures(total) {
  const { good, reject, runSec, downSec, unknownSec } = total;
  return [
    h(
      ".figures",
      figure("OEE", percent(total.oee), `${number(good)} good parts`),
      figure(
        "Availability",
        percent(total.availability),
        `ran ${span(Number(runSec))}, down ${span(Number(downSec))}`,
      ),
      figure("Performance", percent(total.performance), performanceNote(total)),
      figure("Quality", percent(total.quality), `${number(reject)} not good the first time`),
    ),
    total.performanceOver100 &&
      notice(
        "⚠ marks a performance over 100%, and each total that includes one. Check that machine's ideal cycle" +
          " time, and whether it made parts in a break or while its state was unknown.",
        "warn",
      ),
    unknownSec >= 60 &&
      notice(
        `For ${span(Number(unknownSec))} of planned time a machine's state is unknown. That counts as neither` +
          " running nor down, so availability may really be higher.",
      ),
  ];
}
