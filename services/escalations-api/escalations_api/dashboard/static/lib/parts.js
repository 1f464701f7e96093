// Small things to show. A tone is "warn" or "bad" for what needs somebody, "done", or nothing.

import { fill, h, uniqueId } from "./dom.js";
import { locale, t, tn } from "./i18n.js";
import { toJson } from "./json.js";

export const badge = (text, tone = "") => h(`span.badge.${tone}`, text);

export const notice = (text, tone = "") => h(`p.notice.${tone}`, { role: tone ? "alert" : null }, text);

/** Says what is missing and what to do next, perhaps with a button that does it. */
export const empty = (title, next, ...buttons) => h(".empty", h("strong", title), h("p", next), buttons);

/** facts({Container: "S1", Reason: null}) lists the names that have a value. */
export function facts(values) {
  const known = Object.entries(values).filter(
    ([, value]) => value != null && value !== "" && value !== false,
  );
  return h(
    "dl.facts",
    known.map(([name, value]) => [h("dt", name), h("dd", value)]),
  );
}

/** Text as it is, and anything else as indented JSON. */
export const code = (value) =>
  h("pre.code", { tabindex: 0 }, typeof value === "string" ? value : toJson(value, "  "));

export const card = (title, ...content) => h("section.card.stack", title && h("h2", title), content);

/** "emergency-stop" and "scrapReason" as a person would write them. */
export function words(name) {
  const spaced = name
    .replace(/[-_]+/g, " ")
    .replace(/(?<=[a-z])[A-Z](?=[a-z])/g, (letter) => ` ${letter.toLowerCase()}`);
  return spaced.charAt(0).toUpperCase() + spaced.slice(1);
}

/** "A, B and 3 more". */
export function someOf(names, most = 8) {
  const list = names.slice(0, most).join(", ");
  return names.length > most ? t("{list} and {count} more", { list, count: (names.length - most).toLocaleString(locale) }) : list;
}

export const unitCount = (number) => tn("{count} unit", "{count} units", number);

/** For the office's pages, which are not translated. */
export const count = (number, noun, plural = `${noun}s`) =>
  `${number.toLocaleString(locale)} ${number === 1 ? noun : plural}`;

/** A passing word at the foot of the window, or in the open dialog, which would hide it. */
export function toast(text, tone = "") {
  const dialog = tone && [...document.querySelectorAll("dialog[open] > .stack")].at(-1);
  const element = dialog ? notice(text, tone) : h(`p.toast.${tone}`, text);
  (dialog || document.getElementById("toasts")).append(element);
  if (dialog) element.scrollIntoView({ block: "nearest" });
  setTimeout(() => element.remove(), tone ? 12_000 : 4000);
}

/** The page's state in its address, so that it can be reloaded and linked to. */
export const address = {
  get: (name) => new URLSearchParams(location.search).get(name),
  set(values) {
    const url = new URL(location);
    for (const [name, value] of Object.entries(values)) {
      if (value == null || value === "") url.searchParams.delete(name);
      else url.searchParams.set(name, value);
    }
    history.replaceState(null, "", url);
  },
};

/**
 * tabs({Writes: () => node, Moves: () => node}, "tab"). Each is built once; `param` keeps the choice in the
 * address, which is the same in every language. `labels` has the names' translations.
 */
export function tabs(views, param, labels = {}) {
  const names = Object.keys(views);
  const built = {};
  const panel = h("div", { role: "tabpanel", id: uniqueId() });
  const slug = (name) => name.toLowerCase().replaceAll(" ", "-");
  const buttons = names.map((name, index) =>
    h(
      "button",
      {
        type: "button",
        role: "tab",
        id: uniqueId(),
        "aria-controls": panel.id,
        onclick: () => choose(index),
      },
      labels[name] ?? name,
    ),
  );

  function show(chosen) {
    buttons.forEach((button, index) => {
      button.setAttribute("aria-selected", index === chosen);
      button.tabIndex = index === chosen ? 0 : -1;
    });
    panel.setAttribute("aria-labelledby", buttons[chosen].id);
    fill(panel, (built[chosen] ??= h(".stack", views[names[chosen]]())));
  }

  function choose(index) {
    if (param) address.set({ [param]: slug(names[index]) });
    show(index);
  }

  function onkeydown({ key, target }) {
    const step = { ArrowLeft: names.length - 1, ArrowRight: 1 }[key];
    if (!step) return;
    const index = (buttons.indexOf(target) + step) % names.length;
    buttons[index].focus();
    choose(index);
  }

  show(Math.max(0, names.map(slug).indexOf(param && address.get(param))));
  return h(".stack", h(".tabs", { role: "tablist", onkeydown }, buttons), panel);
}
