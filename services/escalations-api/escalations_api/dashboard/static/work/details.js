// All that is known of a row, and the rarer things that can be done to it.

import { path, rows } from "../lib/api.js";
import { button } from "../lib/buttons.js";
import { ask, dialog } from "../lib/dialogs.js";
import { h } from "../lib/dom.js";
import { field } from "../lib/forms.js";
import { toJson } from "../lib/json.js";
import { view } from "../lib/loading.js";
import { me } from "../lib/me.js";
import { facts, words } from "../lib/parts.js";
import { table } from "../lib/tables.js";
import { when } from "../lib/time.js";

function plainly(value) {
  if (Array.isArray(value)) return value.map((each) => plainly(each?.unitId ?? each)).join(", ");
  return typeof value === "string" || value === null ? value : toJson(value);
}

const HISTORY = [
  ["When", ({ at }) => when(at)],
  ["What", ({ action, detail }) => [words(action), detail.to && ` to ${detail.to}`, detail.reason && `: ${detail.reason}`]],
  ["By", ({ by }) => by],
];

/** `act(verb, body)` does something to the row. */
export function showDetails(row, act) {
  const then = (verb) => async (body) => {
    await act(verb, body);
    opened.close();
  };
  const targets = [...new Set(me.grants.filter(({ access, role }) => access === "park" && role !== row.role).map(({ role }) => role))];
  const target = () => field("role", "To the role", { required: true, ...(!me.isAdmin && { type: "choice", options: targets }) });
  const reassign = () => ask("Reassign the row", target(), "Reassign", then("reassign"));
  const cancel = () =>
    ask("Cancel the row", field("reason", "Why?", { required: true }), "Cancel the row", then("cancel"), { kind: "danger.primary" });
  const { trace: _, decisions: __, ...facets } = row.metadata;

  const opened = dialog(row.description ?? words(row.type), [
    h(".row", (me.isAdmin || targets.length > 0) && button("Reassign", reassign), button("Cancel the row", cancel)),
    facts({
      For: row.role,
      Expires: when(row.expiresAt),
      ...Object.fromEntries(Object.entries(facets).map(([name, value]) => [words(name), plainly(value)])),
    }),
    view(() => rows.all(path`/api/escalations/${row.id}/history`, {}, 200), (history) => table(HISTORY, history)),
  ]);
}
