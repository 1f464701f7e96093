// The overview's periods that follow a site's shifts and days.

/** @import { Schema } from "../lib/api.js" */
import { gateway, Problem, rows } from "../lib/api.js";
import { now } from "../lib/time.js";

const DAY_MS = 86_400_000;

/** @typedef {{ name: string, by: "shift" | "day", days: number }} CalendarPeriod */

/** @type {Record<string, CalendarPeriod>} */
export const CALENDAR_PERIODS = {
  shift: { name: "This shift", by: "shift", days: 0 },
  "7d": { name: "Last 7 days, by shift", by: "shift", days: 7 },
  "30d": { name: "Last 30 days, by day", by: "day", days: 30 },
};

async function onlySite() {
  const sites = new Set((await gateway.all("/api/lines")).map(({ siteId }) => siteId));
  if (sites.size !== 1)
    throw new Problem({ status: 422, detail: "Choose a line. Each site has its own shifts." });
  return [...sites][0];
}

/**
 * @param {CalendarPeriod} period
 * @param {{ siteId: string, lineId: string, machineId?: string }} [place]
 */
export async function loadCalendarFigures({ by, days }, place) {
  const since = new Date(now() - days * DAY_MS - 1000).toISOString();
  return rows.get("/api/figures", { since, by, siteId: place?.siteId ?? (await onlySite()), ...place });
}

/** @param {Schema<"escalations-api", "Bucket">} bucket */
export function calendarLabel({ start, shift }) {
  const day = new Date(start).toLocaleDateString(
    [],
    shift ? { weekday: "short" } : { day: "numeric", month: "short" },
  );
  return shift ? `${day} ${shift}` : day;
}
