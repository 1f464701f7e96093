// Whether the person is offered somebody else's claim.

/** @import { Row } from "../lib/row-kinds.js" */
import { may, me } from "../lib/me.js";

/** @param {Row} row */
export function mayTakeOver({ claimedBy, metadata, escalatedTo }) {
  if (!claimedBy || claimedBy === me.name) return false;
  const role = me.supervisorRoles[`${metadata.siteId}/${metadata.lineId}`] ?? me.supervisorRoles[""];
  return [role, ...escalatedTo].some((each) => may(each, metadata));
}
