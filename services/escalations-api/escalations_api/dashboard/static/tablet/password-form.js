// The lock screen's way in for somebody who has no badge, or needs more than floor roles.

import { h } from "../lib/dom.js";
import { field } from "../lib/forms.js";
import { t } from "../lib/i18n.js";

const ABANDONED_MS = 30_000;

/**
 * @param {string} action The page that opens afterwards
 * @param {string} error
 */
export function passwordForm(action, error) {
  const complaint = h("p.error", { role: "alert" }, error);
  const form = h(
    "form.stack",
    { method: "post", action, onsubmit: () => sessionStorage.clear() },
    field("name", t("Name")),
    field("password", t("Password"), { type: "password", autocomplete: "off" }),
    complaint,
    h("button.button.primary", t("Sign in")),
  );
  const folded = h("details", { open: Boolean(error) }, h("summary", t("Use a password")), form);
  let timer = 0;
  const clearLater = () => {
    clearTimeout(timer);
    timer = setTimeout(() => {
      form.reset();
      complaint.replaceChildren();
      folded.open = false;
    }, ABANDONED_MS);
  };
  for (const type of ["input", "toggle"]) folded.addEventListener(type, clearLater);
  return folded;
}
