// Asks quality how to release a hold, or some of its units.

/** @import { Hold } from "./state.js" */
import { rows } from "../lib/api.js";
import { ask } from "../lib/dialogs.js";
import { h } from "../lib/dom.js";
import { field } from "../lib/forms.js";
import { me } from "../lib/me.js";
import { count } from "../lib/parts.js";
import { someOf } from "./placing.js";

const DECISIONS = [
  ["use", "Use"],
  ["rework", "Rework"],
  ["scrap", "Scrap"],
];

/**
 * Gives the hold as the release left it, or undefined if the dialog was closed.
 * @param {Hold} hold
 * @param {string[]} [units] By default, the whole hold.
 * @returns {Promise<Hold | undefined>}
 */
export function askToRelease({ id, lot, counts }, units) {
  const howMany = count(units?.length ?? counts.held, "unit");
  const whole = `${howMany} still held${lot ? `, and the lot ${lot} itself` : ""}`;
  const content = [
    h("p", h("strong", units ? someOf(units) : whole)),
    units && h("p", "What was made from them stays on hold."),
    field("decision", "What is to happen to them?", {
      type: "choice",
      options: DECISIONS,
      required: true,
      hint: `Scrap is booked in ${me.erpName}. A unit that another hold covers stays held until that one goes too.`,
    }),
    field("note", "Why?", { required: true, hint: "It is kept, with your name." }),
  ];
  // The count makes the API refuse a release of everything if the hold has grown since it was shown.
  const scope = units ? { units } : { count: counts.units };
  /** @param {{ decision: "use" | "rework" | "scrap", note: string }} typed */
  const submit = ({ decision, note }) =>
    rows.post(`/api/holds/${encodeURIComponent(id)}/release`, { decision, note, ...scope });
  return ask(units ? `Release ${howMany}` : "Release the whole hold", content, "Release", submit);
}
