// The body of a recall: its counts by level, its units as a tree that can be searched, and its packages.

/** @import { Schema } from "../lib/api.js" */
/** @import { ReportHolds } from "../holds/placing.js" */
/** @import { Branches, Column } from "./tree.js" */
import { UnitChoice } from "../holds/choosing.js";
import { button } from "../lib/buttons.js";
import { fill, h } from "../lib/dom.js";
import { field, filters } from "../lib/forms.js";
import { locale, t, tc, tn } from "../lib/i18n.js";
import { holds as hasRole } from "../lib/me.js";
import { badge, unitCount } from "../lib/parts.js";
import { pagedTable, pageOf } from "../lib/tables.js";
import { packagePath } from "./packages.js";
import { STATUSES, traceLink } from "./places.js";
import { unitTree } from "./tree.js";

/** @typedef {Schema<"escalations-api", "LotReport">} LotReport */
/** @typedef {LotReport["units"][number]} LotUnit */
/** @typedef {{ text?: string, depth?: number, status?: string }} Filter */

/** @type {Column<LotReport["packages"][number]>[]} */
const PACKAGE_COLUMNS = [
  [t("Package"), ({ packageId }) => traceLink(packageId), "nowrap"],
  [t("Packed in"), packagePath],
  [t("Recalled units"), (each) => each.unitCount.toLocaleString(locale), "number"],
];

/** @param {Record<string, number>} statuses */
export const statusCounts = (statuses) =>
  Object.entries(statuses).map(([status, howMany]) => {
    const [name, tone] = STATUSES[status];
    return badge(
      tc("units of a status", "{count} {status}", {
        count: howMany.toLocaleString(locale),
        status: name.toLowerCase(),
      }),
      tone,
    );
  });

/** @param {LotReport} report */
function levelCounts({ lot, levels, packages }) {
  const steps = levels.map(({ depth, count: howMany, statuses }) =>
    h(
      "li.card",
      h("span.muted.small", depth === 1 ? t("Level 1: used {lot}", { lot }) : t("Level {depth}", { depth })),
      h("strong", unitCount(howMany)),
      h(".row", statusCounts(statuses)),
    ),
  );
  const outermost = packages.filter(({ packedIn }) => !packedIn.length).length;
  const packed = h(
    "li.card",
    h("span.muted.small", t("Packed in")),
    h("strong", tn("{count} package", "{count} packages", packages.length)),
    outermost < packages.length &&
      h("span.muted.small", t("{outermost} outermost", { outermost: outermost.toLocaleString(locale) })),
  );
  return h("ol.levels.plain", { "aria-label": t("Levels") }, steps, packages.length > 0 && packed);
}

/**
 * Gives null if the filter is empty.
 * @param {LotUnit[]} units
 * @param {Filter} filter
 */
function matching(units, { text, depth, status }) {
  if (!text && !depth && !status) return null;
  const wanted = text?.toLowerCase() ?? "";
  /** @param {LotUnit} unit */
  const labels = (unit) => [
    unit.unitId,
    unit.container,
    unit.orderRef,
    unit.station,
    unit.names,
    unit.packedIn,
  ];
  return units.filter(
    (unit) =>
      (!depth || unit.depth === depth) &&
      (!status || unit.status === status) &&
      labels(unit)
        .flat()
        .some((label) => label?.toLowerCase().includes(wanted)),
  );
}

/** @param {LotReport} report */
function packageList({ packages }) {
  const outermostFirst = packages.toSorted((a, b) => a.packedIn.length - b.packedIn.length);
  const list = pagedTable(PACKAGE_COLUMNS, (/** @type {object} */ paging) => pageOf(outermostFirst, paging));
  return packages.length > 0 && h("section.stack.packages", h("h2", t("Packages")), list);
}

/**
 * Gives a function that draws a report. Open branches, the filter and the choice carry over to the next one.
 * @param {Column<LotUnit>[]} columns
 * @param {ReportHolds} holds
 */
export function recallBody(columns, holds) {
  /** @type {Branches} */
  const branches = new Map();
  const choice = new UnitChoice();
  const mayHold = hasRole("quality");
  /** @type {Filter} */
  let filter = {};

  /**
   * @param {LotReport} report
   * @param {() => void} changed
   */
  function filterBar({ levels, statuses }, changed) {
    // A newer report may lack the level or the status that was chosen.
    if (!levels.some(({ depth }) => depth === filter.depth)) delete filter.depth;
    if (!statuses[filter.status ?? ""]) delete filter.status;
    const depths = [
      [null, t("All levels")],
      ...levels.map(({ depth }) => [depth, t("Level {depth}", { depth })]),
    ];
    const named = [
      [null, t("Any status")],
      ...Object.keys(statuses).map((each) => [each, STATUSES[each][0]]),
    ];
    const fields = [
      field("text", t("Find in this report"), { value: filter.text, spellcheck: "false" }),
      field("depth", t("Level"), { type: "select", options: depths, value: filter.depth }),
      field("status", t("Status"), { type: "select", options: named, value: filter.status }),
    ];
    return filters(fields, (/** @type {Filter} */ values) => {
      filter = values;
      changed();
    });
  }

  /** @param {LotReport} report */
  return (report) => {
    const { units } = report;
    if (!units.length) return null;
    choice.restrictTo(units.map(({ unitId }) => unitId));
    const tree = unitTree(units, columns, {
      relation: t("made from"),
      branches,
      choice: ({ unitId }) => mayHold && choice.checkbox(unitId),
    });
    const matchBar = h(".row", { role: "status" });
    const choiceBar = h(".row.choice-bar");

    function applyFilter() {
      const matches = matching(units, filter);
      tree.show(matches);
      matchBar.hidden = !matches;
      const unitIds = matches?.map(({ unitId }) => unitId) ?? [];
      fill(
        matchBar,
        h("strong", tn("{count} unit found", "{count} units found", unitIds.length)),
        mayHold &&
          unitIds.length > 0 &&
          button(t("Choose them all"), () => choice.set(unitIds, true), "small"),
      );
    }

    choice.onchange = () => {
      const { unitIds } = choice;
      const clear = () => choice.clear();
      choiceBar.hidden = !unitIds.length;
      fill(
        choiceBar,
        holds.button(
          tn("Hold {count} chosen unit", "Hold {count} chosen units", unitIds.length),
          { units: unitIds },
          clear,
        ),
        button(t("Choose none"), clear, "quiet"),
      );
    };

    const bar = filterBar(report, applyFilter);
    applyFilter();
    choice.onchange();
    return [levelCounts(report), h(".stack", bar, matchBar, tree, choiceBar), packageList(report)];
  };
}
