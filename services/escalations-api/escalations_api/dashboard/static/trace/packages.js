// Where a unit or a package is packed.

import { h } from "../lib/dom.js";
import { t } from "../lib/i18n.js";
import { traceLink } from "./places.js";

/**
 * "BOX-1 in PAL-1", as links.
 * @param {{ packedIn?: string[] }} packed
 */
export const packagePath = ({ packedIn = [] }) =>
  packedIn.length > 0 &&
  h(
    "span.package-path",
    packedIn.map((packageId, index) => [index > 0 && ` ${t("in")} `, traceLink(packageId)]),
  );
