// Lets a person choose which of a row's units her answer is for.

/** @import { Row } from "../lib/row-kinds.js" */
import { Problem } from "../lib/api.js";
import { button } from "../lib/buttons.js";
import { h } from "../lib/dom.js";
import { field } from "../lib/forms.js";
import { t } from "../lib/i18n.js";
import { someOf, unitCount } from "../lib/parts.js";

/**
 * What a card gives to the code that builds its answers.
 * @typedef {object} Card
 * @property {(resolution: object) => Promise<void>} resolve
 * @property {() => Record<string, unknown>} typed What the card's fields under `resolution` hold
 * @property {() => Row} latest The row as last heard of, which may be newer than what the card shows
 * @property {(problem: Problem) => void} onProblem
 * @property {{ units?: string[], note?: string }} draft What she has entered, kept when the card is rebuilt
 */

const MOST_WITHOUT_SHORTCUTS = 3;
const MOST_NAMED = 12;

/**
 * @param {Row} row
 * @returns {string[]}
 */
export const unitIdsOf = ({ metadata: { units } }) =>
  Array.isArray(units) ? units.map((unit) => unit?.unitId ?? unit) : [];

/** @param {string[]} unitIds */
export const unitList = (unitIds) => someOf(unitIds, MOST_NAMED);

/**
 * "1 of 2 units", or "2 units" if they are all of them.
 * @param {string[]} chosen
 * @param {Row} row
 */
export function howMany(chosen, row) {
  const all = unitIdsOf(row).length;
  return chosen.length < all
    ? t("{some} of {all}", { some: chosen.length, all: unitCount(all) })
    : unitCount(all);
}

/**
 * All units are chosen at first. A unit that joins after she has narrowed the choice is not chosen.
 * @param {Row} row
 * @param {Card} card
 */
export function unitPicker(row, { draft }) {
  const shown = unitIdsOf(row);
  if (shown.length < 2) return { element: null, chosen: () => shown };
  const summary = h("p.chosen", { "aria-live": "polite" });
  const picker = field("chosen", t("Which units?"), {
    type: "choices",
    options: shown,
    value: draft.units ?? shown,
    onchange() {
      draft.units = picker.read().length < shown.length ? picker.read() : undefined;
      summarize();
    },
  });

  function summarize() {
    const left = shown.length - picker.read().length;
    summary.textContent = left
      ? t("For {units}. You will be asked again about the rest.", { units: howMany(picker.read(), row) })
      : t("For all {count} units. Tap a unit to leave it out.", { count: shown.length });
  }

  /** @param {boolean} checked */
  const setAll = (checked) => () => {
    for (const box of picker.querySelectorAll("input")) box.checked = checked;
    for (const type of ["input", "change"]) picker.control.dispatchEvent(new Event(type, { bubbles: true }));
  };

  /** @returns {string[]} */
  function chosen() {
    if (!picker.read().length) throw Problem.at("chosen", t("Choose at least one unit."));
    return picker.read();
  }

  if (shown.length > MOST_WITHOUT_SHORTCUTS)
    picker.control.prepend(button(t("All"), setAll(true)), button(t("None"), setAll(false)));
  summarize();
  return { element: h(".stack.tight.unit-picker", picker, summary), chosen };
}

/**
 * Answers for the units that she saw and chose, less any that have left the row since.
 * @param {Card} card
 * @param {string[]} chosen
 * @param {object} resolution
 */
export function resolveFor(card, chosen, resolution) {
  const waiting = new Set(unitIdsOf(card.latest()));
  const units = chosen.filter((unitId) => waiting.has(unitId));
  if (!units.length)
    throw new Problem({
      detail: t("Nothing was done: no answer is needed for {units} any more.", { units: unitList(chosen) }),
    });
  return card.resolve({ ...resolution, units });
}
