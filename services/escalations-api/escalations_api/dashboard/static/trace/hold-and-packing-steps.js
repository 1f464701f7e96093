// The timeline's moments for packing and for holds.

/** @import { Schema } from "../lib/api.js" */
import { holdAddress, RELEASED_AS } from "../holds/state.js";
import { h } from "../lib/dom.js";
import { traceLink } from "./places.js";

/** @param {Schema<"escalations-api", "PackingStep">} step */
export const packingMoment = ({ kind, at, by, packageId, inside }) => ({
  at,
  kind: "Packing",
  title: [kind === "packed" ? "Packed in " : "Taken out of ", traceLink(packageId), by && `, by ${by}`],
  details: [inside && h("span", "Inside ", traceLink(inside))],
});

/** @param {Schema<"escalations-api", "HoldStep">} step */
export const holdMoment = ({ at, by, holdId, reason, decision, note }) => ({
  at,
  kind: "Quality",
  title: `${decision ? RELEASED_AS[decision] : "Put on hold"} by ${by}`,
  tone: decision ? "" : "bad",
  details: [`“${decision ? note : reason}”`],
  link: holdAddress(holdId),
});
