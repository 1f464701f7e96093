// Asks quality how to release a hold, or some of its units.

/** @import { Hold } from "./state.js" */
import { rows } from "../lib/api.js";
import { ask } from "../lib/dialogs.js";
import { h } from "../lib/dom.js";
import { field } from "../lib/forms.js";
import { t } from "../lib/i18n.js";
import { me } from "../lib/me.js";
import { someOf, unitCount } from "../lib/parts.js";

const DECISIONS = [
  ["use", t("Use")],
  ["rework", t("Rework")],
  ["scrap", t("Scrap")],
];

/**
 * Gives the hold as the release left it, or undefined if the dialog was closed.
 * @param {Hold} hold
 * @param {string[]} [units] By default, the whole hold.
 * @returns {Promise<Hold | undefined>}
 */
export function askToRelease({ id, lot, counts }, units) {
  const howMany = unitCount(units?.length ?? counts.held);
  const whole = lot
    ? t("{units} still held, and the lot {lot} itself", { units: howMany, lot })
    : t("{units} still held", { units: howMany });
  const content = [
    h("p", h("strong", units ? someOf(units) : whole)),
    units && h("p", t("What was made from them stays on hold.")),
    field("decision", t("What is to happen to them?"), {
      type: "choice",
      options: DECISIONS,
      required: true,
      hint: t(
        "Scrap is booked in {erp}. A unit that another hold covers stays held until that one goes too.",
        { erp: me.erpName },
      ),
    }),
    field("note", t("Why?"), { required: true, hint: t("It is kept, with your name.") }),
  ];
  // The count makes the API refuse a release of everything if the hold has grown since it was shown.
  const scope = units ? { units } : { count: counts.units };
  /** @param {{ decision: "use" | "rework" | "scrap", note: string }} typed */
  const submit = ({ decision, note }) =>
    rows.post(`/api/holds/${encodeURIComponent(id)}/release`, { decision, note, ...scope });
  return ask(
    units ? t("Release {units}", { units: howMany }) : t("Release the whole hold"),
    content,
    t("Release"),
    submit,
  );
}
