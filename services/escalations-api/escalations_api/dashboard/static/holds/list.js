// The holds that somebody may see, open or released.

/** @import { Column } from "../trace/tree.js" */
/** @import { Hold } from "./state.js" */
import { rows } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { count, empty, tabs } from "../lib/parts.js";
import { pagedTable } from "../lib/tables.js";
import { when } from "../lib/time.js";
import { holdAddress, REFRESH_MS, stateBadge } from "./state.js";

/** @param {Hold} hold */
const holdLink = ({ id, lot, counts }) =>
  h("a", { href: holdAddress(id) }, lot ? `Lot ${lot}` : count(counts.units, "unit"));

/** @type {Column<Hold>[]} */
const COMMON = [
  ["Hold", holdLink, "nowrap"],
  ["Reason", ({ reason }) => reason],
  ["State", stateBadge],
  ["Placed", ({ createdAt, by }) => [when(createdAt), ` by ${by}`]],
];

/** @type {Column<Hold>[]} */
const OPEN = [
  ...COMMON,
  ["Held", ({ counts }) => counts.held.toLocaleString(), "number"],
  ["Found", ({ counts }) => counts.found.toLocaleString(), "number"],
];

/** @type {Column<Hold>[]} */
const RELEASED = [
  ...COMMON,
  ["Released", ({ endedAt, endedBy }) => [when(endedAt), ` by ${endedBy}`]],
  ["Units", ({ counts }) => counts.units.toLocaleString(), "number"],
];

/**
 * @param {Hold["status"]} status
 * @param {Column<Hold>[]} columns
 * @param {HTMLElement} nothing
 */
function listOf(status, columns, nothing) {
  /** @param {{ limit: number, cursor?: string }} paging */
  const load = (paging) => rows.get("/api/holds", { status, ...paging });
  return pagedTable(columns, load, nothing, { everyMs: REFRESH_MS });
}

export function holdList() {
  const trace = h("a.button", { href: "/trace" }, "Go to Trace");
  const noneOpen = empty("Nothing is on hold", "Quality holds a lot or some units from Trace.", trace);
  const noneReleased = empty("No hold has been released", "A hold moves here when all of it is released.");
  return tabs(
    {
      Open: () => listOf("open", OPEN, noneOpen),
      Released: () => listOf("released", RELEASED, noneReleased),
    },
    "tab",
  );
}
