// Writes and moves, in plain words.

import { badge } from "./parts.js";

/** Each state's name for people, and its tone. */
export const STATES = {
  awaiting_approval: ["Awaiting approval", "warn"],
  queued: ["Queued"],
  sending: ["Sending"],
  sent: ["Sent", "done"],
  stopped: ["Stopped by a hook", "bad"],
  declined: ["Declined", "bad"],
  superseded: ["Superseded"],
  refused: ["Refused", "bad"],
  not_sent: ["Not sent", "bad"],
  failed: ["Failed", "bad"],
  unconfirmed: ["Unconfirmed", "warn"],
};

export const stateBadge = (state) => badge(...STATES[state]);

const DESCRIBE = {
  status: ({ statusName, statusKey }) => (statusKey == null ? "Status change" : `Status: ${statusName ?? statusKey}`),
  scrap: ({ request }) => `Scrap ${request.quantity} from ${request.container} (${request.reason})`,
  production: ({ request }) => `Production of ${request.quantity}`,
  container_move: ({ container, masterUnit, request }) =>
    `Move ${container ?? masterUnit} to ${request.location}`,
  container_status: ({ container, request }) => `Set ${container} to ${request.status}`,
  master_unit_build: ({ containers }) => `Master unit of ${containers.join(", ")}`,
};

/** What an admin calls a write's status. Keys are compared as text, since a big one is no exact number. */
export const statusNameOf = ({ workcenter, statusKey }, workcenters) =>
  workcenters
    .find(({ id }) => id === workcenter)
    ?.statuses.find(({ key }) => String(key) === String(statusKey))?.name;

export const describe = (entry) => DESCRIBE[entry.kind](entry);
