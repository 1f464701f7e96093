// A package: where it is, and what is in it.

/** @import { Schema } from "../lib/api.js" */
import { rows } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { view } from "../lib/loading.js";
import { card, count } from "../lib/parts.js";
import { pagedTable, pageOf } from "../lib/tables.js";
import { packageOrigins } from "./origins.js";
import { packagePath } from "./packages.js";
import { PLACE_COLUMNS, traceLink } from "./places.js";

/** @typedef {Schema<"escalations-api", "PackageSummary">} PackageSummary */

/**
 * @param {Schema<"escalations-api", "Package">} contents
 * @param {boolean} withUnits
 */
function draw(contents, withUnits) {
  const { packageId, packedIn, unitCount, packages, units } = contents;
  /** @param {PackageSummary} inner */
  const innerLink = (inner) => h("span", traceLink(inner.packageId), ` (${count(inner.unitCount, "unit")})`);
  return [
    card(
      `Package ${packageId}`,
      h("p", count(unitCount, "unit"), packedIn.length > 0 && [", packed in ", packagePath(contents)]),
      packages.length > 0 && h(".row", h("span.muted", "Inside:"), packages.map(innerLink)),
    ),
    withUnits &&
      units.length > 0 &&
      pagedTable(PLACE_COLUMNS, (/** @type {object} */ paging) => pageOf(units, paging)),
  ];
}

/**
 * Quality gets its units as a tree back to their lots, in place of the plain list.
 * @param {PackageSummary} summary
 * @param {boolean} mayTrace
 */
export const packageReport = ({ packageId, unitCount }, mayTrace) => [
  view(
    () => rows.get(`/api/packages/${encodeURIComponent(packageId)}`),
    (contents) => draw(contents, !mayTrace),
  ),
  mayTrace && unitCount > 0 && packageOrigins(packageId),
];
