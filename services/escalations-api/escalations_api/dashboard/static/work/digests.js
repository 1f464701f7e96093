// The answers on a row that gathers many writes or moves. They are dealt with in the Write Outbox.

/** @import { Row } from "../lib/row-kinds.js" */
/** @import { Card } from "./units.js" */
import { action } from "../lib/buttons.js";
import { h } from "../lib/dom.js";
import { t } from "../lib/i18n.js";

export const DIGESTS = ["writes-awaiting-approval", "writes-unsent", "moves-unsent", "after-hook-failed"];

/**
 * @param {Row} row
 * @param {Card} card
 */
export function digest({ type, metadata }, { resolve, onProblem }) {
  const query = new URLSearchParams({
    tab: type === "moves-unsent" ? "moves" : "writes",
    state: String(metadata.state),
  });
  const link =
    type === "after-hook-failed"
      ? h("a.button.primary", { href: "/executions?outcome=failed" }, t("Open the executions"))
      : h("a.button.primary", { href: `/outbox?${query}` }, t("Open the Write Outbox"));
  const dismiss = action(t("Dealt with"), () => resolve({}), "", { onProblem });
  return { buttons: [link, type !== "writes-awaiting-approval" && dismiss] };
}
