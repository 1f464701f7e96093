// The line on a card that says whom its ladder has called, and who is next.

/** @import { Row } from "../lib/row-kinds.js" */
import { h } from "../lib/dom.js";
import { t, tParts } from "../lib/i18n.js";
import { since } from "../lib/time.js";

/** @param {Row} row */
export function ladderProgress({ ladder, escalatedTo = [], nextStepAt }) {
  const next = ladder?.find(({ reachedAt }) => !reachedAt);
  return [
    escalatedTo.length > 0 && h("strong", t("Also called: {roles}", { roles: escalatedTo.join(", ") })),
    next && h("span", tParts("Goes to {role} in {time}", { role: next.role, time: since(nextStepAt) })),
  ];
}
