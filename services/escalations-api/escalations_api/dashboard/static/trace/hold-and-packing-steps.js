// The timeline's moments for packing and for holds.

/** @import { Schema } from "../lib/api.js" */
import { holdAddress, RELEASED_AS } from "../holds/state.js";
import { h } from "../lib/dom.js";
import { t, tParts } from "../lib/i18n.js";
import { traceLink } from "./places.js";

/** @param {Schema<"escalations-api", "PackingStep">} step */
export const packingMoment = ({ kind, at, by, packageId, inside }) => ({
  at,
  kind: t("Packing"),
  title: [
    kind === "packed"
      ? tParts("Packed in {package}", { package: traceLink(packageId) })
      : tParts("Taken out of {package}", { package: traceLink(packageId) }),
    by && [", ", t("by {by}", { by })],
  ],
  details: [inside && h("span", tParts("Inside {package}", { package: traceLink(inside) }))],
});

/** @param {Schema<"escalations-api", "HoldStep">} step */
export const holdMoment = ({ at, by, holdId, reason, decision, note }) => ({
  at,
  kind: t("Quality"),
  title: t("{what} by {by}", { what: decision ? RELEASED_AS[decision] : t("Put on hold"), by }),
  tone: decision ? "" : "bad",
  details: [`“${decision ? note : reason}”`],
  link: holdAddress(holdId),
});
