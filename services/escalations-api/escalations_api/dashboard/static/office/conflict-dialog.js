// Shows what somebody else has changed in a record since it was opened, and asks whether to go on.

/** @import { LastChange } from "./last-change.js" */
/** @import { Difference } from "./merging.js" */
import { ask } from "../lib/dialogs.js";
import { h } from "../lib/dom.js";
import { badge, code, notice, words } from "../lib/parts.js";
import { table } from "../lib/tables.js";
import { when } from "../lib/time.js";
import { twoLines } from "./parts.js";

const TITLE = "Somebody else has changed this";

/** @param {unknown} value */
function shown(value) {
  if (value == null || value === "" || (Array.isArray(value) && value.length === 0)) {
    return h("span.muted", "None");
  }
  if (typeof value === "boolean") return value ? "Yes" : "No";
  if (Array.isArray(value) && value.every((item) => typeof item === "string")) return value.join(", ");
  return typeof value === "object" && !(value instanceof Number) ? code(value) : String(value);
}

/**
 * Text of several lines is cut down to the lines from its first change to its last.
 * @param {Difference} difference
 */
function cellsOf({ before, after }) {
  if (typeof before !== "string" || typeof after !== "string" || !(before + after).includes("\n")) {
    return { before: shown(before), after: shown(after) };
  }
  const [old, now] = [before.split("\n"), after.split("\n")];
  const shorter = Math.min(old.length, now.length);
  let [head, tail] = [0, 0];
  while (head < shorter && old[head] === now[head]) head += 1;
  while (head + tail < shorter && old.at(-1 - tail) === now.at(-1 - tail)) tail += 1;
  /** @param {string[]} lines */
  const cut = (lines) =>
    lines.length - tail > head ? code(lines.slice(head, lines.length - tail).join("\n")) : shown(null);
  return { before: cut(old), after: cut(now), where: `From line ${head + 1}` };
}

/**
 * @param {Difference[]} changed
 * @param {string[][]} clashes
 */
function changeTable(changed, clashes) {
  if (changed.length === 0) {
    return notice("They changed a password or a secret, which is never shown, or saved it as it was.");
  }
  const lines = changed.map((difference) => ({
    ...cellsOf(difference),
    // A step with a digit or a dash is somebody's own name for a thing, such as a machine's id.
    name: difference.path.map((step) => (/^[a-z]+$/i.test(step) ? words(step) : step)).join(" › "),
    isLost: clashes.some((path) => path.every((step, index) => step === (difference.path[index] ?? step))),
  }));
  /** @type {[string, (line: (typeof lines)[number]) => unknown][]} */
  const columns = [
    ["What", ({ name, where, isLost }) => [twoLines(name, where), isLost && badge("Yours differs", "warn")]],
    ["When you opened it", ({ before }) => before],
    ["Now", ({ after }) => after],
  ];
  return table(columns, lines);
}

/**
 * @param {LastChange | undefined} last
 * @param {unknown[]} content
 * @param {string} label
 * @param {string} [kind]
 * @returns {Promise<boolean | undefined>}
 */
function askToGoOn(last, content, label, kind) {
  const who =
    last && h("p", "The last change was by ", h("strong", last.by), ", ", when(last.createdAt), ".");
  return ask(TITLE, [who, ...content], label, () => true, { wide: true, kind });
}

/**
 * @param {LastChange | undefined} last
 * @param {Difference[]} changed
 * @param {string[][]} clashes Where the draft would replace a change.
 * @param {boolean} hasSecrets
 */
export function askToSave(last, changed, clashes, hasSecrets) {
  const keepsTheirs = changed.length > 0 && clashes.length === 0;
  const advice = keepsTheirs
    ? "Their changes and yours fit together."
    : "Where yours differs, saving replaces theirs. Their other changes stay.";
  const content = [
    changeTable(changed, clashes),
    h("p", `Nothing of yours is saved yet. ${advice} Close this to go back.`),
    hasSecrets &&
      h("p.muted", "Passwords and secrets cannot be compared. If you typed one, it replaces the stored one."),
  ];
  return keepsTheirs
    ? askToGoOn(last, content, "Save both")
    : askToGoOn(last, content, "Save mine", "danger.primary");
}

/**
 * @param {LastChange | undefined} last
 * @param {Difference[]} changed
 * @param {string} verb Such as "Delete".
 */
export const askToActAnyway = (last, changed, verb) =>
  askToGoOn(last, [changeTable(changed, [])], `${verb} anyway`, "danger.primary");

/** @param {LastChange | undefined} last */
export const askToAddAgain = (last) =>
  askToGoOn(last, [h("p", "It has been deleted since you opened it.")], "Add it again");
