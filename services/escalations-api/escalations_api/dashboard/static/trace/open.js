// Opens what was scanned over the page, which keeps whatever was being done there.

import { dialog } from "../lib/dialogs.js";
import { found } from "./found.js";

export function open(text) {
  const asked = new CustomEvent("lookup", { detail: text, cancelable: true });
  if (!document.dispatchEvent(asked)) return; // the Trace page shows it in place
  document.querySelector("dialog[data-lookup]")?.close();
  dialog(text, found(text), { wide: true }).toggleAttribute("data-lookup");
}
