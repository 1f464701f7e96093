// A hold's state in words. Only the API's `inForce` makes a page say that a hold is in force.

/** @import { Schema } from "../lib/api.js" */
import { rows } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { me } from "../lib/me.js";
import { badge, count } from "../lib/parts.js";

/** @typedef {Schema<"escalations-api", "Hold">} Hold */

export const REFRESH_MS = 3000;

const WAITS = {
  "line-gateway": "The lines have not confirmed it, so machines may still take its units.",
  "outbox-sender": `The link to ${me.erpName} has not confirmed it, so its containers may still be moved there.`,
  "production-log": "The latest work is not in the log yet, so it may lack some units.",
};

export const RELEASED_AS = {
  use: "Released for use",
  rework: "Released for rework",
  scrap: "Released as scrap",
};

/** @param {string} id */
export const loadHold = (id) => rows.get(`/api/holds/${encodeURIComponent(id)}`);

/** @param {string} id */
export const holdAddress = (id) => `/holds?${new URLSearchParams({ id })}`;

/** @param {Hold} hold */
export const subjectOf = ({ lot, counts }) => (lot ? `the lot ${lot}` : count(counts.units, "unit"));

/** @param {Hold} hold */
export function stateBadge({ status, inForce, waitingFor }) {
  if (status === "open") return inForce ? badge("In force", "bad") : badge("Not yet in force", "warn");
  return waitingFor.length ? badge("Being released", "warn") : badge("Released");
}

/**
 * What a hold, or its release, still waits for.
 * @param {Hold} hold
 */
export function waitingNote({ status, inForce, waitingFor }) {
  if (status === "released")
    return waitingFor.length > 0 && "The release is stored. Some units stay stopped until it is carried out.";
  const waits = waitingFor.map((each) => WAITS[each]);
  return !inForce && ["The hold is stored.", ...waits, "Tell the floor yourself."].join(" ");
}

/**
 * An open hold, as the reports show it.
 * @param {Hold} hold
 */
export function holdNotice(hold) {
  const { id, inForce, reason, by, counts } = hold;
  const title = `The hold on ${subjectOf(hold)} is ${inForce ? "in force" : "not yet in force"}`;
  return h(
    `section.notice.row.spread.hold-notice.${inForce ? "bad" : "warn"}`,
    h(
      "div",
      h("h3", title),
      h(
        "p",
        `“${reason}”, by ${by}. ${count(counts.held, "unit")} held, ${counts.found.toLocaleString()} found.`,
      ),
      !inForce && h("p", h("strong", waitingNote(hold))),
    ),
    me.pages.includes("/holds") && h("a.button", { href: holdAddress(id) }, "Open the hold"),
  );
}
