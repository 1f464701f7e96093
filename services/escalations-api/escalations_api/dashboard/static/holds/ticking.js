// Ticks a hold's units off as their labels are scanned.

import { rows } from "../lib/api.js";
import { button, report } from "../lib/buttons.js";
import { h } from "../lib/dom.js";
import { field } from "../lib/forms.js";
import { t, tn } from "../lib/i18n.js";
import { notice } from "../lib/parts.js";
import { readLabel } from "../scan/labels.js";
import { lookUp, onScan } from "../scan/lookup.js";

/** Several answers stay in sight, so that the next scan does not hide a refusal. */
const MOST_ANSWERS = 4;

/**
 * @param {string} holdId
 * @param {string[]} units
 * @param {boolean} found
 */
export const markFound = (holdId, units, found) =>
  rows.post(`/api/holds/${encodeURIComponent(holdId)}/found`, { units, found });

/**
 * The field to scan into. While it is shown, it also takes the scans made outside any field.
 * @param {string} holdId
 * @param {() => unknown} changed
 */
export function tickingForm(holdId, changed) {
  const label = field("label", t("Scan a unit or a package that you have found"), {
    maxlength: 200,
    spellcheck: "false",
  });
  const answers = h(".stack.tight.answers", { role: "log" });

  /**
   * @param {string} text
   * @param {HTMLElement} answer
   */
  function show(text, answer) {
    answer.dataset.label = text;
    const others = [...answers.querySelectorAll("p")].filter(({ dataset }) => dataset.label !== text);
    answers.replaceChildren(answer, ...others.slice(0, MOST_ANSWERS - 1));
  }

  /** @param {string} text */
  async function tick(text) {
    try {
      const { units } = await markFound(holdId, [text], true);
      const inside =
        units.length === 1 && units[0] === text
          ? ""
          : `: ${tn("{count} held unit", "{count} held units", units.length)}`;
      show(text, notice(t("Found {label}", { label: text }) + inside));
    } catch (error) {
      report(error, (/** @type {Error} */ { message }) =>
        show(text, notice(t("{text} was not ticked off. {message}", { text, message }), "warn")),
      );
    }
    changed();
  }

  /** @param {Event} event */
  function submit(event) {
    event.preventDefault();
    lookUp(readLabel(label.control.value.trim()));
  }

  const fields = [label, button(t("Tick off"), null, "", { type: "submit" })];
  const element = h(".stack", h("form.filters.lookup", { onsubmit: submit }, fields), answers);
  onScan(async ({ name }) => {
    if (element.hidden) return false;
    label.control.value = "";
    await tick(name);
    return true;
  });
  return element;
}
