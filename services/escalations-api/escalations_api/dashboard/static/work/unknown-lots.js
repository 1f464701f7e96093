// Asks which lots went into units whose machine did not say.

/** @import { Row } from "../lib/row-kinds.js" */
/** @import { Card } from "./units.js" */
import { Problem } from "../lib/api.js";
import { action } from "../lib/buttons.js";
import { ask, confirm } from "../lib/dialogs.js";
import { h } from "../lib/dom.js";
import { t, tParts } from "../lib/i18n.js";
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
      if (!materials.length) throw Problem.at("materials[0].material", t("Give a material and its lot."));
      return resolveFor(card, chosen, { materials });
    };
    const about = h("p", tParts("What went into {units}?", { units: h("strong", unitList(chosen)) }));
    ask(
      t("Lots of {units}", { units: howMany(chosen, row) }),
      [about, editor.element],
      t("Save the lots"),
      submit,
    );
    editor.element.querySelector("input")?.focus();
  }

  function confirmNone() {
    const chosen = picker.chosen();
    confirm(
      t("No lots in {units}?", { units: howMany(chosen, row) }),
      t("A recall will find {units} only by the lots that are recorded already.", {
        units: unitList(chosen),
      }),
      t("Confirm none were used"),
      () => resolveFor(card, chosen, { noLots: true }),
    );
  }

  return {
    summary: picker.element,
    buttons: [
      action(t("Give the lots"), giveLots, "primary", { onProblem }),
      action(t("None were used"), confirmNone, "", { onProblem }),
    ],
  };
}
