// The scans that did not count. Each stays until it is dismissed or the same label succeeds, because a packer
// scans on without looking at the screen.

import { button } from "../lib/buttons.js";
import { h } from "../lib/dom.js";
import { t } from "../lib/i18n.js";
import { chime } from "../shell/sound.js";

export function refusalList() {
  const element = h(".stack.tight.refusals");
  /** @type {Map<string, HTMLElement>} */
  const shown = new Map();

  /** @param {string} name */
  function clear(name) {
    shown.get(name)?.remove();
    shown.delete(name);
  }

  /**
   * @param {string} name The label
   * @param {string} message
   * @param {HTMLElement[]} [choices] Buttons that put it right
   */
  function add(name, message, choices = []) {
    clear(name);
    const dismiss = button(t("Dismiss"), () => clear(name));
    const line = h(".notice.bad.row.spread", { role: "alert" }, h("p", message), h(".row", choices, dismiss));
    shown.set(name, line);
    element.prepend(line);
    line.scrollIntoView({ block: "nearest" });
    chime();
  }

  return { element, add, clear };
}
