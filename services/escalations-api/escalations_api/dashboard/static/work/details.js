// All that is known of a row, and the rarer things that can be done to it.

import { path, rows } from "../lib/api.js";
import { button } from "../lib/buttons.js";
import { nameOfCode } from "../lib/codes.js";
import { ask, dialog } from "../lib/dialogs.js";
import { h } from "../lib/dom.js";
import { field } from "../lib/forms.js";
import { t, translated } from "../lib/i18n.js";
import { toJson } from "../lib/json.js";
import { view } from "../lib/loading.js";
import { may } from "../lib/me.js";
import { facts, words } from "../lib/parts.js";
import { isOwn, isRaised, returnsIfCancelled, titleOf } from "../lib/row-kinds.js";
import { table } from "../lib/tables.js";
import { when } from "../lib/time.js";
import { ownFacet } from "./facets.js";

const PLUMBING = ["trace", "decisions", "routeId", "routeKey", "jobId", "senderJobId", "traceIsPartial"];

// The card shows these, in a better form.
const ON_THE_CARD = ["stoppedSince", "quantities", "quantityUnknown", "places"];

function plainly(value) {
  if (Array.isArray(value)) return value.map((each) => plainly(each?.unitId ?? each)).join(", ");
  return typeof value === "string" || value === null ? value : toJson(value);
}

const HISTORY = [
  [t("When"), ({ at }) => when(at)],
  [
    t("What"),
    ({ action, detail, by }) => [
      nameOfCode(action),
      detail.to && ` → ${detail.to}`,
      detail.takenFrom && `: ${t("taken over from {name}", { name: detail.takenFrom })}`,
      detail.reason && `: ${by === "floorline" ? translated(detail.reason) : detail.reason}`,
    ],
  ],
  [t("By"), ({ by }) => by],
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
    const target = field("role", t("To the role"), {
      type: "choice",
      options: targets.map(({ name }) => name),
      required: true,
    });
    ask(t("Reassign this work"), [subject(), target], t("Reassign"), then("reassign"));
  };
  const cancel = () => {
    const hint = returnsIfCancelled(row)
      ? t("Cancelling settles nothing here, so Floorline will ask again.")
      : t("It ends with no answer, for everybody. This cannot be undone.");
    const reason = field("reason", t("Why?"), { required: true, hint });
    ask(t("Cancel this work"), [subject(), reason], t("Cancel this work"), then("cancel"), { kind: "danger.primary" });
  };
  const actions = (targets) =>
    h(
      ".row",
      button(t("Cancel this work"), cancel),
      targets.length > 0 && button(t("Reassign"), () => reassign(targets)),
    );
  const facets = Object.entries(row.metadata)
    .filter(([name]) => !PLUMBING.includes(name))
    .filter(([name]) => !(isRaised(row, "handoff-error", "off-route") && ON_THE_CARD.includes(name)))
    .sort(([a], [b]) => a.localeCompare(b));

  const opened = dialog(t("Details"), [
    subject(),
    view(async () => (await rows.all("/api/roles")).filter(isTarget), actions),
    facts({
      [t("For")]: row.role,
      [t("Expires")]: when(row.expiresAt),
      ...Object.fromEntries(
        facets.map(([name, value]) => (isOwn(row) ? ownFacet(row, name, plainly) : [words(name), plainly(value)])),
      ),
      [t("Other lots")]: row.metadata.traceIsPartial && t("There may be more. Scan a unit for all of its lots."),
    }),
    view(
      () => rows.all(path`/api/escalations/${row.id}/history`, {}, 200),
      (history) => table(HISTORY, history),
    ),
  ]);
}
