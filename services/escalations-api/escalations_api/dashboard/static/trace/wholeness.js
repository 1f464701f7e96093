// When a report was made, and the warning on one that could be missing something.

/** @import { Schema } from "../lib/api.js" */
import { h } from "../lib/dom.js";
import { locale, t, tParts, translated } from "../lib/i18n.js";
import { pagedTable, pageOf } from "../lib/tables.js";
import { when } from "../lib/time.js";
import { traceLink } from "./places.js";

/** @typedef {Schema<"escalations-api", "Doubt">} Doubt */

/** @type {[string, (doubt: Doubt) => unknown, string?][]} */
const UNIT_COLUMNS = [
  [t("Unit in doubt"), ({ unitId }) => traceLink(unitId), "nowrap"],
  [t("Station"), ({ station }) => station, "nowrap"],
  [t("When"), ({ at }) => when(at)],
  [t("Why"), ({ detail }) => translated(detail)],
];

/** @param {string} madeAt */
export function madeAtLine(madeAt) {
  const text = new Date(madeAt).toLocaleString(locale, { dateStyle: "medium", timeStyle: "long" });
  return h("p.muted", tParts("Report made {time}", { time: h("time", { datetime: madeAt }, text) }));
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
    h("div", { role: "alert" }, h("h2", t("This report is not whole")), h("p", consequence)),
    doubts.filter(({ unitId }) => !unitId).map(({ detail }) => h("p", h("strong", translated(detail)))),
    ofUnits.length > 0 && pagedTable(UNIT_COLUMNS, (/** @type {object} */ paging) => pageOf(ofUnits, paging)),
  );
}
