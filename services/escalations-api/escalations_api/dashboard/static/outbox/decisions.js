// What a person can decide about writes and moves.

import { outbox, path } from "../lib/api.js";
import { button } from "../lib/buttons.js";
import { ask, dialog } from "../lib/dialogs.js";
import { h } from "../lib/dom.js";
import { describe } from "../lib/entries.js";
import { field } from "../lib/forms.js";
import { toJson } from "../lib/json.js";
import { may, me } from "../lib/me.js";
import { count, facts, toast, words } from "../lib/parts.js";
import { when } from "../lib/time.js";
import { more } from "../office/parts.js";
import { explainRefusal } from "./refusal.js";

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

// A write has a site and no line, so a grant for one line covers its whole site.
const mayApprove = ({ siteId }) => me.grants.some(({ lineId }) => may("approver", { siteId, lineId }));

export const canRetry = ({ state }) => me.isAdmin && ["refused", "not_sent", "failed"].includes(state);

/** After a restore, anything unfinished may have reached Plex since the backup was taken. */
export const canSettle = ({ state, afterRestore }) =>
  me.isAdmin &&
  (state === "unconfirmed" || (afterRestore && !["sent", "stopped", "declined", "sending"].includes(state)));

const note = () => field("note", "Note", { hint: "Optional. It is kept in the history." });

const summary = (entry) =>
  facts({
    What: describe(entry),
    Workcenter: entry.workcenter,
    Submitted: [when(entry.createdAt), entry.submittedBy && ` by ${entry.submittedBy}`],
    Result: entry.result,
  });

function waiver(entries) {
  const options = Object.entries(RULES).filter(([rule]) =>
    entries.some(({ brokenRule }) => brokenRule === rule),
  );
  const hint = "For this attempt only. The history records that you waived it.";
  return options.length > 0 && field("waive", "Waive a plant rule", { type: "choices", options, hint });
}

const BOOKED = [
  [true, "It is in Plex"],
  [false, "It is not in Plex"],
];

const finding = (entries) =>
  field("booked", "What did you find in Plex?", {
    type: "choice",
    required: true,
    options: entries.some(({ state }) => state === "unconfirmed") ? BOOKED : BOOKED.slice(0, 1),
    hint: "Look before you answer. What is not in Plex can be retried, so a wrong answer could book it twice.",
  });

const decide = (entry, verb, fields, { kind, body = (given) => given } = {}) =>
  ask(
    `${words(verb)} this ${nounOf(entry)}`,
    [summary(entry), fields, note()],
    words(verb),
    (given) => outbox.post(`${pathOf(entry)}/${verb}`, body(given)).catch((error) => explainRefusal(error, entry)),
    { kind },
  );

function retry(entry) {
  const names = REQUESTS[entry.kind] ?? [];
  const fields = names.map((name) =>
    field(`request.${name}`, words(name), { type: TYPES[name], value: entry.request[name] }),
  );
  const asShown = () => toJson(fields.map(({ control }) => control.value));
  const atFirst = asShown();
  const correction =
    names.length > 0 &&
    more("Correct it first", [
      h(".fields", fields),
      entry.approvedBy && h("p.hint", "A corrected write needs approval again."),
    ]);
  const body = ({ request = {}, ...rest }) => (asShown() === atFirst ? rest : { ...rest, request });
  return decide(entry, "retry", [waiver([entry]), correction], { body });
}

/** The buttons for what I may decide about it now. `done` is called after each decision. */
export function decisionsOn(entry, done) {
  const offer = (label, open, kind) => button(label, async () => (await open()) && done(), kind);
  const approves = entry.state === "awaiting_approval" && mayApprove(entry);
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
  async function send(body) {
    const answers = [];
    for (let start = 0; start < ids.length; start += MOST_AT_ONCE) {
      answers.push(
        await outbox.post(`/api/${noun}s/${verb}`, { ...body, ids: ids.slice(start, start + MOST_AT_ONCE) }),
      );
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
