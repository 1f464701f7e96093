// Scanning into a list of materials: a material, then its lot, then the next line.

/** @import { Label } from "./labels.js" */
import { setValue } from "./fields.js";

/** @typedef {{ material: HTMLInputElement, lot: HTMLInputElement }} Line */

/**
 * A label that has a lot fills the whole line, but does not replace a material that is named already.
 * @param {Line} line
 * @param {() => void} filled Called once the line has both
 */
export function scanMaterial({ material, lot }, filled) {
  const advance = () => {
    if (!material.value) material.focus();
    else if (!lot.value) lot.focus();
    else filled();
  };
  /** @param {Event} event */
  function spread(event) {
    const { fields } = /** @type {CustomEvent<Label>} */ (event).detail;
    if (!fields?.lot) return;
    event.preventDefault();
    setValue(material, material.value || (fields.part ?? ""));
    setValue(lot, fields.lot);
    advance();
  }
  for (const control of [material, lot]) {
    control.addEventListener("label", spread);
    control.addEventListener("scanned", () => control.value && advance());
  }
}

/**
 * Gives a function that adds a line to the list. A scan that fills a line goes on to an empty one, and a line
 * that repeats another is emptied.
 * @param {() => void} addLine Makes another line, and adds it
 */
export function materialLines(addLine) {
  /** @type {Line[]} */
  const lines = [];
  const emptyLine = () => lines.find(({ material, lot }) => !material.value && !lot.value);

  /** @param {Line} line */
  function filled(line) {
    const { material, lot } = line;
    const same = lines.filter(
      (each) => each.material.value === material.value && each.lot.value === lot.value,
    );
    if (same.length > 1) for (const control of [material, lot]) setValue(control, "");
    if (!emptyLine()) addLine();
    emptyLine()?.material.focus();
  }

  return (/** @type {Line} */ line) => {
    lines.push(line);
    scanMaterial(line, () => filled(line));
  };
}
