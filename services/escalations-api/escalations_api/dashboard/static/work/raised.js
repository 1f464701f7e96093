// Chooses the answers for the rows of Floorline's own that need more than their form's fields.

/** @import { Row } from "../lib/row-kinds.js" */
/** @import { Card } from "./units.js" */
import { h } from "../lib/dom.js";
import { t } from "../lib/i18n.js";
import { isAcknowledgedAlarm, isRaised } from "../lib/row-kinds.js";
import { DIGESTS, digest } from "./digests.js";
import { stop } from "./stop.js";
import { stopReason } from "./stop-reason.js";
import { unbookedScrap } from "./unbooked-scrap.js";
import { unknownLots } from "./unknown-lots.js";

/**
 * Undefined for any other row.
 * @param {Row} row
 * @param {Card} card
 */
export function answersForRaised(row, card) {
  if (isRaised(row, "handoff-error")) return stop(row, card);
  if (isRaised(row, "stop-reason")) return stopReason(row, card);
  if (isRaised(row, "unknown-lots")) return unknownLots(row, card);
  if (isRaised(row, "scrap-not-booked")) return unbookedScrap(row, card);
  if (isRaised(row, ...DIGESTS)) return digest(row, card);
  if (isAcknowledgedAlarm(row) && row.type !== "line-alarm")
    return row.nextStepAt
      ? { buttons: h("p.muted", t("This stays here until the machine is back.")) }
      : undefined;
  if (isAcknowledgedAlarm(row))
    return { buttons: h("p.muted", t("This stays here until the machine clears the alarm.")) };
}

/**
 * The facets that such a row's card is built from. The card is rebuilt when they change.
 * @param {Row} row
 */
export function facetsShown(row) {
  if (isAcknowledgedAlarm(row)) return [Boolean(row.nextStepAt)];
  const { units, quantities, quantityUnknown, reason } = row.metadata;
  return isRaised(row, "handoff-error", "unknown-lots") && [units, quantities, quantityUnknown, reason];
}
