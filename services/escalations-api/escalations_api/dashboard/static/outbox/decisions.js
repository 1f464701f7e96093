// What a person can decide about writes and moves.

import { outbox, path } from "../lib/api.js";
import { button } from "../lib/buttons.js";
import { ask, dialog } from "../lib/dialogs.js";
import { h } from "../lib/dom.js";
import { describe } from "../lib/entries.js";
import { field } from "../lib/forms.js";
import { toJson } from "../lib/json.js";
import { me } from "../lib/me.js";
import { count, facts, toast, words } from "../lib/parts.js";
import { readable } from "../lib/problems.js";
import { when } from "../lib/time.js";
import { more } from "../office/parts.js";

export const RULES = {
  active: "The workcenter must be active",
  operator: "An operator must be clocked in",
  quantity: "The quantity limit",
};

const REQUESTS = {
  status: ["description"],
  scrap: ["quantity", "reason", "container", "description"],
  production: ["quantity", "containerStatus", "description"],
  container_move: ["location"],
  container_status: ["status", "description"],
};

const TYPES = { quantity: "number", description: "textarea" };

export const nounOf = ({ id }) => (id.startsWith("move_") ? "move" : "write");
export const pathOf = (entry) => path`/api/${nounOf(entry)}s/${entry.id}`;

export const canRetry = ({ state }) => me.isAdmin && ["refused", "not_sent", "failed"].includes(state);

/** After a restore, anything unfinished may have reached Plex since the backup was taken. */
export const canSettle = ({ state, afterRestore }) =>
  me.isAdmin &&
  (state === "unconfirmed" || (afterRestore && !["sent", "stopped", "declined", "superseded", "sending"].includes(state)));

const note = () => field("note", "Note", { hint: "Optional. It is kept in the history." });

const summary = (entry) =>
  facts({
    What: describe(entry),
    Workcenter: entry.workcenter,
    Submitted: [when(entry.createdAt), entry.submittedBy && ` by ${entry.submittedBy}`],
    Attempt: entry.attempt > 1 && entry.attempt,
    Result: readable(entry.result),
  });

function waiver(entries) {
  const options = Object.entries(RULES).filter(([rule]) =>
    entries.some(({ brokenRule, waived }) => brokenRule === rule || waived?.includes(rule)),
  );
  const value = Object.keys(RULES).filter((rule) => entries.every(({ waived }) => waived?.includes(rule)));
  const hint = "For this attempt only. The history records that you waived it.";
  return options.length > 0 && field("waive", "Waive a plant rule", { type: "choices", options, value, hint });
}

const BOOKED = [
  [true, `It is in ${me.erpName}`],
  [false, `It is not in ${me.erpName}`],
];

const finding = (entries) =>
  field("booked", `What did you find in ${me.erpName}?`, {
    type: "choice",
    required: true,
    options: entries.some(({ state }) => state === "unconfirmed") ? BOOKED : BOOKED.slice(0, 1),
    hint: `Look before you answer. What is not in ${me.erpName} can be retried, so a wrong answer could book it twice.`,
  });

const seen = ({ attempt, request }) => ({ attempt, seenRequest: request });

const decide = (entry, verb, fields, { kind, body = (given) => given } = {}) =>
  ask(
    `${words(verb)} this ${nounOf(entry)}`,
    [summary(entry), fields, note()],
    words(verb),
    (given) => outbox.post(`${pathOf(entry)}/${verb}`, { ...body(given), ...seen(entry) }),
    { kind },
  );

function retry(entry) {
  const names = REQUESTS[entry.kind] ?? [];
  const fields = names.map((name) =>
    field(`request.${name}`, words(name), { type: TYPES[name], value: (entry.baseRequest ?? entry.request)[name] }),
  );
  const asShown = () => toJson(fields.map(({ control }) => control.value));
  const atFirst = asShown();
  const correction =
    names.length > 0 &&
    more("Correct it first", [
      h(".fields", fields),
      h(
        "p.hint",
        entry.baseRequest
          ? "These are the values before any hook changed them. The hooks run again."
          : "A hook has changed these values. If you correct any, give them all as they were before that.",
      ),
      entry.approvedBy && h("p.hint", "A corrected write needs approval again."),
    ]);
  const body = ({ request = {}, ...rest }) => (asShown() === atFirst ? rest : { ...rest, request });
  return decide(entry, "retry", [waiver([entry]), correction], { body });
}

/** The buttons for what I may decide about it now. `done` is called after each decision. */
export function decisionsOn(entry, done) {
  const offer = (label, open, kind) => button(label, async () => (await open()) && done(), kind);
  const approves = entry.approvable;
  return [
    approves && offer("Approve", () => decide(entry, "approve")),
    approves &&
      offer(
        "Decline",
        () => decide(entry, "decline", h("p", "Declining is final."), { kind: "danger.primary" }),
        "danger",
      ),
    canRetry(entry) && offer("Retry", () => retry(entry)),
    canSettle(entry) && offer("Settle", () => decide(entry, "settle", finding([entry]))),
  ];
}

const MOST_AT_ONCE = 1000;

/** Retries or settles several, oldest first, and says which were left as they are. */
export async function decideMany(verb, entries) {
  const noun = nounOf(entries[0]);
  const ids = entries.map(({ id }) => id).toReversed();
  const attemptOf = new Map(entries.map(({ id, attempt }) => [id, attempt]));
  async function send(body) {
    const answers = [];
    for (let start = 0; start < ids.length; start += MOST_AT_ONCE) {
      const some = ids.slice(start, start + MOST_AT_ONCE);
      const attempts = Object.fromEntries(some.map((id) => [id, attemptOf.get(id)]));
      answers.push(await outbox.post(`/api/${noun}s/${verb}`, { ...body, ids: some, attempts }));
    }
    return answers.flatMap(({ skipped }) => skipped);
  }
  const fields =
    verb === "retry"
      ? [h("p", "They join their queues again, and their hooks run again."), waiver(entries)]
      : finding(entries);
  const skipped = await ask(`${words(verb)} ${count(ids.length, noun)}`, [fields, note()], words(verb), send);
  if (!skipped) return false;
  toast(`${count(ids.length - skipped.length, noun)} ${verb === "retry" ? "queued again" : "settled"}.`);
  const why = ({ id, detail }) =>
    h("li", h("strong", describe(entries.find((entry) => entry.id === id))), ": ", detail);
  if (skipped.length) dialog(`${count(skipped.length, noun)} left unchanged`, h("ul", skipped.map(why)));
  return true;
}
