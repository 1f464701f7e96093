// Keeps what has been entered in a form when another workcenter is chosen.

/**
 * Swaps the fields whose options are the workcenter's, and leaves the others as they are. A choice is kept if
 * the new workcenter offers it too.
 * @param {Element} form
 * @param {Element[]} fields the form's fields as made for the new workcenter
 */
export function swapOffered(form, fields) {
  const fresh = fields.filter((each) => each.matches(".offered"));
  for (const [index, old] of [...form.querySelectorAll(".offered")].entries()) {
    const typed = /** @type {HTMLInputElement | null} */ (old.querySelector("input:not([type])"));
    const chosen = typed?.value ?? old.querySelector("label:has(:checked), option:checked")?.textContent;
    const field = fresh[index];
    for (const input of field.querySelectorAll("input")) {
      if (input.type === "radio") input.checked = input.parentElement?.textContent === chosen;
      else input.value = typed?.value ?? "";
    }
    for (const option of field.querySelectorAll("option")) if (option.text === chosen) option.selected = true;
    old.replaceWith(field);
  }
}
