// Times, in the viewer's own zone and by the server's clock: a tablet's may be minutes off.

import { h } from "./dom.js";
import { locale, t, tn } from "./i18n.js";
import { me } from "./me.js";

const skew = me.now - (performance.timeOrigin + performance.getEntriesByType("navigation")[0].responseStart);

export const now = () => Date.now() + skew;

export const clock = (moment) =>
  new Date(moment).toLocaleTimeString(locale, { hour: "2-digit", minute: "2-digit" });

/** "02:14:07" today, with the date on any other day. */
export function stamp(moment) {
  const date = new Date(moment);
  const today = new Date(now());
  const time = date.toLocaleTimeString(locale, { hour: "2-digit", minute: "2-digit", second: "2-digit" });
  if (date.toDateString() === today.toDateString()) return time;
  const year = date.getFullYear() === today.getFullYear() ? undefined : "numeric";
  return `${date.toLocaleDateString(locale, { year, month: "short", day: "numeric" })}, ${time}`;
}

/** "45 s", "12 min", "3 h 5 min", "4 days". */
export function span(seconds) {
  const whole = Math.max(0, Math.round(seconds));
  const minutes = Math.floor(whole / 60);
  const hours = Math.floor(minutes / 60);
  if (!minutes) return `${whole} s`;
  if (!hours) return t("{minutes} min", { minutes });
  if (hours < 48) return minutes % 60 ? t("{hours} h {minutes} min", { hours, minutes: minutes % 60 }) : `${hours} h`;
  return tn("{count} day", "{count} days", Math.floor(hours / 24));
}

function element(moment, text, attributes) {
  const title = new Date(moment).toLocaleString(locale, { dateStyle: "full", timeStyle: "long" });
  return h("time", { datetime: moment, title, ...attributes }, text);
}

const distance = (moment) => span(Math.abs(now() - new Date(moment)) / 1000);

/** A moment, as an element. Nothing, if there is none. */
export const when = (moment) => moment && element(moment, stamp(moment));

/** How long since or until a moment, as an element that keeps counting: [since(row.createdAt), " ago"]. */
export const since = (moment) => moment && element(moment, distance(moment), { "data-counts": true });

setInterval(() => {
  for (const time of document.querySelectorAll("time[data-counts]")) {
    const text = distance(time.dateTime);
    if (time.textContent !== text) time.textContent = text;
  }
}, 1000);
