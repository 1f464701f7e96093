// When a report was made, and the warning on one that could be missing something.

/** @import { Schema } from "../lib/api.js" */
import { h } from "../lib/dom.js";
import { pagedTable, pageOf } from "../lib/tables.js";
import { when } from "../lib/time.js";
import { traceLink } from "./places.js";

/** @typedef {Schema<"escalations-api", "Doubt">} Doubt */

/** @type {[string, (doubt: Doubt) => unknown, string?][]} */
const UNIT_COLUMNS = [
  ["Unit in doubt", ({ unitId }) => traceLink(unitId), "nowrap"],
  ["Station", ({ station }) => station, "nowrap"],
  ["When", ({ at }) => when(at)],
  ["Why", ({ detail }) => detail],
];

/** @param {string} madeAt */
export function madeAtLine(madeAt) {
  const text = new Date(madeAt).toLocaleString([], { dateStyle: "medium", timeStyle: "long" });
  return h("p.muted", "Report made ", h("time", { datetime: madeAt }, text));
}

/**
 * @param {{ whole: boolean, doubts: Doubt[] }} report
 * @param {string} consequence
 */
export function notWholeWarning({ whole, doubts }, consequence) {
  if (whole) return null;
  const ofUnits = doubts.filter(({ unitId }) => unitId);
  return h(
    "section.notice.bad.stack.not-whole",
    h("div", { role: "alert" }, h("h2", "This report is not whole"), h("p", consequence)),
    doubts.filter(({ unitId }) => !unitId).map(({ detail }) => h("p", h("strong", detail))),
    ofUnits.length > 0 && pagedTable(UNIT_COLUMNS, (/** @type {object} */ paging) => pageOf(ofUnits, paging)),
  );
}
