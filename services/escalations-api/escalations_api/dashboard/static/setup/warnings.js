// Shows the names in the set-up that refer to nothing, or to something spelt in another case.

/** @import { Schema } from "../lib/api.js" */
import { rows } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { view } from "../lib/loading.js";
import { count } from "../lib/parts.js";

/** @typedef {Schema<"escalations-api", "SetupWarning">} Warning */

const REFRESH_MS = 5000;
const MOST_SHOWN = 10;

/** Which warnings each tab of Setup shows. @satisfies {Record<string, (warning: Warning) => boolean>} */
const TABS = {
  workcenters: ({ code }) => code === "unknown-workcenter" || code === "workcenter-elsewhere",
  lines: ({ kind }) => kind === "line",
  people: ({ kind }) => kind === "person",
  signOn: ({ kind }) => kind === "group",
  tablets: ({ kind }) => kind === "tablet",
};

/** @param {keyof typeof TABS} tab */
const warningsOn = async (tab) =>
  (await rows.all("/api/setup-warnings")).filter(TABS[tab]).map((each) => `${each.name}: ${each.message}`);

/**
 * A tab's warnings. Call `afterSave()` when a record has been saved: it brings a new warning into view.
 * @param {keyof typeof TABS} tab
 */
export function warningPanel(tab) {
  /** @type {string[]} */
  let known = [];
  let hasNew = false;
  async function load() {
    const found = await warningsOn(tab);
    const added = found.filter((text) => !known.includes(text));
    hasNew ||= added.length > 0;
    // New ones come first, or a long list would hide the one that a save has just caused.
    known = [...added, ...known.filter((text) => found.includes(text))];
    return known;
  }
  /** @param {string[]} texts */
  const draw = (texts) =>
    texts.length > 0 &&
    h(
      ".notice.warn",
      { role: "alert", "aria-label": "Warnings" },
      h("strong", `${count(texts.length, "name")} to check`),
      h(
        "ul",
        texts.slice(0, MOST_SHOWN).map((text) => h("li", text)),
      ),
      texts.length > MOST_SHOWN && h("p", `And ${texts.length - MOST_SHOWN} more.`),
    );
  const panel = view(load, draw, { everyMs: REFRESH_MS });
  panel.classList.add("warnings");
  async function afterSave() {
    hasNew = false;
    await panel.refresh();
    if (hasNew) panel.scrollIntoView({ block: "center" });
  }
  return Object.assign(panel, { afterSave });
}

/**
 * Makes a step of Start count as done only while its tab has no warning.
 * @param {keyof typeof TABS} tab
 * @param {() => Promise<[boolean, string]>} check Gives whether the step is done, and how it stands.
 * @returns {() => Promise<[boolean, string]>}
 */
export const unlessWarned = (tab, check) => async () => {
  const [standing, [first, ...others]] = await Promise.all([check(), warningsOn(tab)]);
  if (!first) return standing;
  return [false, others.length ? `${first} And ${count(others.length, "more warning")}.` : first];
};
