// Downtime by reason, longest first, with each reason's running share of the whole.

/** @import { Schema } from "../lib/api.js" */
import { h } from "../lib/dom.js";
import { count } from "../lib/parts.js";
import { span } from "../lib/time.js";
import { bars } from "../overview/plots.js";

/** @param {Schema<"escalations-api", "ReasonTotal">[]} reasons */
export function pareto(reasons) {
  if (!reasons.length) return h("p.muted", "Nothing has stopped in planned time.");
  const whole = reasons.reduce((sum, { downSec }) => sum + Number(downSec), 0);
  let reached = 0;
  return bars(
    reasons.map(({ reason, small, downSec, stops }) => {
      reached += Number(downSec);
      return {
        name: reason ?? (small ? "Small stops" : "No reason given"),
        note: `${count(stops, "stop")} · ${Math.round((100 * reached) / (whole || 1))}% so far`,
        value: Number(downSec),
        text: span(Number(downSec)),
        tone: reason === null && !small ? "warn" : "",
      };
    }),
  );
}
