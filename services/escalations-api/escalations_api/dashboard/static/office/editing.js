// What the office's longer forms need beyond lib/forms.js.

import { Problem } from "../lib/api.js";
import { button, report } from "../lib/buttons.js";
import { ask, confirm } from "../lib/dialogs.js";
import { fill, h, uniqueId } from "../lib/dom.js";
import { toJson } from "../lib/json.js";
import { protectDraft } from "./drafts.js";

/** Asks before the page is left with something typed into `element`. The result tells whether there is any. */
export function guard(element) {
  const state = { unsaved: false };
  element.addEventListener("input", () => (state.unsaved = true));
  protectDraft(element, state);
  return state;
}

/** `ask`, for a form that takes long to fill in: a slip on Escape or Close does not lose it. */
export function edit(title, content, label, submit, options = {}) {
  const answer = ask(title, content, label, submit, options);
  const opened = [...document.querySelectorAll("dialog")].at(-1);
  const state = guard(opened);
  const askFirst = (event) => {
    if (!state.unsaved) return;
    event.preventDefault();
    event.stopPropagation();
    confirm("Discard your changes?", "They have not been saved.", "Discard", () => opened.close());
  };
  opened.addEventListener("cancel", (event) => event.target === opened && askFirst(event)); // a tablet's Back
  opened.addEventListener("keydown", (event) => event.key === "Escape" && askFirst(event));
  opened
    .querySelector("header")
    .addEventListener("click", (event) => event.target.matches("button") && askFirst(event), true);
  return answer;
}

/** Resolves to whether text that has been typed may be overwritten. It asks only if `isTyped`. */
export const mayReplace = async (isTyped) =>
  !isTyped || confirm("Replace your changes?", "What you have typed has not been saved.", "Replace", () => true);

/** The place of a list in a body, for `repeated`. */
export const under =
  (...first) =>
  (...steps) => [...first, ...steps];

/**
 * A list that can grow and shrink. `draw(at, item)` gives one item's fields, each named `at("field")`.
 * Those names follow the item when an earlier one is removed, so that errors still land beside it.
 */
export function repeated(list, items, draw, { noun, fresh = {}, kind = "" }) {
  const rows = [];
  const element = h(`.repeated.${kind}`);
  const changed = () => element.dispatchEvent(new Event("input", { bubbles: true }));

  function add(item) {
    const names = [];
    const at = (...steps) => {
      const name = list(rows.indexOf(names), ...steps);
      names.push([name, name.length - steps.length - 1]);
      return name;
    };
    const remove = () => {
      rows.splice(rows.indexOf(names), 1);
      rows.forEach((each, index) => each.forEach(([name, depth]) => (name[depth] = index)));
      row.remove();
      adder.focus();
      changed();
    };
    const label = `Remove this ${noun}`;
    rows.push(names);
    const row = h(
      ".item",
      { role: "group", "aria-label": noun },
      draw(at, item),
      button(kind === "boxed" ? label : "Remove", remove, "quiet.remove", { "aria-label": label }),
    );
    adder.before(row);
    return row;
  }

  const adder = button(
    `Add ${noun}`,
    () => (add(fresh).querySelector("input, select").focus(), changed()),
    "small",
  );
  fill(element, adder);
  items.forEach(add);
  return element;
}

/** A datalist of the names that the `sources` give. They are only a help, so an outage goes unmentioned. */
export function suggestions(...sources) {
  const list = h("datalist", { id: uniqueId() });
  const known = new Set();
  function offer(names) {
    names.forEach((name) => known.add(name));
    fill(
      list,
      [...known].sort().map((value) => h("option", { value })),
    );
  }
  for (const load of sources) load().then(offer, (error) => report(error, () => {}));
  return list;
}

/** The fields of `after` that differ. Sending only those leaves a colleague's change to another field alone. */
export const changes = (before, after) =>
  Object.fromEntries(Object.entries(after).filter(([name, value]) => toJson(value) !== toJson(before[name])));

/** Rows of a form as an object, by their `key`. `list` is their name in the form; `fold` says which keys are one. */
export function byKey(list, rows = [], key, value, fold = (each) => each) {
  const keys = rows.map((row) => fold(row[key]));
  const again = keys.findIndex((each, index) => keys.indexOf(each) < index);
  if (again >= 0) throw Problem.at(`${list}[${again}].${key}`, "This is given twice. Remove one.");
  return Object.fromEntries(rows.map((row) => [row[key], row[value]]));
}

/** For a form whose shape differs from the body's: `place(error)` gives the form's own name for a field, if any. */
export const placing = (place) => (failure) => {
  if (failure instanceof Problem)
    failure.errors = failure.errors.map((error) => ({ ...error, field: place(error) ?? error.field }));
  throw failure;
};
