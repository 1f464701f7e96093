// The holds that somebody may see, open or released.

/** @import { Column } from "../trace/tree.js" */
/** @import { Hold } from "./state.js" */
import { rows } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { locale, t, tc } from "../lib/i18n.js";
import { empty, tabs, unitCount } from "../lib/parts.js";
import { pagedTable } from "../lib/tables.js";
import { when } from "../lib/time.js";
import { holdAddress, REFRESH_MS, stateBadge } from "./state.js";

/** @param {Hold} hold */
const holdLink = ({ id, lot, counts }) =>
  h("a", { href: holdAddress(id) }, lot ? t("Lot {lot}", { lot }) : unitCount(counts.units));

/** @type {Column<Hold>[]} */
const COMMON = [
  [tc("noun", "Hold"), holdLink, "nowrap"],
  [t("Reason"), ({ reason }) => reason],
  [t("State"), stateBadge],
  [t("Placed"), ({ createdAt, by }) => [when(createdAt), " ", t("by {by}", { by })]],
];

/** @type {Column<Hold>[]} */
const OPEN = [
  ...COMMON,
  [t("Held"), ({ counts }) => counts.held.toLocaleString(locale), "number"],
  [tc("units", "Found"), ({ counts }) => counts.found.toLocaleString(locale), "number"],
];

/** @type {Column<Hold>[]} */
const RELEASED = [
  ...COMMON,
  [t("Released"), ({ endedAt, endedBy }) => [when(endedAt), " ", t("by {by}", { by: endedBy })]],
  [t("Units"), ({ counts }) => counts.units.toLocaleString(locale), "number"],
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
  const trace = h("a.button", { href: "/trace" }, t("Go to Trace"));
  const noneOpen = empty(t("Nothing is on hold"), t("Quality holds a lot or some units from Trace."), trace);
  const noneReleased = empty(
    t("No hold has been released"),
    t("A hold moves here when all of it is released."),
  );
  return tabs(
    {
      Open: () => listOf("open", OPEN, noneOpen),
      Released: () => listOf("released", RELEASED, noneReleased),
    },
    "tab",
    { Open: tc("holds", "Open"), Released: tc("holds", "Released") },
  );
}
