// Wall mode's count of each machine's good parts in this shift, against its target.

/** @import { Schema } from "../lib/api.js" */
import { rows } from "../lib/api.js";
import { h, svg } from "../lib/dom.js";
import { locale, t, tParts } from "../lib/i18n.js";
import { view } from "../lib/loading.js";
import { notice } from "../lib/parts.js";
import { shiftName, siteClock, siteTimes } from "./format.js";

/** @typedef {Schema<"line-gateway", "Line">["file"]} LineFile */
/** @typedef {Schema<"escalations-api", "OeeItem">} Item */

const REFRESH = { everyMs: 10_000 };
const DEFAULT_TARGET_OEE = 0.85;

/**
 * An order may have its own ideal cycle time, so that of the shift's parts goes before the line file's.
 * @param {LineFile} line
 * @param {Item} item
 */
function targetPerSecond(line, { machineId, idealSec, good, reject }) {
  const spec = line.machines.find((machine) => machine.machineId === machineId);
  const cycleSec =
    idealSec / (Number(good) + Number(reject)) || Number(spec?.idealCycleSec ?? spec?.cycleSec);
  return cycleSec ? Number(line.targetOee ?? DEFAULT_TARGET_OEE) / cycleSec : 0;
}

/**
 * @param {LineFile} line
 * @param {Item} item
 * @param {string} timeZone
 */
function tile(line, item, timeZone) {
  const [good, rate] = [Number(item.good), targetPerSecond(line, item)];
  const [byNow, byEnd] = [Math.floor(item.plannedSec * rate), Math.floor(item.scheduledSec * rate)];
  /** @param {number} parts */
  const share = (parts) => `${Math.min(100, (100 * parts) / byEnd)}%`;
  const parts = Math.abs(good - byNow).toLocaleString(locale);
  const gap = good < byNow ? t("{parts} behind", { parts }) : t("{parts} ahead", { parts });
  const made = h("strong", good.toLocaleString(locale));
  const target = t("target {parts} by {time}", {
    parts: byEnd.toLocaleString(locale),
    time: siteClock(item.to, timeZone),
  });
  return h(
    good < byNow ? ".card.target.behind" : ".card.target",
    h("h3", item.machineId),
    h(
      "p",
      byEnd
        ? tParts("{made} of {due} by now", { made, due: byNow.toLocaleString(locale) })
        : tParts("{made} good", { made }),
    ),
    byEnd > 0 && [
      svg(
        "svg",
        { "aria-hidden": true },
        svg("rect", { width: share(good), height: "100%" }),
        svg("line", { x1: share(byNow), x2: share(byNow), y1: 0, y2: "100%" }),
      ),
      h("p.muted", `${gap} · ${target}`),
    ],
  );
}

/**
 * It is empty outside wall mode. Call its `refresh` when that is switched.
 * @param {LineFile} line
 */
export function shiftTargets(line) {
  const { siteId, lineId } = line;
  const load = () => (document.body.matches(".wall") ? rows.get("/api/oee", { siteId, lineId }) : null);
  /** @param {Schema<"escalations-api", "OeeReport"> | null} report */
  const draw = (report) =>
    report?.items[0] && [
      h("h2", shiftName(report.items[0]), " ", h("span.muted", siteTimes(report.items[0], report.timeZone))),
      !report.whole && notice(t("These counts may be behind."), "warn"),
      h(
        ".targets",
        report.items.map((item) => tile(line, item, report.timeZone)),
      ),
    ];
  const element = view(load, draw, REFRESH);
  element.classList.add("shift-targets");
  return element;
}
