// Draws a container's label.

/** @import { Schema } from "../lib/api.js" */
import { h, svg } from "../lib/dom.js";
import { locale, t } from "../lib/i18n.js";

/** @typedef {Schema<"escalations-api", "ContainerLabel">} ContainerLabel */

/** The blank modules that Code 128 needs on each side. */
const QUIET_MODULES = 10;
/** Three dots of a 203 dpi label printer. A whole number of dots keeps the bars' widths in proportion. */
const MODULE_INCHES = 3 / 203;
const MOST_LOTS = 8;

/** @param {ContainerLabel} label */
function barcode({ unitId, barcode: modules }) {
  const width = modules.length + 2 * QUIET_MODULES;
  const bars = [...modules.matchAll(/1+/g)].map((bar) =>
    svg("rect", { x: QUIET_MODULES + bar.index, width: bar[0].length, height: 1 }),
  );
  const attributes = {
    role: "img",
    "aria-label": t("Barcode of {container}", { container: unitId }),
    width: `${width * MODULE_INCHES}in`,
    viewBox: `0 0 ${width} 1`,
    preserveAspectRatio: "none",
  };
  return svg("svg", attributes, bars);
}

/** @param {ContainerLabel} label */
function lotsTitle({ materials, lotsUnknown }) {
  const shown =
    materials.length > MOST_LOTS
      ? t("Lots ({shown} of {all})", { shown: MOST_LOTS, all: materials.length })
      : t("Lots");
  return lotsUnknown ? `${shown}. ${t("Others are not known.")}` : shown;
}

/** @param {ContainerLabel} label */
const lots = ({ materials }) =>
  materials.length
    ? materials.slice(0, MOST_LOTS).map(({ material, lot }) => h("p", `${lot} (${material})`))
    : t("None recorded");

/** @param {ContainerLabel} label */
export function containerLabel(label) {
  const { unitId, part, quantity, orderRef, machine, filledAt, erpNumber, held, rejected, scrapped } = label;
  const warnings = [held && t("HOLD"), scrapped ? t("SCRAP") : rejected && t("REJECT")].filter(Boolean);
  const time =
    filledAt && new Date(filledAt).toLocaleString(locale, { dateStyle: "medium", timeStyle: "short" });
  /**
   * @param {string} kind
   * @param {string} name
   * @param {string | null | HTMLElement[]} value
   */
  const entry = (kind, name, value) => value && h(`div.${kind}`, h("dt", name), h("dd", value));
  return h(
    "article.container-label",
    { "aria-label": t("Label of {container}", { container: unitId }) },
    warnings.length > 0 && h("p.warning", warnings.join(" · ")),
    barcode(label),
    h("p.unit-id", unitId),
    h(
      "dl",
      entry("large.whole", t("Part"), part),
      entry("large", filledAt ? t("Quantity") : t("Quantity so far"), quantity.toLocaleString(locale)),
      entry("half", t("Order"), orderRef),
      entry("half", t("Filled"), time ?? t("Still being filled")),
      entry("half", t("Machine"), machine),
      entry("whole", t("ERP number"), erpNumber),
      entry("lots.whole", lotsTitle(label), lots(label)),
    ),
  );
}
