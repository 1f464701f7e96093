// Small things that the office's pages share.

import { action, button, report } from "../lib/buttons.js";
import { confirm, dialog } from "../lib/dialogs.js";
import { h } from "../lib/dom.js";
import { toJson } from "../lib/json.js";
import { toast } from "../lib/parts.js";
import { when } from "../lib/time.js";

/** A record's name in a table, which opens it. `open` may load it first, and a double click opens it once. */
export function opener(label, open) {
  let opening = false;
  async function onclick() {
    if (opening) return;
    opening = true;
    try {
      await open();
    } catch (error) {
      report(error);
    } finally {
      opening = false;
    }
  }
  return h("button.opener", { type: "button", onclick }, label);
}

/** What a list is for, and the buttons that add to it. */
export const intro = (text, ...buttons) => h(".intro", h("p.muted", text), h(".row", buttons));

/** A cell's main text, with a quieter line below. */
export const twoLines = (first, second) => h("div", h("div", first), second && h(".muted.small", second));

export const section = (title, ...content) => h("section.stack.tight", h("h3", title), content);

/** Folded away until it is wanted. */
export const more = (title, content, open = false) =>
  h("details.more", { open }, h("summary", title), h(".stack", content));

/** Each moment is `{at, by, title, detail, tone}`. */
export const timeline = (moments) =>
  h(
    "ol.timeline.plain",
    moments.map(({ at, by, title, detail, tone = "" }) =>
      h(`li.${tone}`, when(at), h("span.kind", by), h("div", h("strong", title), detail && h("p", detail))),
    ),
  );

/** An object on one line, as "quantity: 3, reason: Burr". What is null is left out. */
export const plainly = (object) =>
  Object.entries(object)
    .filter(([, value]) => value != null)
    .map(([name, value]) => `${name}: ${typeof value === "string" ? value : toJson(value)}`)
    .join(", ");

export const deleteButton = (name, consequence, work) =>
  button("Delete", () => confirm(`Delete ${name}?`, consequence, "Delete", work), "quiet", {
    "aria-label": `Delete ${name}`,
  });

export function copyable([label, text]) {
  const value = h("code", { "aria-label": label, role: "group" }, text);
  async function copy() {
    getSelection().selectAllChildren(value);
    try {
      await navigator.clipboard.writeText(text);
      element.textContent = "Copied";
    } catch {
      toast("The browser did not allow copying. The text is selected, so copy it by hand.", "warn");
    }
  }
  const element = button("Copy", copy, "small", { "aria-label": `Copy: ${label}`, "aria-live": "polite" });
  return h(".field", h("strong", label), h(".copyable", value, element));
}

/** For a secret that the API never shows again. Resolves when it has been closed. */
export function showOnce(title, advice, values) {
  return new Promise((onclose) => {
    const done = h(
      ".row",
      button("I have saved it", () => opened.close(), "primary"),
    );
    const opened = dialog(
      title,
      [
        h("p", advice, " ", h("strong", "It is shown only this once.")),
        Object.entries(values).map(copyable),
        done,
      ],
      { onclose },
    );
  });
}

/** An on/off switch that calls `turn(on)`. It shows the record, so it moves only once the change is stored. */
export const toggle = (label, on, turn) =>
  action(on ? "On" : "Off", () => turn(!on), "switch.quiet", {
    role: "switch",
    "aria-checked": on,
    "aria-label": label,
  });

/** Refreshes a `view`, and gives the keyboard's focus back to the control of the same name. */
export async function refreshInPlace(shown) {
  const label = document.activeElement.ariaLabel;
  await shown.refresh();
  if (label && document.activeElement === document.body)
    [...shown.querySelectorAll("button")].find((each) => each.ariaLabel === label)?.focus();
}
