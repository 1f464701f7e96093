// Writes and moves, in plain words.

import { scrapReasonOf } from "./codes.js";
import { t } from "./i18n.js";
import { badge } from "./parts.js";

/** Each state's name for people, and its tone. */
export const STATES = {
  awaiting_approval: [t("Awaiting approval"), "warn"],
  queued: [t("Queued")],
  sending: [t("Sending")],
  sent: [t("Sent"), "done"],
  stopped: [t("Stopped by a hook"), "bad"],
  declined: [t("Declined"), "bad"],
  superseded: [t("Superseded")],
  refused: [t("Refused"), "bad"],
  not_sent: [t("Not sent"), "bad"],
  failed: [t("Failed"), "bad"],
  unconfirmed: [t("Unconfirmed"), "warn"],
};

export const stateBadge = (state) => badge(...STATES[state]);

const DESCRIBE = {
  status: ({ statusName, statusKey }) => (statusKey == null ? t("Status change") : t("Status: {status}", { status: statusName ?? statusKey })),
  scrap: ({ request }) => t("Scrap {quantity} from {container} ({reason})", { quantity: request.quantity, container: request.container, reason: scrapReasonOf(String(request.reason)) }),
  production: ({ request }) => t("Production of {quantity}", { quantity: request.quantity }),
  container_move: ({ container, masterUnit, request }) =>
    t("Move {container} to {location}", { container: container ?? masterUnit, location: request.location }),
  container_status: ({ container, request }) => t("Set {container} to {status}", { container, status: request.status }),
  master_unit_build: ({ containers }) => t("Master unit of {containers}", { containers: containers.join(", ") }),
};

/** What an admin calls a write's status. Keys are compared as text, since a big one is no exact number. */
export const statusNameOf = ({ workcenter, statusKey }, workcenters) =>
  workcenters
    .find(({ id }) => id === workcenter)
    ?.statuses.find(({ key }) => String(key) === String(statusKey))?.name;

export const describe = (entry) => DESCRIBE[entry.kind](entry);
