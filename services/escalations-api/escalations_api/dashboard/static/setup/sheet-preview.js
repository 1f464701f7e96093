// Draws what an import would do, row by row, with the mistakes first.

/** @import { Schema } from "../lib/api.js" */
import { h } from "../lib/dom.js";
import { plainMistake } from "../lib/mistakes.js";
import { badge, count, notice } from "../lib/parts.js";
import { table } from "../lib/tables.js";
import { twoLines } from "../office/parts.js";

/** @typedef {Schema<"escalations-api", "ImportReport">} Report */
/** @typedef {Report["rows"][number]} Row */

const ACTIONS = { refuse: ["Mistake", "bad"], add: ["Add"], change: ["Change"], keep: ["No change"] };

/** @param {Row} row */
function rank({ action, warnings }) {
  if (action === "refuse") return 0;
  if (warnings.length > 0) return 1;
  return action === "keep" ? 3 : 2;
}

/** @param {string} message */
const sentence = (message) => (plainMistake(message) ?? message).replace(/[.?]?$/, (end) => end || ".");

/** @param {Row} row */
function details({ action, changes, mistakes, warnings }) {
  const changed = changes.map(({ column, before, after }) => {
    const values = action === "add" ? after : `${before ?? "none"} → ${after ?? "none"}`;
    return h("span", h("span.muted", `${column}: `), values);
  });
  return h(
    "div",
    mistakes.map(({ column, message }) => h("p.mistake", column && `${column}: `, sentence(message))),
    h(".changes", changed),
    warnings.map((text) => h("p.warning", text)),
  );
}

/** @type {(report: Report, action: Row["action"]) => number} */
export const rowsTo = (report, action) => report.rows.filter((row) => row.action === action).length;

/** @param {Report} report */
function summary(report) {
  const refused = rowsTo(report, "refuse");
  if (refused > 0) {
    return notice(`Mistakes on ${count(refused, "line")}. Correct the file, then choose it again.`, "bad");
  }
  const [added, changed, kept] = [rowsTo(report, "add"), rowsTo(report, "change"), rowsTo(report, "keep")];
  return notice(`${added} to add, ${changed} to change, ${kept} with no change. Nothing is saved yet.`);
}

/** @param {Report} report */
export function drawPreview(report) {
  /** @type {[string, (row: Row) => unknown, string?][]} */
  const columns = [
    ["Line", ({ line, row }) => twoLines(line, row !== line && `Row ${row} in Excel`), "nowrap"],
    ["Name", ({ name }) => name],
    ["Result", ({ action }) => badge(...ACTIONS[action]), "nowrap"],
    ["Details", details],
  ];
  const sorted = [...report.rows].sort((one, other) => rank(one) - rank(other));
  return [summary(report), report.warnings.map((text) => notice(text, "warn")), table(columns, sorted)];
}
