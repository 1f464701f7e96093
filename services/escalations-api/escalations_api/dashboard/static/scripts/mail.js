import { hooks, path } from "../lib/api.js";
import { action } from "../lib/buttons.js";
import { dialog } from "../lib/dialogs.js";
import { h } from "../lib/dom.js";
import { field, filters, values } from "../lib/forms.js";
import { badge, code, empty, facts } from "../lib/parts.js";
import { pagedTable } from "../lib/tables.js";
import { when } from "../lib/time.js";
import { deleteButton, opener, section, twoLines } from "../office/parts.js";

const REFRESH_MS = 3000;
const STATES = { queued: ["Queued"], sent: ["Sent", "done"], failed: ["Failed", "bad"] };

function open(email) {
  const about = facts({
    To: email.to.join(", "),
    "Still to get it": email.undelivered.join(", "),
    Result: email.result,
    Attempts: email.attempts,
    "Next attempt": email.state === "queued" && when(email.nextAttemptAt),
    Template: email.template,
    From: email.executionId && h("a", { href: path`/executions?id=${email.executionId}` }, "The execution that sent it"),
  });
  dialog(
    email.subject,
    [
      about,
      email.text && section("Text", code(email.text)),
      email.html && section("HTML source", code(email.html)),
    ],
    { wide: true },
  );
}

export function mailList() {
  const options = [[null, "Any"], ...Object.entries(STATES).map(([state, [label]]) => [state, label])];
  const bar = filters(field("state", "State", { type: "select", options }), () => list.reset());
  const unsent = ({ id }) => [
    action("Retry", () => hooks.post(path`/api/emails/${id}/retry`).then(list.refresh)),
    deleteButton("this email", "Those who have not had it will not get it.", () =>
      hooks.delete(path`/api/emails/${id}`).then(list.refresh),
    ),
  ];
  const columns = [
    ["Written", ({ createdAt }) => when(createdAt)],
    [
      "Email",
      (email) =>
        twoLines(
          opener(email.subject, () => open(email)),
          email.to.join(", "),
        ),
      "subject",
    ],
    ["State", ({ state }) => badge(...STATES[state])],
    ["Result", ({ result }) => h(".clamp.small", result)],
    ["Actions", (email) => email.state !== "sent" && unsent(email), "actions"],
  ];
  const nothing = empty(
    "No mail to show",
    "Add an email template, and send it from a script with email.sendWithTemplate.",
  );
  const list = pagedTable(
    columns,
    (paging) => hooks.get("/api/emails", { ...values(bar), ...paging }),
    nothing,
    { everyMs: REFRESH_MS },
  );
  return [bar, list];
}
