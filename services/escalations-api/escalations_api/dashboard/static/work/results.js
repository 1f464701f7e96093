// The results of a person's own step: which units she rejects and why, and how many pieces she counted.

import { h } from "../lib/dom.js";
import { field } from "../lib/forms.js";
import { t } from "../lib/i18n.js";

/**
 * `of(unitId)` gives that unit's part of a trace entry.
 * @param {string[]} unitIds
 */
export function resultsEditor(unitIds) {
  const reasons = unitIds.map((unitId, index) => {
    const label = [t("Why is {unit} a reject?", { unit: unitId }), h("span.hint", ` ${t("(optional)")}`)];
    const reason = field(`trace[${index}].reason`, label, { maxlength: 200 });
    reason.hidden = true;
    return reason;
  });
  const quantities = unitIds.map((unitId, index) =>
    field(`trace[${index}].quantity`, t("Pieces in {unit}", { unit: unitId }), { type: "number" }),
  );
  const rejects = field("rejects", t("Rejects, if any"), {
    type: "choices",
    options: unitIds,
    onchange() {
      const rejected = new Set(rejects.read());
      for (const [index, unitId] of unitIds.entries()) reasons[index].hidden = !rejected.has(unitId);
    },
  });
  const counts = h("details", h("summary", t("I counted another quantity")), h(".fields", quantities));

  /** @param {string} unitId */
  function of(unitId) {
    const index = unitIds.indexOf(unitId);
    const isReject = !reasons[index].hidden;
    return {
      result: isReject ? "reject" : "ok",
      reason: isReject ? reasons[index].read() : undefined,
      quantity: quantities[index].read(),
    };
  }

  return { element: h(".stack", rejects, reasons, counts), of };
}
