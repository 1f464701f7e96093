// The list of long stops, where a supervisor changes a reason or splits a stop.

/** @import { Schema } from "../lib/api.js" */
import { Problem, rows } from "../lib/api.js";
import { button } from "../lib/buttons.js";
import { ask } from "../lib/dialogs.js";
import { h } from "../lib/dom.js";
import { field } from "../lib/forms.js";
import { badge, empty, words } from "../lib/parts.js";
import { table } from "../lib/tables.js";
import { now, span } from "../lib/time.js";
import { twoLines } from "../office/parts.js";
import { length, siteTimes } from "./format.js";

/** @typedef {Schema<"escalations-api", "Stop"> & { machine: Schema<"escalations-api", "MachineTimeline"> }} Stop */
/** @typedef {{ listed?: string, other?: string }} ChosenReason */

const MINUTE_MS = 60_000;

/**
 * @param {Stop} stop
 * @param {string} label
 */
function reasonFields({ machine: { reasons }, reason }, label) {
  return [
    reasons.length > 0 && field("listed", label, { type: "choice", options: reasons, value: reason }),
    field("other", reasons.length ? "Or another reason" : label, { maxlength: 200 }),
  ];
}

/**
 * @param {Stop} stop
 * @param {string} subject
 */
function changeReason(stop, subject) {
  /** @param {ChosenReason} chosen */
  function save({ listed, other }) {
    const reason = other ?? listed;
    if (!reason) throw Problem.at("other", "Give a reason.");
    return rows.post(`/api/stops/${encodeURIComponent(stop.id)}/reason`, { revision: stop.revision, reason });
  }
  return ask("Why did it stop?", [h("strong", subject), reasonFields(stop, "Reason")], "Save", save);
}

/**
 * @param {Stop} stop
 * @param {string} subject
 */
function split(stop, subject) {
  const start = Date.parse(stop.from);
  const lasted = () => (stop.to ? Date.parse(stop.to) : now()) - start;
  /** @param {ChosenReason & { minutes: number }} chosen */
  function save({ minutes, listed, other }) {
    if (minutes <= 0 || minutes * MINUTE_MS >= lasted())
      throw Problem.at("minutes", `Give a time inside the stop, which took ${span(lasted() / 1000)}.`);
    return rows.post(`/api/stops/${encodeURIComponent(stop.id)}/split`, {
      revision: stop.revision,
      at: new Date(start + minutes * MINUTE_MS).toISOString(),
      reason: other ?? listed,
    });
  }
  const minutes = field("minutes", "Minutes in the first part", {
    type: "number",
    required: true,
    hint: `The whole stop took ${span(lasted() / 1000)}, with any breaks.`,
  });
  const fields = [h("strong", subject), minutes, reasonFields(stop, "Reason for the second part")];
  return ask("Split the stop", fields, "Split", save);
}

/**
 * @param {Schema<"escalations-api", "Timeline">} timeline
 * @param {() => unknown} refresh called when a dialog closes, also after a change was refused as stale
 */
export function stopList({ items, timeZone }, refresh) {
  const stops = items
    .flatMap((machine) => machine.stops.map((stop) => ({ ...stop, machine })))
    .sort((a, b) => Date.parse(b.from) - Date.parse(a.from));

  /** @param {Stop} stop */
  function actions(stop) {
    const subject = `${stop.machine.machineId}, ${siteTimes(stop, timeZone)}`;
    return [
      button(
        stop.reason ? "Change reason" : "Give reason",
        () => changeReason(stop, subject).then(refresh),
        "small",
      ),
      button("Split", () => split(stop, subject).then(refresh), "small"),
    ];
  }

  /** @type {[string, (stop: Stop) => unknown, string?][]} */
  const columns = [
    ["Machine", ({ machine }) => machine.machineId, "nowrap"],
    ["When", (stop) => siteTimes(stop, timeZone), "nowrap"],
    ["Time lost", ({ downSec }) => length(downSec), "number"],
    ["The machine said", ({ mode, hint }) => hint ?? words(mode)],
    [
      "Reason",
      ({ reason, reasonBy }) => (reason ? twoLines(reason, `by ${reasonBy}`) : badge("None yet", "warn")),
    ],
  ];
  if (items.some(({ mayChange }) => mayChange)) columns.push(["Actions", actions, "actions"]);
  return table(columns, stops, empty("No long stops", "No stop was long enough to need a reason."));
}
