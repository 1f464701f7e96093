// Where units are, in words and as a table.

import { h } from "../lib/dom.js";
import { stateBadge } from "../lib/entries.js";
import { badge } from "../lib/parts.js";
import { when } from "../lib/time.js";

export const STATUSES = {
  moving: ["Moving"],
  waiting: ["Waiting for a decision", "warn"],
  held: ["On hold", "bad"],
  done: ["Done", "done"],
  manual: ["Off the route", "warn"],
  scrapped: ["Scrapped", "bad"],
  unknown: ["Not on a route"],
};

export const statusBadge = (status) => badge(...STATUSES[status]);

export function whereabouts({ status, station, nextStation }) {
  if (status === "waiting" && station)
    return `Stopped at ${station}${nextStation && nextStation !== station ? ` → ${nextStation}` : ""}`;
  return status === "moving" && nextStation ? `${station ?? "start"} → ${nextStation}` : station;
}

export const lineOf = ({ siteId, lineId }) => lineId && `${siteId} / ${lineId}`;

export const containersOf = ({ container, names = [] }) =>
  [...new Set([container, ...names])].filter(Boolean).join(", ");

export const bookingOf = ({ booking }) => booking?.state && stateBadge(booking.state);

/** Opens a unit, a carrier or a lot as a scan would. In a new tab it is the Trace page. */
export function traceLink(text) {
  async function onclick(event) {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    (await import("./open.js")).open(text);
  }
  return h("a.scannable", { href: `/trace?${new URLSearchParams({ q: text })}`, onclick }, text);
}

export const PLACE_COLUMNS = [
  ["Unit", ({ unitId }) => traceLink(unitId), "nowrap"],
  ["Status", ({ status }) => statusBadge(status)],
  ["Where", whereabouts, "nowrap"],
  ["Order", ({ orderRef }) => orderRef, "nowrap"],
  ["Container", containersOf, "nowrap"],
  ["Since", ({ since }) => when(since)],
];
