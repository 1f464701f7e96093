// A hold's state in words. Only the API's `inForce` makes a page say that a hold is in force.

/** @import { Schema } from "../lib/api.js" */
import { rows } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { locale, t } from "../lib/i18n.js";
import { me } from "../lib/me.js";
import { badge, unitCount } from "../lib/parts.js";

/** @typedef {Schema<"escalations-api", "Hold">} Hold */

export const REFRESH_MS = 3000;

const WAITS = {
  "line-gateway": t("The lines have not confirmed it, so machines may still take its units."),
  "outbox-sender": t("The link to {erp} has not confirmed it, so its containers may still be moved there.", {
    erp: me.erpName,
  }),
  "production-log": t("The latest work is not in the log yet, so it may lack some units."),
};

export const RELEASED_AS = {
  use: t("Released for use"),
  rework: t("Released for rework"),
  scrap: t("Released as scrap"),
};

/** @param {string} id */
export const loadHold = (id) => rows.get(`/api/holds/${encodeURIComponent(id)}`);

/** @param {string} id */
export const holdAddress = (id) => `/holds?${new URLSearchParams({ id })}`;

/** @param {Hold} hold */
export const subjectOf = ({ lot, counts }) => (lot ? t("the lot {lot}", { lot }) : unitCount(counts.units));

/** @param {Hold} hold */
export function stateBadge({ status, inForce, waitingFor }) {
  if (status === "open") return inForce ? badge(t("In force"), "bad") : badge(t("Not yet in force"), "warn");
  return waitingFor.length ? badge(t("Being released"), "warn") : badge(t("Released"));
}

/**
 * What a hold, or its release, still waits for.
 * @param {Hold} hold
 */
export function waitingNote({ status, inForce, waitingFor }) {
  if (status === "released")
    return (
      waitingFor.length > 0 && t("The release is stored. Some units stay stopped until it is carried out.")
    );
  const waits = waitingFor.map((each) => WAITS[each]);
  return !inForce && [t("The hold is stored."), ...waits, t("Tell the floor yourself.")].join(" ");
}

/**
 * An open hold, as the reports show it.
 * @param {Hold} hold
 */
export function holdNotice(hold) {
  const { id, inForce, reason, by, counts } = hold;
  const subject = subjectOf(hold);
  const title = inForce
    ? t("The hold on {subject} is in force", { subject })
    : t("The hold on {subject} is not yet in force", { subject });
  return h(
    `section.notice.row.spread.hold-notice.${inForce ? "bad" : "warn"}`,
    h(
      "div",
      h("h3", title),
      h(
        "p",
        t("“{reason}”, by {by}. {units} held, {found} found.", {
          reason,
          by,
          units: unitCount(counts.held),
          found: counts.found.toLocaleString(locale),
        }),
      ),
      !inForce && h("p", h("strong", waitingNote(hold))),
    ),
    me.pages.includes("/holds") && h("a.button", { href: holdAddress(id) }, t("Open the hold")),
  );
}
