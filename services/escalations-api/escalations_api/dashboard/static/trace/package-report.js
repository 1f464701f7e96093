// A package: where it is, and what is in it.

/** @import { Schema } from "../lib/api.js" */
import { rows } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { t, tParts } from "../lib/i18n.js";
import { view } from "../lib/loading.js";
import { card, unitCount } from "../lib/parts.js";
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
  const { packageId, packedIn, packages, units } = contents;
  /** @param {PackageSummary} inner */
  const innerLink = (inner) => h("span", traceLink(inner.packageId), ` (${unitCount(inner.unitCount)})`);
  return [
    card(
      t("Package {package}", { package: packageId }),
      h(
        "p",
        unitCount(contents.unitCount),
        packedIn.length > 0 && [", ", tParts("packed in {package}", { package: packagePath(contents) })],
      ),
      packages.length > 0 && h(".row", h("span.muted", t("Inside:")), packages.map(innerLink)),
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
export const packageReport = ({ packageId, unitCount: howMany }, mayTrace) => [
  view(
    () => rows.get(`/api/packages/${encodeURIComponent(packageId)}`),
    (contents) => draw(contents, !mayTrace),
  ),
  mayTrace && howMany > 0 && packageOrigins(packageId),
];
