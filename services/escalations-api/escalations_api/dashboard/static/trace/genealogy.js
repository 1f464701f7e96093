// The two directions in which a unit can be followed. Each is loaded when it is opened.

import { fill, h } from "../lib/dom.js";
import { t } from "../lib/i18n.js";
import { lotReport } from "./lot.js";
import { unitOrigins } from "./origins.js";

/**
 * @param {string} title
 * @param {() => HTMLElement} load
 */
function folded(title, load) {
  const content = h(".stack");
  const ontoggle = () => fill(content, element.open && load());
  /** @type {HTMLDetailsElement} */
  const element = h("details.genealogy", { ontoggle }, h("summary", title), content);
  return element;
}

/** @param {string} unitId */
export const genealogyOf = (unitId) => [
  folded(t("What it was made from"), () => unitOrigins(unitId)),
  folded(t("What was made from it"), () =>
    lotReport(unitId, h("p.muted", t("No unit has used {unit}.", { unit: unitId }))),
  ),
];
