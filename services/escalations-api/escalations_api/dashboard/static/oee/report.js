// A line's OEE by shift or day, and the machines, timeline, stops and reasons of the one that is chosen.

/** @import { Schema } from "../lib/api.js" */
import { gateway, rows } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { field } from "../lib/forms.js";
import { view } from "../lib/loading.js";
import { me } from "../lib/me.js";
import { address, card, empty, notice } from "../lib/parts.js";
import { table } from "../lib/tables.js";
import { now } from "../lib/time.js";
import { notWholeWarning } from "../trace/wholeness.js";
import { FACTOR_COLUMNS, factorFigures } from "./factors.js";
import { dayName, shiftName, siteTimes } from "./format.js";
import { pareto } from "./pareto.js";
import { stopList } from "./stops.js";
import { modeTimeline } from "./timeline.js";

/** @typedef {Schema<"escalations-api", "OeeItem">} Item */
/** @typedef {{ siteId: string, lineId: string, since: string, until: string, by: "shift" | "day" }} Query */

const DAY_MS = 86_400_000;
const REFRESH = { everyMs: 30_000 };
/** Stands for all of the listed shifts or days together. */
const WHOLE_RANGE = "all";

/** @type {[{ days: number, by: Query["by"] }, string][]} */
const RANGES = [
  [{ days: 1, by: "shift" }, "24 hours, by shift"],
  [{ days: 7, by: "shift" }, "7 days, by shift"],
  [{ days: 30, by: "day" }, "30 days, by day"],
  [{ days: 365, by: "day" }, "A year, by day"],
];

/**
 * @param {Query} query
 * @param {string | undefined} chosen the start of a shift or day. By default the latest
 */
async function load(query, chosen) {
  const report = await rows.get("/api/oee", { ...query, per: "line" });
  const periods = report.items.filter(({ from }) => Date.parse(from) <= now()).reverse();
  const period =
    chosen === WHOLE_RANGE ? undefined : (periods.find(({ from }) => from === chosen) ?? periods[0]);
  const { by, ...range } = period ? { ...query, since: period.from, until: period.to } : query;
  const [machines, reasons, timeline] = await Promise.all([
    period && rows.get("/api/oee", { ...range, by }),
    rows.get("/api/oee/reasons", { ...range, by }),
    period && rows.get("/api/oee/timeline", range),
  ]);
  return { query, range, report, periods, period, machines, reasons, timeline };
}

/**
 * @param {string} label
 * @param {string} href
 */
const download = (label, href) => h("a.button.small", { href, download: true }, label);

/** @param {Schema<"line-gateway", "Line">[]} lines */
function reportFor(lines) {
  /** @type {string | undefined} */
  let chosen;
  /** @param {string} [start] */
  function choose(start) {
    chosen = start;
    shown.refresh();
  }
  const onchange = () => choose();
  const line = field("line", "Line", {
    type: "select",
    options: lines.map(({ siteId, lineId }) => [`${siteId}/${lineId}`, `${siteId} / ${lineId}`]),
    value: address.get("line"),
    onchange() {
      address.set({ line: line.read() });
      choose();
    },
  });
  const range = field("range", "Show", { type: "select", options: RANGES, onchange });
  const lastDay = field("lastDay", "Up to", { onchange });
  lastDay.control.type = "date";

  /** @returns {Query} */
  function query() {
    const [siteId, lineId] = line.read().split("/");
    const { days, by } = range.read();
    const end = Math.min(now(), Date.parse(`${lastDay.read()}T23:59:59`) || Infinity);
    return {
      siteId,
      lineId,
      by,
      since: new Date(end - days * DAY_MS).toISOString(),
      until: new Date(end).toISOString(),
    };
  }

  /** @param {Awaited<ReturnType<typeof load>>} loaded */
  function draw({ query, range, report, periods, period, machines, reasons, timeline }) {
    if (!periods.length) return empty("No shift in this time", "Choose a longer time, or another line.");
    /** @param {Item} item */
    const labelOf = (item) =>
      query.by === "day" ? dayName(item.day) : `${dayName(item.day)} · ${shiftName(item)}`;
    /** @param {Partial<Item>} item */
    const chooser = (item) =>
      h(
        "button.button.small.period",
        {
          type: "button",
          "aria-pressed": item.from === period?.from,
          onclick: () => choose(item.from ?? WHOLE_RANGE),
        },
        item.from ? labelOf(/** @type {Item} */ (item)) : "All of these",
      );
    const machineColumn = ["Machine", (/** @type {Item} */ item) => item.machineId, "nowrap"];
    const hasNoShifts = query.by === "shift" && periods.some((each) => !each.shift && each.scheduledSec > 0);
    return [
      notWholeWarning(report, "The latest parts and stops may be missing."),
      hasNoShifts &&
        notice([
          "This site has no shifts, so all of each day counts as planned time. ",
          me.isAdmin && h("a", { href: "/setup?tab=shifts" }, "Set its shifts"),
        ]),
      h(
        ".periods",
        table(
          [[query.by === "day" ? "Day" : "Shift", chooser, "nowrap"], ...FACTOR_COLUMNS],
          [...periods, report.total],
        ),
      ),
      h(
        ".row.spread",
        h(
          "h2",
          period ? labelOf(period) : "All of these",
          h("span.muted", ` ${period ? siteTimes(period, report.timeZone) : ""} · ${report.timeZone}`),
        ),
        h(
          ".row",
          download("Download OEE", rows.url("/api/oee", { ...query, format: "csv" })),
          download(
            "Download reasons",
            rows.url("/api/oee/reasons", { ...range, by: query.by, format: "csv" }),
          ),
          timeline && download("Download stops", rows.url("/api/oee/timeline", { ...range, format: "csv" })),
        ),
      ),
      factorFigures(period ?? report.total),
      timeline && card("Timeline", modeTimeline(timeline)),
      machines && table([machineColumn, ...FACTOR_COLUMNS], machines.items),
      card("Downtime by reason", pareto(reasons.items)),
      timeline && [h("h2", "Stops"), stopList(timeline, shown.refresh)],
    ];
  }

  /** @type {ReturnType<typeof view>} */
  const shown = view(() => load(query(), chosen), draw, REFRESH);
  return [h(".filters", line, range, lastDay), shown];
}

export const oeeReport = () =>
  view(
    () => gateway.all("/api/lines"),
    (lines) =>
      lines.length
        ? reportFor(lines)
        : empty("There is no line to show", "OEE comes from a line's machines."),
  );
