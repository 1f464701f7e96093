// Asks which lots went into units whose machine did not say.

/** @import { Row } from "../lib/row-kinds.js" */
/** @import { Card } from "./units.js" */
import { Problem } from "../lib/api.js";
import { action } from "../lib/buttons.js";
import { ask, confirm } from "../lib/dialogs.js";
import { h } from "../lib/dom.js";
import { materialsEditor } from "../lib/materials.js";
import { howMany, resolveFor, unitList, unitPicker } from "./units.js";

/**
 * @param {Row} row
 * @param {Card} card
 */
export function unknownLots(row, card) {
  const { onProblem } = card;
  const picker = unitPicker(row, card);

  function giveLots() {
    const chosen = picker.chosen();
    const editor = materialsEditor();
    const submit = () => {
      const materials = editor.read();
      if (!materials.length) throw Problem.at("materials[0].material", "Give a material and its lot.");
      return resolveFor(card, chosen, { materials });
    };
    const about = h("p", "What went into ", h("strong", unitList(chosen)), "?");
    ask(`Lots of ${howMany(chosen, row)}`, [about, editor.element], "Save the lots", submit);
    editor.element.querySelector("input")?.focus();
  }

  function confirmNone() {
    const chosen = picker.chosen();
    confirm(
      `No lots in ${howMany(chosen, row)}?`,
      `A recall will find ${unitList(chosen)} only by the lots that are recorded already.`,
      "Confirm none were used",
      () => resolveFor(card, chosen, { noLots: true }),
    );
  }

  return {
    summary: picker.element,
    buttons: [
      action("Give the lots", giveLots, "primary", { onProblem }),
      action("None were used", confirmNone, "", { onProblem }),
    ],
  };
}
