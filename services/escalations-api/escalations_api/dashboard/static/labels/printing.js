// Shows a container's label, and prints it from the browser.

import { rows } from "../lib/api.js";
import { action } from "../lib/buttons.js";
import { dialog } from "../lib/dialogs.js";
import { fill, h } from "../lib/dom.js";
import { t } from "../lib/i18n.js";
import { containerLabel } from "./container-label.js";

/**
 * While the dialog is open, the page has a copy of the label that label.css prints in place of everything else.
 * It stays for that long because a tablet's `print()` returns before the page has been printed.
 * @param {string} unitId
 */
export async function openLabel(unitId) {
  const [preview, sheet] = [h(".label-preview"), h(".label-sheet")];

  async function load() {
    const label = await rows.get(`/api/trace/labels/${encodeURIComponent(unitId)}`);
    for (const each of [preview, sheet]) fill(each, containerLabel(label));
  }

  // It may have been held, closed or numbered by the ERP since the dialog opened.
  const printLatest = () => load().then(() => print());

  await load();
  const content = [h(".row", action(t("Print"), printLatest, "primary")), preview];
  document.querySelector(".label-sheet")?.remove();
  document.body.append(sheet);
  dialog(t("Label of {container}", { container: unitId }), content).addEventListener("close", () =>
    sheet.remove(),
  );
}

/** @param {string} unitId */
export const labelButton = (unitId, text = t("Label")) => action(text, () => openLabel(unitId));
