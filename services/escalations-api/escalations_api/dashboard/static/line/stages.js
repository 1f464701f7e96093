// Lays the board out by stage. The machines of one process are alternatives, so no arrow runs between them.

/** @import { Schema } from "../lib/api.js" */
/** @import { LineFile } from "./operating.js" */
import { h } from "../lib/dom.js";
import { t } from "../lib/i18n.js";

/** A stage with more machines than this takes the board's whole width, with small tiles. */
const MOST_STACKED = 3;

/**
 * Whether units go straight from one set of stations to the other, on a default route or by a `then`.
 * @param {LineFile} line
 * @param {string[]} from Machines
 * @param {string[]} to Machines, or people's roles
 */
function feeds({ machines }, from, to) {
  const reporting = new Set(machines.filter(({ role }) => !role).map(({ machineId }) => machineId));
  const takesJobs = (/** @type {string} */ station) => !reporting.has(station);
  return (
    (from.some(takesJobs) && to.some(takesJobs)) ||
    machines.some(({ machineId, then }) => from.includes(machineId) && to.includes(then[0]))
  );
}

/**
 * @param {LineFile} line
 * @param {Schema<"line-gateway", "Stage">[]} stages
 * @param {(machineId: string) => HTMLElement} stationOf
 * @param {HTMLElement} people
 */
export function stageList(line, stages, stationOf, people) {
  /**
   * @param {number} index
   * @param {string[]} stations
   */
  const arrow = (index, stations) =>
    index > 0 && feeds(line, stages[index - 1].machineIds, stations) ? "fed" : "";
  const items = stages.map(({ process, machineIds }, index) => {
    const stations = machineIds.map(stationOf);
    if (stations.length === 1) return h(`li.${arrow(index, machineIds)}`, stations);
    const title = t("{process}: {machines} machines side by side", { process, machines: stations.length });
    const isWide = stations.length > MOST_STACKED;
    return h(
      isWide ? "li.parallel.wide" : `li.parallel.${arrow(index, machineIds)}`,
      isWide && h("h2", title),
      h("div", { role: "group", "aria-label": title }, stations),
    );
  });
  const roles = [line.roles.exit, ...line.roles.receivers];
  return h(
    "ol.picture.plain",
    { "aria-label": t("Stations") },
    items,
    h(`li.${arrow(stages.length, roles)}`, people),
  );
}
