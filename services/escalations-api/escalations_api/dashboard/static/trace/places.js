// Where units are, in words and as a table.

import { h } from "../lib/dom.js";
import { stateBadge } from "../lib/entries.js";
import { t, tc } from "../lib/i18n.js";
import { badge } from "../lib/parts.js";
import { when } from "../lib/time.js";

export const STATUSES = {
  moving: [t("On its way")],
  waiting: [t("Waiting for a decision"), "warn"],
  held: [t("On hold"), "bad"],
  done: [tc("unit", "Done"), "done"],
  manual: [t("Off the route"), "warn"],
  scrapped: [t("Scrapped"), "bad"],
  unknown: [t("Not on a route")],
};

export const statusBadge = (status) => badge(...STATUSES[status]);

export function whereabouts({ status, station, nextStation }) {
  if (status === "waiting" && station)
    return t("Stopped at {station}", { station }) + (nextStation && nextStation !== station ? ` → ${nextStation}` : "");
  return status === "moving" && nextStation ? `${station ?? t("start")} → ${nextStation}` : station;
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
  [t("Unit"), ({ unitId }) => traceLink(unitId), "nowrap"],
  [t("Status"), ({ status }) => statusBadge(status)],
  [t("Where"), whereabouts, "nowrap"],
  [t("Order"), ({ orderRef }) => orderRef, "nowrap"],
  [t("Container"), containersOf, "nowrap"],
  [t("Since"), ({ since }) => when(since)],
];
