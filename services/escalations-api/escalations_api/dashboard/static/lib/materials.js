// A form's list of materials, each with its lot.

import { materialLines } from "../scan/material-lines.js";
import { Problem } from "./api.js";
import { button } from "./buttons.js";
import { h } from "./dom.js";
import { field } from "./forms.js";
import { t } from "./i18n.js";

/** @typedef {{ material: string, lot: string }} Material */

/**
 * `read()` gives the lines that are filled in, and throws a Problem for one that is half filled in.
 * @param {Material[]} [known]
 */
export function materialsEditor(known = []) {
  const element = h(".stack");
  /** @type {(() => Material | undefined)[]} */
  const readers = [];
  const scanInto = materialLines(addLine);

  /** @param {Partial<Material>} [given] */
  function addLine(given = {}) {
    const [at, number] = [`materials[${readers.length}]`, readers.length + 1];
    const lotField = field(`${at}.lot`, [t("Lot"), h("span.unseen", ` ${number}`)], { value: given.lot });
    const materialField = field(`${at}.material`, [t("Material"), h("span.unseen", ` ${number}`)], {
      value: given.material,
    });
    scanInto({ material: materialField.control, lot: lotField.control });
    readers.push(() => {
      const [material, lot] = [materialField.read(), lotField.read()];
      if (!material !== !lot) throw Problem.at(`${at}.${lot ? "material" : "lot"}`, t("Fill this in."));
      return lot && { material, lot };
    });
    element.append(h(".fields", materialField, lotField));
    return materialField.control;
  }

  for (const material of known.length ? known : [{}]) addLine(material);
  const another = button(t("Another material"), () => addLine().focus());
  return {
    element: h(".stack", element, h(".row", another)),
    read: () => readers.flatMap((read) => read() ?? []),
  };
}
