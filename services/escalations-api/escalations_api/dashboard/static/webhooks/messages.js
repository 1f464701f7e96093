// A webhook's queue, and the communication log.

import { path, webhooks } from "../lib/api.js";
import { action, button } from "../lib/buttons.js";
import { confirm, dialog } from "../lib/dialogs.js";
import { h } from "../lib/dom.js";
import { field, filters, values } from "../lib/forms.js";
import { view } from "../lib/loading.js";
import { holds } from "../lib/me.js";
import { badge, code, count, empty, facts, toast } from "../lib/parts.js";
import { pagedTable, table } from "../lib/tables.js";
import { when } from "../lib/time.js";
import { opener, section, twoLines } from "../office/parts.js";

export const REFRESH_MS = 3000;
export const OUTCOMES = {
  delivered: ["Delivered", "done"],
  given_up: ["Given up", "bad"],
  skipped: ["Skipped", "warn"],
  purged: ["Purged", "warn"],
};

const answerOf = (attempt) => attempt && (attempt.error ?? `HTTP ${attempt.status}`);
const lastAnswer = ({ attempts, attemptCount }) =>
  attemptCount > 0 &&
  twoLines(h(".clamp.small", answerOf(attempts.at(-1))), attemptCount > 1 && count(attemptCount, "attempt"));

const ATTEMPT_COLUMNS = [
  ["Attempt", ({ number }) => number],
  ["At", ({ at }) => when(at)],
  ["Answer", (attempt) => [answerOf(attempt), attempt.excerpt && code(attempt.excerpt)]],
  ["Took", ({ durationMs }) => h("span.nowrap", `${durationMs} ms`), "number"],
];

export function openMessage(message) {
  const { outcome, sequence, eventId, attemptCount, attempts } = message;
  const tried =
    attemptCount > attempts.length
      ? pagedTable(ATTEMPT_COLUMNS, (paging) => webhooks.get(path`/api/log/${message.id}/attempts`, paging))
      : table(
          ATTEMPT_COLUMNS,
          attempts.toReversed(),
          empty("No attempt was made", "Each attempt appears here, with the receiver's answer."),
        );
  const about = facts({
    Webhook: message.webhookName,
    Outcome: outcome
      ? [badge(...OUTCOMES[outcome]), message.endedBy && ` by ${message.endedBy}`]
      : badge("Queued"),
    Accepted: when(message.createdAt),
    Replayed: when(message.replayedAt),
    "Ordered with": message.orderKey,
    "webhook-id": h("code", eventId),
    "webhook-sequence": sequence,
  });
  const event =
    holds("integrator") &&
    section(
      "The event's data",
      view(
        () => webhooks.get(path`/api/events/${eventId}`),
        ({ data }) => code(data),
      ),
    );
  dialog(message.eventType, [about, section("Attempts", tried), event], { wide: true });
}

const eventOf = (message) =>
  twoLines(
    opener(message.eventType, () => openMessage(message)),
    message.sequence == null ? "A test" : `No. ${message.sequence}`,
  );

export function queueOf(id, changed) {
  const route = path`/api/webhooks/${id}`;
  const refresh = () => Promise.all([list.refresh(), changed()]);
  const skip = (message) =>
    confirm(
      `Skip no. ${message.sequence}?`,
      "It moves to the log without being delivered. You can replay it from there.",
      "Skip",
      () => webhooks.post(`${route}/skip`, { messageId: message.id }).then(refresh),
    );
  const purge = () =>
    confirm(
      "Purge the queue?",
      "Every queued message moves to the log without being delivered. You can replay them from there.",
      "Purge",
      async () => {
        toast(`${count((await webhooks.post(`${route}/purge`)).count, "message")} purged.`);
        refresh();
      },
    );
  const columns = [
    ["Accepted", ({ createdAt }) => when(createdAt)],
    ["Event", eventOf],
    ["Last answer", lastAnswer],
    ["Next attempt", ({ nextAttemptAt }) => when(nextAttemptAt)],
    ["Actions", (message) => button("Skip", () => skip(message)), "actions"],
  ];
  const nothing = empty(
    "Nothing is waiting",
    "Messages wait here while the receiver is slow, failing or paused. The log shows what has been sent.",
  );
  const list = pagedTable(columns, (paging) => webhooks.get(`${route}/queue`, paging), nothing, {
    everyMs: REFRESH_MS,
  });
  const retry = action("Retry now", () => webhooks.post(`${route}/retry`).then(refresh), "small");
  return [h(".row", retry, button("Purge", purge, "small.danger")), list];
}

/** Of one webhook, or of all. */
export function logOf(webhookId, ...buttons) {
  const outcomes = [[null, "Any"], ...Object.entries(OUTCOMES).map(([name, [label]]) => [name, label])];
  const bar = filters(
    [
      field("outcome", "Outcome", { type: "select", options: outcomes }),
      field("eventType", "Event type"),
      field("correlationId", "Correlation id"),
      buttons,
    ],
    () => list.reset(),
  );
  async function replay({ id }) {
    await webhooks.post(path`/api/log/${id}/replay`);
    toast("It is queued again, ahead of any later messages.");
    list.refresh();
  }
  const receiver = ({ webhookId, webhookName }) =>
    webhookName ? h("a", { href: path`/webhooks?id=${webhookId}` }, webhookName) : h("span.muted", "Deleted");
  const columns = [
    ["Ended", ({ endedAt }) => when(endedAt)],
    !webhookId && ["Webhook", receiver],
    ["Event", eventOf],
    [
      "Outcome",
      ({ outcome, replayedAt }) =>
        h(
          ".row",
          badge(OUTCOMES[outcome][0], replayedAt ? "" : OUTCOMES[outcome][1]),
          replayedAt && badge("Replayed"),
        ),
    ],
    ["Last answer", lastAnswer],
    holds("integrator") && [
      "Actions",
      (entry) => entry.sequence != null && entry.webhookName && action("Replay", () => replay(entry)),
      "actions",
    ],
  ];
  const nothing = empty(
    "Nothing to show",
    "Each message appears here once it is delivered or given up. If you expected some, clear the filters.",
  );
  const list = pagedTable(
    columns.filter(Boolean),
    (paging) => webhooks.get("/api/log", { webhookId, ...values(bar), ...paging }),
    nothing,
    { everyMs: REFRESH_MS },
  );
  return [bar, list];
}
