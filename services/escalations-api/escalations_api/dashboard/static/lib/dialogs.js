import { button } from "./buttons.js";
import { h, uniqueId } from "./dom.js";
import { form } from "./forms.js";
import { t } from "./i18n.js";

/** Opens at once, and is removed when it closes. The focus starts on its title, where Enter does nothing. */
export function dialog(title, content, { wide = false, onclose } = {}) {
  const heading = h("h2", { id: uniqueId(), tabindex: -1, autofocus: true }, title);
  const element = h(
    wide ? "dialog.wide" : "dialog",
    { "aria-labelledby": heading.id, onclose },
    h(
      "header",
      heading,
      button(t("Close"), () => element.close(), "quiet"),
    ),
    h(".stack", content),
  );
  element.addEventListener("close", () => element.remove());
  // The second half of a double tap would land on whatever the dialog put under the finger.
  let touched = false;
  const swallowSecondTap = (event) => {
    if (!touched && event.detail > 1) {
      event.preventDefault();
      event.stopPropagation();
    }
    touched = true;
  };
  element.addEventListener("click", swallowSecondTap, true);
  document.body.append(element);
  element.showModal();
  return element;
}

/**
 * A form in a dialog, which closes once `submit(body)` succeeds. Gives what that gave, or undefined if it was
 * closed.
 */
export function ask(title, content, label, submit, { wide, kind, buttons } = {}) {
  return new Promise((resolve) => {
    const send = async (body, element) => {
      const result = await submit(body, element);
      opened.close();
      resolve(result ?? true);
    };
    const opened = dialog(title, form(content, label, send, { kind, buttons }), {
      wide,
      onclose: () => resolve(),
    });
    if (document.body.matches(".office")) opened.querySelector("input, select, textarea")?.focus();
  });
}

/** Asks before something that cannot be undone. */
export const confirm = (title, consequence, label, work) =>
  ask(title, h("p", consequence), label, work, { kind: "danger.primary" });
