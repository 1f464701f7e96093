// A run chart: one measurement of one machine across units, in the order in which they were measured.

/** @import { Schema } from "../lib/api.js" */
/** @import { Column } from "./tree.js" */
import { rows } from "../lib/api.js";
import { dialog } from "../lib/dialogs.js";
import { h, svg } from "../lib/dom.js";
import { field, filters } from "../lib/forms.js";
import { locale, t, tc, tn } from "../lib/i18n.js";
import { view } from "../lib/loading.js";
import { badge, empty, notice } from "../lib/parts.js";
import { pagedTable, pageOf } from "../lib/tables.js";
import { stamp, when } from "../lib/time.js";
import { breachOf, limitText, numberOf, withUnit } from "./limits.js";
import { traceLink } from "./places.js";
import { notWholeWarning } from "./wholeness.js";

/** @typedef {Schema<"escalations-api", "MeasurementSeries">} Series */
/** @typedef {Series["items"][number]} Item */

const HOUR_MS = 3_600_000;
const SPANS = [
  [1, t("An hour either side")],
  [8, t("8 hours either side")],
  [7 * 24, t("A week either side")],
];

/** @param {Item} item */
const breachIn = ({ value, limits }) => breachOf(value, limits);

/** @type {Column<Item>[]} */
const BREACH_COLUMNS = [
  [t("Unit"), ({ unitId }) => traceLink(unitId), "nowrap"],
  [t("When"), ({ at }) => when(at)],
  [t("Value"), ({ value, limits }) => withUnit(value, limits)],
  [t("Limits"), ({ limits }) => limits && limitText(limits)],
  [t("Result"), (item) => badge(breachIn(item), "bad")],
];

/**
 * A vertical axis with round ticks that spans the numbers.
 * @param {number[]} numbers
 */
function axisFor(numbers) {
  const [least, most] = [Math.min(...numbers), Math.max(...numbers)];
  const rough = (most - least || Math.abs(most) || 1) / 4;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * ([1, 2, 5].find((each) => each * power >= rough) ?? 10);
  const first = Math.ceil(least / step) - 1;
  const steps = Math.floor(most / step) + 1 - first;
  return {
    ticks: Array.from({ length: steps + 1 }, (_, index) => Number(((first + index) * step).toPrecision(12))),
    y: (/** @type {number} */ number) => `${100 - (100 * (number / step - first)) / steps}%`,
  };
}

/**
 * Each run of units that had the same bound, since a line's limits can change.
 * @param {Item[]} items
 * @param {"min" | "max"} side
 */
function boundRuns(items, side) {
  /** @type {{ side: string, bound: number, from: number, to: number }[]} */
  const runs = [];
  items.forEach(({ limits }, index) => {
    const bound = numberOf(limits?.[side]);
    const last = runs.at(-1);
    if (last?.bound === bound && last.to === index) last.to += 1;
    else if (!Number.isNaN(bound)) runs.push({ side, bound, from: index, to: index + 1 });
  });
  return runs;
}

/**
 * @param {Item[]} items All have a number for their value.
 * @param {string} unitId The unit to point out.
 * @param {string} description
 */
function plot(items, unitId, description) {
  const runs = [...boundRuns(items, "min"), ...boundRuns(items, "max")];
  const { ticks, y } = axisFor([
    ...items.map(({ value }) => numberOf(value)),
    ...runs.map(({ bound }) => bound),
  ]);
  const x = (/** @type {number} */ index) => `${(100 * index) / items.length}%`;
  const grid = ticks.map((tick) => [
    svg("line", { x1: 0, x2: "100%", y1: y(tick), y2: y(tick) }),
    svg("text.end", { x: -8, y: y(tick), dy: 4 }, String(tick)),
  ]);
  const bounds = runs.map(({ side, bound, from, to }) => [
    svg("line.bound", { x1: x(from), x2: x(to), y1: y(bound), y2: y(bound) }),
    to === items.length &&
      svg(
        "text.bound",
        { x: "100%", y: y(bound), dx: 6, dy: 4 },
        side === "min" ? t("min {bound}", { bound }) : t("max {bound}", { bound }),
      ),
  ]);
  const points = items.map((item, index) => {
    const centre = { cx: x(index + 0.5), cy: y(numberOf(item.value)) };
    const title = svg("title", `${item.unitId}: ${withUnit(item.value, item.limits)}, ${stamp(item.at)}`);
    return [
      svg(breachIn(item) ? "circle.breach" : "circle", { ...centre, r: items.length > 200 ? 2.5 : 4 }, title),
      item.unitId === unitId && svg("circle.own", { ...centre, r: 9 }),
    ];
  });
  const times = [
    svg("text", { x: 0, y: "100%", dy: 20 }, stamp(items[0]?.at)),
    svg("text.end", { x: "100%", y: "100%", dy: 20 }, stamp(items.at(-1)?.at)),
  ];
  return h(".run-chart", svg("svg", { role: "img", "aria-label": description }, grid, bounds, points, times));
}

/**
 * @param {Series} series
 * @param {string} unitId
 */
function draw(series, unitId) {
  const { name, items, limits, truncated } = series;
  if (!items.length) return empty(t("Nothing was measured then"), t("Choose a longer time."));
  const numeric = items.filter(({ value }) => !Number.isNaN(numberOf(value)));
  const breaches = items.filter(breachIn);
  const verdict =
    limits &&
    t("{count} outside the limits ({limits})", {
      count: breaches.length.toLocaleString(locale),
      limits: limitText(limits),
    });
  const summary = [tn("{count} measurement", "{count} measurements", items.length), verdict]
    .filter(Boolean)
    .join(", ");
  const ringed = numeric.some((item) => item.unitId === unitId);
  return [
    notWholeWarning(series, t("Some measurements may be missing from the chart.")),
    truncated && notice(t("Only the latest are shown. Choose a shorter time to see the earlier ones.")),
    h("h3", summary),
    numeric.length > 0 && plot(numeric, unitId, `${name}: ${summary}`),
    h(
      "p.hint",
      t("Each dot is a unit, in the order of measuring."),
      ringed && [" ", t("The ring marks {unit}.", { unit: unitId })],
    ),
    breaches.length > 0 &&
      pagedTable(BREACH_COLUMNS, (/** @type {object} */ paging) => pageOf(breaches, paging)),
  ];
}

/**
 * @param {{ siteId: string, lineId: string, machineId: string, name: string }} measurement
 * @param {{ unitId: string, at: string }} step The chart is of the time around it.
 */
export function openChart(measurement, { unitId, at }) {
  const span = field("hours", tc("period", "Time"), { type: "select", options: SPANS, value: 8 });
  const shifted = (/** @type {number} */ hours) => new Date(Date.parse(at) + hours * HOUR_MS).toISOString();
  const chart = view(
    () =>
      rows.get("/api/trace/measurements", {
        ...measurement,
        since: shifted(-span.read()),
        until: shifted(span.read()),
      }),
    (series) => draw(series, unitId),
  );
  const title = t("{what} at {station}", { what: measurement.name, station: measurement.machineId });
  // Marked as a look-up, so that following a link to a unit closes it.
  dialog(title, [filters(span, chart.refresh), chart], { wide: true }).toggleAttribute("data-lookup");
}
