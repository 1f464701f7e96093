// Puts a scanned label into a field. The field's name says which part of the label it takes.

/** @import { FieldName, Label } from "./labels.js" */
import { t } from "../lib/i18n.js";
import { quantityOn } from "./labels.js";

/** @typedef {HTMLInputElement | HTMLTextAreaElement} Control */

/** @type {[RegExp, Exclude<FieldName, "quantity">][]} */
const WANTED_BY_NAME = [
  [/\blot$/i, "lot"],
  [/\b(material|part)$/i, "part"],
  [/\b(unit(Id|s)?|containers?|serial|carrierId|packageId)$/i, "serial"],
];
const QUANTITY_NAME = /quantity|qty|count|pieces/i;
/** A gauge types its reading as a scanner does. The shortest product barcode has eight digits. */
const GAUGE_READING = /^[-+]?\d{1,7}([.,]\d+)?$/;

const LACKS = {
  part: t("This label has no part number."),
  lot: t("This label has no lot."),
  serial: t("This label has no serial number."),
};
export const NOT_A_NUMBER = t("That barcode is not a quantity. Type the number.");

/** @param {Control} control */
export const isNumeric = (control) => control.inputMode === "decimal";

/**
 * @param {Control} control
 * @param {string} value
 */
export function setValue(control, value) {
  control.value = value;
  control.dispatchEvent(new Event("input", { bubbles: true }));
}

/**
 * Shows the message under the field, until the field is next changed.
 * @param {Control} control
 * @param {string} message
 */
export function complain(control, message) {
  const error = control.closest(".field")?.querySelector(".error");
  if (error) error.textContent = message;
  control.ariaInvalid = "true";
}

/**
 * @param {Control} control
 * @param {Label} label
 * @returns {{ value: string } | { problem: string }}
 */
function valueFor(control, label) {
  if (isNumeric(control)) {
    const value = QUANTITY_NAME.test(control.name) ? quantityOn(label) : label.text.match(GAUGE_READING)?.[0];
    return value ? { value } : { problem: label.problem ?? NOT_A_NUMBER };
  }
  const wanted = WANTED_BY_NAME.find(([name]) => name.test(control.name))?.[1];
  if (!label.fields || !wanted) return { value: label.text };
  const value = label.fields[wanted];
  return value ? { value } : { problem: label.problem ?? LACKS[wanted] };
}

/**
 * Replaces an input's value, or adds a line that a text area lacks. Gives whether the field took the label.
 *
 * The field first gets a `label` event, which a form cancels if it spreads the label over several fields itself.
 * Otherwise a `scanned` event follows the change. The `detail` of both is the label.
 * @param {Control} control
 * @param {Label} label
 * @param {string} before The field's value before the scanner typed into it
 */
export function fillField(control, label, before) {
  setValue(control, before);
  if (!control.dispatchEvent(new CustomEvent("label", { detail: label, bubbles: true, cancelable: true })))
    return true;
  const outcome = valueFor(control, label);
  if ("problem" in outcome) {
    complain(control, outcome.problem);
    return false;
  }
  if (control instanceof HTMLTextAreaElement) {
    const isListed = before.split("\n").some((line) => line.trim() === outcome.value);
    if (!isListed) setValue(control, `${[before.trimEnd(), outcome.value].filter(Boolean).join("\n")}\n`);
    control.scrollTop = control.scrollHeight;
  } else {
    setValue(control, outcome.value);
    control.dispatchEvent(new CustomEvent("scanned", { detail: label, bubbles: true }));
  }
  return true;
}
