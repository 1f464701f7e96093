// Why a booking is still queued.

/** @import { Schema } from "../lib/api.js" */
import { t, translated } from "../lib/i18n.js";
import { me } from "../lib/me.js";

/**
 * Nothing for one that is only waiting for its turn.
 * @param {{ result: string }} entry
 * @param {Schema<"outbox-sender", "SenderStatus"> | undefined} sender
 */
export function delayOf({ result }, sender) {
  const values = { erp: me.erpName };
  const cause = sender?.outage?.credentials
    ? t("Not booked yet: {erp} rejects Floorline's login. Tell an admin.", values)
    : sender?.outage
      ? t("Not booked yet: {erp} is not answering.", values)
      : sender?.paused && t("Not booked yet: sending to {erp} is paused.", values);
  if (cause) return `${cause} ${t("It will be sent by itself, so do not book it again.")}`;
  return result === "Queued." ? null : translated(result);
}
