// Backwards from a unit or a package: every lot in it, and the units that it was made from.

/** @import { Schema } from "../lib/api.js" */
/** @import { Branches, Column } from "./tree.js" */
import { ReportHolds } from "../holds/placing.js";
import { rows } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { locale, t, tn } from "../lib/i18n.js";
import { view } from "../lib/loading.js";
import { unitCount } from "../lib/parts.js";
import { pagedTable, pageOf } from "../lib/tables.js";
import { packagePath } from "./packages.js";
import { statusBadge, traceLink, whereabouts } from "./places.js";
import { unitTree } from "./tree.js";
import { madeAtLine, notWholeWarning } from "./wholeness.js";

/** @typedef {Schema<"escalations-api", "OriginReport">} OriginReport */

/** @type {Column<OriginReport["lots"][number]>[]} */
const LOT_COLUMNS = [
  [t("Lot"), ({ lot }) => traceLink(lot), "nowrap"],
  [t("Material"), ({ materials }) => materials.join(", ")],
  [t("Levels back"), ({ depth }) => depth, "number"],
  [t("Used by units"), ({ units }) => units.length.toLocaleString(locale), "number"],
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
    [t("Status"), ({ status }) => statusBadge(status)],
    [t("Where"), whereabouts, "nowrap"],
    [t("Packed in"), packagePath],
    [
      t("Lots used"),
      ({ unitId }) => usesOf.get(unitId)?.map(({ lot }, index) => [index > 0 && ", ", traceLink(lot)]),
    ],
  ];
  return [
    lots.length > 0 && pagedTable(LOT_COLUMNS, (/** @type {object} */ paging) => pageOf(lots, paging)),
    units.length > 0 && unitTree(units, columns, { relation: t("used in"), branches }),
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
    whole ? t("Download CSV") : t("Download CSV (not whole)"),
  );
  return [
    notWholeWarning(report, t("More lots may be in {id} than are listed.", { id })),
    h(
      ".card.row.spread",
      h(".stack.tight", h("h2", title), madeAtLine(madeAt)),
      h(".row", download, holdButton),
    ),
  ];
}

/** @param {OriginReport} report */
function lotCount({ lots, whole }) {
  const min = tn("{count} lot", "{count} lots", lots.length);
  return whole ? min : t("at least {min}", { min });
}

/** @param {string} unitId */
export function unitOrigins(unitId) {
  return view(
    () => load(unitId),
    (report) => [
      head(report, t("{unit} has {lotCount} in it", { unit: unitId, lotCount: lotCount(report) })),
      contents(report, new Map()),
    ],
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
      const title = t("{package} has {units} and {lotCount} in it", {
        package: packageId,
        units: unitCount(packed.length),
        lotCount: lotCount(report),
      });
      const holdButton = packed.length ? holds.button(t("Hold its units"), { units: [packageId] }) : null;
      return [holds.noticesFor(packed), head(report, title, holdButton), contents(report, branches)];
    },
  );
  return element;
}
