// The machines that stand in a fault now.

/** @import { Schema } from "../lib/api.js" */
import { causeOf } from "../lib/codes.js";
import { notice } from "../lib/parts.js";
import { since } from "../lib/time.js";

/** @param {Schema<"escalations-api", "StandingFault">[]} faulted */
export const standingFaults = (faulted) =>
  faulted.map((fault) =>
    notice(
      [
        `${fault.machine} on ${fault.lineId} has been stopped for `,
        since(fault.since),
        `: ${fault.reason ?? causeOf(fault.cause)}`,
      ],
      "bad",
    ),
  );
