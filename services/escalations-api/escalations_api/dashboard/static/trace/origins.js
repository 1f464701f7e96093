// Backwards from a unit or a package: every lot in it, and the units that it was made from.

/** @import { Schema } from "../lib/api.js" */
/** @import { Branches, Column } from "./tree.js" */
import { ReportHolds } from "../holds/placing.js";
import { rows } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { view } from "../lib/loading.js";
import { count } from "../lib/parts.js";
import { pagedTable, pageOf } from "../lib/tables.js";
import { packagePath } from "./packages.js";
import { statusBadge, traceLink, whereabouts } from "./places.js";
import { unitTree } from "./tree.js";
import { madeAtLine, notWholeWarning } from "./wholeness.js";

/** @typedef {Schema<"escalations-api", "OriginReport">} OriginReport */

/** @type {Column<OriginReport["lots"][number]>[]} */
const LOT_COLUMNS = [
  ["Lot", ({ lot }) => traceLink(lot), "nowrap"],
  ["Material", ({ materials }) => materials.join(", ")],
  ["Levels back", ({ depth }) => depth, "number"],
  ["Used by units", ({ units }) => units.length.toLocaleString(), "number"],
];

/**
 * Leaves out the lots that are units, which the tree shows.
 * @param {string} id
 */
async function load(id) {
  const report = await rows.get(`/api/trace/origins/${encodeURIComponent(id)}`, { partial: true });
  return { ...report, lots: report.lots.filter(({ standsFor }) => !standsFor.length) };
}

/**
 * @param {OriginReport} report
 * @param {Branches} branches
 */
function contents({ units, lots }, branches) {
  const uses = lots.flatMap(({ lot, units: users }) => users.map((unitId) => ({ lot, unitId })));
  const usesOf = Map.groupBy(uses, ({ unitId }) => unitId);
  /** @type {Column<OriginReport["units"][number]>[]} */
  const columns = [
    ["Status", ({ status }) => statusBadge(status)],
    ["Where", whereabouts, "nowrap"],
    ["Packed in", packagePath],
    [
      "Lots used",
      ({ unitId }) => usesOf.get(unitId)?.map(({ lot }, index) => [index > 0 && ", ", traceLink(lot)]),
    ],
  ];
  return [
    lots.length > 0 && pagedTable(LOT_COLUMNS, (/** @type {object} */ paging) => pageOf(lots, paging)),
    units.length > 0 && unitTree(units, columns, { relation: "used in", branches }),
  ];
}

/**
 * @param {OriginReport} report
 * @param {string} title
 * @param {HTMLElement | null} [holdButton]
 */
function head(report, title, holdButton) {
  const { id, whole, madeAt } = report;
  const csv = rows.url(`/api/trace/origins/${encodeURIComponent(id)}`, { format: "csv", partial: true });
  const download = h(
    "a.button",
    { href: csv, download: "" },
    whole ? "Download CSV" : "Download CSV (not whole)",
  );
  return [
    notWholeWarning(report, `More lots may be in ${id} than are listed.`),
    h(
      ".card.row.spread",
      h(".stack.tight", h("h2", title), madeAtLine(madeAt)),
      h(".row", download, holdButton),
    ),
  ];
}

/** @param {OriginReport} report */
const lotCount = ({ lots, whole }) => `${whole ? "" : "at least "}${count(lots.length, "lot")}`;

/** @param {string} unitId */
export function unitOrigins(unitId) {
  return view(
    () => load(unitId),
    (report) => [head(report, `${unitId} has ${lotCount(report)} in it`), contents(report, new Map())],
  );
}

/** @param {string} packageId */
export function packageOrigins(packageId) {
  /** @type {Branches} */
  const branches = new Map();
  /** @type {ReportHolds} */
  const holds = new ReportHolds(() => element.refresh());
  const element = view(
    () => load(packageId),
    (report) => {
      const packed = report.units.filter(({ depth }) => depth === 0);
      const title = `${packageId} has ${count(packed.length, "unit")} and ${lotCount(report)} in it`;
      const holdButton = packed.length ? holds.button("Hold its units", { units: [packageId] }) : null;
      return [holds.noticesFor(packed), head(report, title, holdButton), contents(report, branches)];
    },
  );
  return element;
}
