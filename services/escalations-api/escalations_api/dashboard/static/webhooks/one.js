// One webhook: how it is doing, and what can be done about it.

import { path, Problem, webhooks } from "../lib/api.js";
import { action, button } from "../lib/buttons.js";
import { ask } from "../lib/dialogs.js";
import { h } from "../lib/dom.js";
import { field } from "../lib/forms.js";
import { view } from "../lib/loading.js";
import { badge, count, facts, notice, tabs, toast } from "../lib/parts.js";
import { when } from "../lib/time.js";
import { deleteButton, refreshInPlace, showOnce } from "../office/parts.js";
import { versioned, without } from "../office/versions.js";
import { logOf, openMessage, OUTCOMES, queueOf, REFRESH_MS } from "./messages.js";
import { ruleText } from "./rules.js";

const STATUSES = { active: ["Active"], failing: ["Failing", "bad"], paused: ["Paused", "warn"] };

export const statusBadge = ({ status, givenUp }) =>
  h(".row", badge(...STATUSES[status]), givenUp > 0 && badge(`${givenUp.toLocaleString()} given up`, "bad"));

const editable = without("status", "pausedAt", "pausedBy", "backlog", "givenUp", "failingSince", "lastError");

export const versionedWebhook = (webhook) => versioned(webhooks, path`/api/webhooks/${webhook.id}`, webhook, { editable });

export const showSecret = ({ name, secret }) =>
  showOnce(
    `Signing secret of ${name}`,
    "The receiver checks each call's Standard Webhooks signature with it.",
    { Secret: secret },
  );

async function sendTest(route, { events }) {
  const options = [[null, "webhook.test"], ...events.map((type) => [type, `A sample of ${type}`])];
  const hint =
    "It goes out now, past the rules and the queue. A receiver may take a sample under a real type for something that happened.";
  const entry = await ask(
    "Send a test",
    field("type", "Send", { type: "select", options, hint }),
    "Send",
    (body) => webhooks.post(`${route}/test`, body),
  );
  if (entry) openMessage(entry);
}

async function rotate(webhook, refresh) {
  const options = [
    ["24h", "For 24 hours"],
    ["7d", "For 7 days"],
    [null, "Not at all: it has leaked"],
  ];
  const overlap = field("overlap", "The old secret also signs", {
    type: "select",
    options,
    hint: "That gives the receiver time to change over.",
  });
  const rotated = await ask("Rotate the secret", overlap, "Rotate", (body) =>
    versionedWebhook(webhook).post("rotate-secret", "Rotate", { overlap: null, ...body }),
  );
  if (!rotated) return;
  showSecret(rotated);
  refresh();
}

function replayFailures(route) {
  const since = field("since", "Only since", { hint: "Leave it empty to replay all. It is in your own time zone." });
  since.control.type = "datetime-local";
  const options = ["given_up", "skipped", "purged"].map((name) => [name, OUTCOMES[name][0]]);
  const which = field("outcomes", "Those that were", {
    type: "choices",
    options,
    value: ["given_up"],
    hint: "They go in their first order, ahead of what is waiting. What has been replayed already is left out.",
  });
  return ask("Replay failures", [since, which], "Replay", async (body) => {
    if (since.control.validity.badInput) throw Problem.at("since", "Give the date and the time, or neither.");
    const replayed = await webhooks.post(`${route}/replay`, { ...body, since: body.since && new Date(body.since) });
    const older = body.since ? " Older ones were left out." : "";
    toast(`${replayed.count ? `${count(replayed.count, "message")} queued again.` : "Nothing was left to replay."}${older}`);
  });
}

export function oneWebhook(id) {
  const route = path`/api/webhooks/${id}`;

  function draw(webhook) {
    const { name, status, payload } = webhook;
    const [verb, label] = status === "paused" ? ["resume", "Resume"] : ["pause", "Pause"];
    const secured = [
      ...webhook.headerNames.map((header) => `header ${header}`),
      webhook.oauth && "OAuth2",
      webhook.tls?.ca && "private CA",
      webhook.tls?.certificate && "client certificate",
    ];
    return h(
      "section.card.stack",
      h(
        ".row.spread",
        h(".row", h("h2", name), statusBadge(webhook)),
        h(
          ".row",
          h("a.button.small", { href: path`/webhooks?edit=${id}` }, "Edit"),
          button("Send a test", () => sendTest(route, webhook), "small"),
          action(
            label,
            () => versionedWebhook(webhook).post(verb, label).then(() => refreshInPlace(summary)),
            "small",
            { "aria-label": label },
          ),
          button("Rotate secret", () => rotate(webhook, summary.refresh), "small"),
          deleteButton(name, "What is still queued is never delivered. The log is kept.", () =>
            versionedWebhook(webhook).delete().then(() => location.assign("/webhooks")),
          ),
        ),
      ),
      facts({
        URL: h("code", webhook.url),
        Events: webhook.events.join(", "),
        "Only when": webhook.rules.map(ruleText).join(" and "),
        Payload: payload ? `Your own ${payload.formatter.toUpperCase()}` : "The whole event, as JSON",
        Order: webhook.orderBy && `Kept for each ${webhook.orderBy}`,
        "Sent with": secured.filter(Boolean).join(", "),
        Queued: webhook.backlog.toLocaleString(),
      }),
      status === "paused" &&
        notice(
          [
            `Paused by ${webhook.pausedBy} since `,
            when(webhook.pausedAt),
            ". Events keep queueing until it is resumed.",
          ],
          "warn",
        ),
      webhook.lastError &&
        notice(
          [webhook.failingSince && ["Failing since ", when(webhook.failingSince), ": "], webhook.lastError],
          "bad",
        ),
      webhook.givenUp > 0 &&
        notice(
          `The receiver lacks ${count(webhook.givenUp, "given-up message")}. Fix the cause, then press Replay failures in the log.`,
          "warn",
        ),
    );
  }

  const summary = view(() => webhooks.get(route), draw, { everyMs: REFRESH_MS });
  const views = {
    "Communication log": () =>
      logOf(
        id,
        button("Replay failures", () => replayFailures(route)),
      ),
    Queue: () => queueOf(id, summary.refresh),
  };
  return [summary, tabs(views, "tab")];
}
