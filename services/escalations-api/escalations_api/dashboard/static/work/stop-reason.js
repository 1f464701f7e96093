// Why a machine stopped: one button for each of its line's reasons.

/** @import { Row } from "../lib/row-kinds.js" */
/** @import { Card } from "./units.js" */
import { action } from "../lib/buttons.js";
import { h } from "../lib/dom.js";
import { t } from "../lib/i18n.js";
import { stamp } from "../lib/time.js";

/**
 * @param {Row} row
 * @param {Card} card
 */
export function stopReason({ formSchema, metadata }, { resolve, onProblem }) {
  /** @type {string[]} */
  const reasons = Object(formSchema).properties.reason.enum;
  return {
    summary: h("p.muted", t("It stopped at {stamp}.", { stamp: stamp(metadata.stoppedSince) })),
    buttons: reasons.map((reason) => action(reason, () => resolve({ reason }), "reason", { onProblem })),
  };
}
