// A choice of units, by a checkbox beside each.

import { h } from "../lib/dom.js";
import { t } from "../lib/i18n.js";

/** The choice outlives its checkboxes, which are drawn again whenever their list changes. */
export class UnitChoice {
  /** @type {Set<string>} */
  #chosen = new Set();
  /** @type {Map<HTMLInputElement, string>} */
  #boxes = new Map();
  onchange = () => {};

  get unitIds() {
    return [...this.#chosen];
  }

  /** @param {string} unitId */
  checkbox(unitId) {
    const box = h("input", { type: "checkbox", "aria-label": t("Choose {unit}", { unit: unitId }) });
    box.onchange = () => this.set([unitId], box.checked);
    box.checked = this.#chosen.has(unitId);
    this.#boxes.set(box, unitId);
    return h("label.button.choice.pick", box);
  }

  /**
   * @param {string[]} unitIds
   * @param {boolean} chosen
   */
  set(unitIds, chosen) {
    for (const unitId of unitIds) {
      if (chosen) this.#chosen.add(unitId);
      else this.#chosen.delete(unitId);
    }
    for (const [box, unitId] of this.#boxes) box.checked = this.#chosen.has(unitId);
    this.onchange();
  }

  clear() {
    this.set(this.unitIds, false);
  }

  /**
   * Call it before drawing a new list: it forgets the old checkboxes, and units that the new list lacks.
   * @param {string[]} unitIds
   */
  restrictTo(unitIds) {
    this.#boxes.clear();
    this.#chosen = new Set(unitIds.filter((unitId) => this.#chosen.has(unitId)));
  }
}
