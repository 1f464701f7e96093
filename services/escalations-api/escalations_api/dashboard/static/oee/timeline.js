// Each machine's modes over time, as one bar. Sizes are SVG attributes, since inline styles are not allowed.

/** @import { Schema } from "../lib/api.js" */
import { h, svg } from "../lib/dom.js";
import { words } from "../lib/parts.js";
import { span } from "../lib/time.js";
import { siteClock } from "./format.js";

/** @typedef {Schema<"escalations-api", "Timeline">} Timeline */

const WIDTH = 10_000;
const HOUR_MS = 3_600_000;
const MOST_LABELS = 8;
const MODES = ["running", "idle", "changeover", "maintenance", "faulted", "emergency-stop", "unknown"];

/** @param {Timeline} timeline */
export function modeTimeline({ since, until, timeZone, planned, items }) {
  const start = Date.parse(since);
  const length = Date.parse(until) - start;
  /** @param {string} moment */
  const x = (moment) => Math.max(0, Math.min(WIDTH, (WIDTH * (Date.parse(moment) - start)) / length));
  /** @param {{ from: string, to: string }[]} spans One path, since a busy machine has thousands. */
  const outline = (spans) => spans.map(({ from, to }) => `M${x(from)} 0H${x(to)}V1H${x(from)}Z`).join("");

  const edges = [since, ...planned.flat(), until];
  const unplanned = edges.flatMap((from, n) => (n % 2 ? [] : [{ from, to: edges[n + 1] ?? until }]));

  /** @param {Timeline["items"][number]} machine */
  function bar({ machineId, spans, stops }) {
    const byMode = [...Map.groupBy(spans, ({ mode }) => mode)];
    const spoken = byMode.map(([mode, own]) => {
      const ms = own.reduce((sum, { from, to }) => sum + Date.parse(to) - Date.parse(from), 0);
      return `${words(mode)} for ${span(ms / 1000)}`;
    });
    const tips = stops.map(({ from, to, reason, hint }) =>
      svg(
        "path.tip",
        { d: outline([{ from, to: to ?? spans.at(-1)?.to ?? from }]) },
        svg("title", `${siteClock(from, timeZone)}: ${reason ?? hint ?? "No reason given"}`),
      ),
    );
    return [
      h("span", machineId),
      svg(
        "svg.bar",
        {
          role: "img",
          "aria-label": `${machineId}: ${spoken.join(", ")}`,
          viewBox: `0 0 ${WIDTH} 1`,
          preserveAspectRatio: "none",
        },
        byMode.map(([mode, own]) => svg(`path.${mode}`, { d: outline(own) })),
        svg("path.unplanned", { d: outline(unplanned) }),
        tips,
      ),
    ];
  }

  const step = Math.ceil(length / HOUR_MS / MOST_LABELS) * HOUR_MS;
  const labels = Array.from({ length: Math.ceil(length / step - 0.5) }, (_, n) =>
    svg("text", { x: `${(100 * n * step) / length}%`, y: 14 }, siteClock(start + n * step, timeZone)),
  );
  return [
    h(
      ".modes",
      items.map(bar),
      h("span"),
      svg("svg.hours", { "aria-hidden": true }, svg("g.labels", labels)),
    ),
    h(
      ".row.legend",
      MODES.map((mode) => h(`span.${mode}`, words(mode))),
      h("span.unplanned", "Paler: a break, or no shift"),
    ),
  ];
}
