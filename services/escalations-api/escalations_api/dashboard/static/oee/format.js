// Ratios as percentages, and times on a site's own clock.

/** @import { Schema } from "../lib/api.js" */
import { locale, t } from "../lib/i18n.js";
import { span } from "../lib/time.js";

/** @param {number | null} ratio */
export const percent = (ratio) =>
  ratio === null
    ? "–"
    : Number(ratio).toLocaleString(locale, {
        style: "percent",
        minimumFractionDigits: 1,
        maximumFractionDigits: 1,
      });

/** @param {number} seconds Its text stays on one line. */
export const length = (seconds) => (Number(seconds) ? span(Number(seconds)).replaceAll(" ", "\u00a0") : "–");

/**
 * @param {string | number} moment
 * @param {string} timeZone
 */
export const siteClock = (moment, timeZone) =>
  new Date(moment).toLocaleTimeString(locale, { timeZone, hour: "2-digit", minute: "2-digit" });

/** @param {string} day such as 2026-03-08 */
export const dayName = (day) =>
  new Date(day).toLocaleDateString(locale, {
    timeZone: "UTC",
    weekday: "short",
    day: "numeric",
    month: "short",
  });

/**
 * @param {{ from: string, to: string | null }} range
 * @param {string} timeZone
 */
export const siteTimes = ({ from, to }, timeZone) =>
  to
    ? `${siteClock(from, timeZone)}–${siteClock(to, timeZone)}`
    : t("since {time}", { time: siteClock(from, timeZone) });

/** @param {Schema<"escalations-api", "OeeItem">} item */
export const shiftName = ({ shift, scheduledSec }) =>
  shift ?? (Number(scheduledSec) ? t("All day") : t("Between shifts"));
