// The line on a card that says whom its ladder has called, and who is next.

/** @import { Row } from "../lib/row-kinds.js" */
import { h } from "../lib/dom.js";
import { t, tParts } from "../lib/i18n.js";
import { since } from "../lib/time.js";

/** @param {Row} row */
export function ladderProgress({ role, ladder, escalatedTo = [], nextStepAt }) {
  const next = ladder?.find(({ reachedAt }) => !reachedAt);
  const values = { role: next?.role, time: next && since(nextStepAt) };
  const isReminder = next && [role, ...escalatedTo].includes(next.role);
  return [
    escalatedTo.length > 0 && h("strong", t("Also called: {roles}", { roles: escalatedTo.join(", ") })),
    next &&
      h(
        "span",
        isReminder ? tParts("Reminds {role} in {time}", values) : tParts("Goes to {role} in {time}", values),
      ),
  ];
}
