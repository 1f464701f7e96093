// Scanning into a list of materials: a material, then its lot, then the next line.

/** @import { Label } from "./labels.js" */
import { setValue } from "./fields.js";

/** @typedef {{ material: HTMLInputElement, lot: HTMLInputElement }} Line */

/**
 * A label that has a lot or a serial number fills the whole line, but does not replace a material that is named
 * already. A known unit's label gives that unit as the lot, which links it to what is made from it.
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
    const value = fields?.lot ?? fields?.serial;
    if (!fields || !value) return;
    event.preventDefault();
    setValue(material, material.value || (fields.part ?? ""));
    setValue(lot, value);
    advance();
  }
  /** @param {Event} event */
  function link(event) {
    const { label, name } = /** @type {CustomEvent<{ label: Label, name: string }>} */ (event).detail;
    if (lot.value === (label.fields?.lot ?? label.fields?.serial)) setValue(lot, name);
  }
  for (const control of [material, lot]) {
    control.addEventListener("unit", link);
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
