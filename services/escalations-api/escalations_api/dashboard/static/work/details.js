// All that is known of a row, and the rarer things that can be done to it.

import { path, rows } from "../lib/api.js";
import { button } from "../lib/buttons.js";
import { ask, dialog } from "../lib/dialogs.js";
import { h } from "../lib/dom.js";
import { field } from "../lib/forms.js";
import { toJson } from "../lib/json.js";
import { view } from "../lib/loading.js";
import { may } from "../lib/me.js";
import { facts, words } from "../lib/parts.js";
import { isRaised, returnsIfCancelled, titleOf } from "../lib/row-kinds.js";
import { table } from "../lib/tables.js";
import { when } from "../lib/time.js";

const PLUMBING = ["trace", "decisions", "routeId", "routeKey", "jobId", "senderJobId", "traceIsPartial"];

// The card shows these, in a better form.
const ON_THE_CARD = ["stoppedSince", "quantities", "quantityUnknown", "places"];

function plainly(value) {
  if (Array.isArray(value)) return value.map((each) => plainly(each?.unitId ?? each)).join(", ");
  return typeof value === "string" || value === null ? value : toJson(value);
}

const HISTORY = [
  ["When", ({ at }) => when(at)],
  [
    "What",
    ({ action, detail }) => [
      words(action),
      detail.to && ` to ${detail.to}`,
      detail.reason && `: ${detail.reason}`,
    ],
  ],
  ["By", ({ by }) => by],
];

/** `act(verb, body)` does something to the row. */
export function showDetails(row, act) {
  const then = (verb) => async (body) => {
    await act(verb, body);
    opened.close();
  };
  const subject = () => h("strong", titleOf(row));
  const isTarget = ({ name, people }) => people > 0 && name !== row.role && may(name, row.metadata, "park");
  const reassign = (targets) => {
    const target = field("role", "To the role", {
      type: "choice",
      options: targets.map(({ name }) => name),
      required: true,
    });
    ask("Reassign the row", [subject(), target], "Reassign", then("reassign"));
  };
  const cancel = () => {
    const hint = returnsIfCancelled(row)
      ? "Cancelling settles nothing here, so Floorline will ask again."
      : "The row ends with no answer, for everybody. This cannot be undone.";
    const reason = field("reason", "Why?", { required: true, hint });
    ask("Cancel the row", [subject(), reason], "Cancel the row", then("cancel"), { kind: "danger.primary" });
  };
  const actions = (targets) =>
    h(
      ".row",
      button("Cancel the row", cancel),
      targets.length > 0 && button("Reassign", () => reassign(targets)),
    );
  const facets = Object.entries(row.metadata)
    .filter(([name]) => !PLUMBING.includes(name))
    .filter(([name]) => !(isRaised(row, "handoff-error", "off-route") && ON_THE_CARD.includes(name)))
    .sort(([a], [b]) => a.localeCompare(b));

  const opened = dialog("Details", [
    subject(),
    view(async () => (await rows.all("/api/roles")).filter(isTarget), actions),
    facts({
      For: row.role,
      Expires: when(row.expiresAt),
      ...Object.fromEntries(facets.map(([name, value]) => [words(name), plainly(value)])),
      "Other lots": row.metadata.traceIsPartial && "There may be more. Scan a unit for all of its lots.",
    }),
    view(
      () => rows.all(path`/api/escalations/${row.id}/history`, {}, 200),
      (history) => table(HISTORY, history),
    ),
  ]);
}
