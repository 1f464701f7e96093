// Each site's time zone, and its shifts with their breaks.

/** @import { Schema } from "../lib/api.js" */
import { gateway, Problem, rows } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { field } from "../lib/forms.js";
import { view } from "../lib/loading.js";
import { badge, empty, words } from "../lib/parts.js";
import { table } from "../lib/tables.js";
import { edit, repeated, suggestions, under } from "../office/editing.js";
import { intro, opener } from "../office/parts.js";
import { versioned, without } from "../office/versions.js";

/** @typedef {Schema<"escalations-api", "Site">["shifts"][number]} Shift */
/** @typedef {{ siteId: string, timeZone?: string, shifts: Shift[] }} Site */
/** @typedef {(...steps: (string | number)[]) => (string | number)[]} Place */

const DAYS = ["mon", "tue", "wed", "thu", "fri", "sat", "sun"];

/**
 * @param {Place} at
 * @param {{ from?: string, to?: string }} range
 */
const timeFields = (at, range, fromLabel = "Break from") =>
  /** @type {const} */ (["from", "to"]).map((end) => {
    const label = end === "from" ? fromLabel : "To";
    const time = field(at(end), label, { value: range[end]?.replace("24:", "00:"), required: true });
    time.control.type = "time";
    return time;
  });

/**
 * Puts a mistake in a whole shift beside one of its fields.
 * @param {unknown} failure
 * @returns {never}
 */
function placeInShift(failure) {
  const [, shift, text] =
    (failure instanceof Problem && failure.message.match(/^(shifts\[\d+\]): (.*)/)) || [];
  throw shift && text ? Problem.at(`${shift}.to`, text) : failure;
}

/**
 * @param {Place} at
 * @param {Partial<Shift>} shift
 */
const shiftFields = (at, shift) =>
  h(
    ".stack",
    h(
      ".fields",
      field(at("name"), "Name", { value: shift.name, required: true }),
      timeFields(at, shift, "From"),
    ),
    field(at("days"), "Begins on", {
      type: "choices",
      options: DAYS.map((day) => [day, words(day)]),
      value: shift.days ?? DAYS.slice(0, 5),
    }),
    repeated(/** @type {Place} */ (...steps) => at("breaks", ...steps), shift.breaks ?? [], timeFields, {
      noun: "break",
    }),
  );

/** @param {Site} site */
function editSite(site) {
  const { siteId, timeZone, shifts } = site;
  const zones = suggestions(async () => Intl.supportedValuesOf("timeZone"));
  const fields = [
    field("timeZone", "Time zone", {
      value: timeZone ?? Intl.DateTimeFormat().resolvedOptions().timeZone,
      required: true,
      list: zones.id,
    }),
    zones,
    repeated(under("shifts"), shifts, shiftFields, { noun: "shift", kind: "boxed" }),
    h(
      "p.hint",
      shifts.length
        ? "A change applies from now on. Past shifts stay as they were."
        : "A site's first shifts also apply to the past, so check them before you save.",
    ),
  ];
  /** @param {{ timeZone: string, shifts?: Shift[] }} calendar */
  const save = (calendar) =>
    versioned(rows, `/api/sites/${encodeURIComponent(siteId)}`, site, { editable: without("siteId") })
      .put(calendar)
      .catch(placeInShift);
  return edit(`Shifts at ${siteId}`, fields, "Save", save, { wide: true });
}

/** @returns {Promise<Site[]>} */
async function loadSites() {
  const [sites, lines] = await Promise.all([rows.all("/api/sites"), gateway.all("/api/lines")]);
  const siteIds = [...new Set([...sites, ...lines].map(({ siteId }) => siteId))].sort();
  return siteIds.map((siteId) => sites.find((site) => site.siteId === siteId) ?? { siteId, shifts: [] });
}

export function siteList() {
  /**
   * Loads the site again, since the list may have been open for long.
   * @param {string} siteId
   */
  async function open(siteId) {
    const site = (await rows.all("/api/sites")).find((each) => each.siteId === siteId);
    if (await editSite(site ?? { siteId, shifts: [] })) await list.refresh();
  }
  /** @type {[string, (site: Site) => unknown][]} */
  const columns = [
    ["Site", ({ siteId }) => opener(siteId, () => open(siteId))],
    ["Time zone", ({ timeZone }) => timeZone ?? badge("Not set, so UTC", "warn")],
    [
      "Shifts",
      ({ shifts }) => shifts.map(({ name, from, to }) => `${name} ${from}–${to}`).join(", ") || "None",
    ],
  ];
  const nothing = empty("No sites yet", "Add a line first. Its site then appears here.");
  const list = view(loadSites, (sites) => table(columns, sites, nothing));
  return [intro("Shifts, less their breaks, are the planned time that OEE is measured against."), list];
}
