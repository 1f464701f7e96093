import { outbox, path } from "../lib/api.js";
import { scrapReasonOf } from "../lib/codes.js";
import { dialog } from "../lib/dialogs.js";
import { h } from "../lib/dom.js";
import { describe, stateBadge, STATES } from "../lib/entries.js";
import { view } from "../lib/loading.js";
import { holds, me } from "../lib/me.js";
import { address, facts, words } from "../lib/parts.js";
import { readable } from "../lib/problems.js";
import { opener, section, timeline } from "../office/parts.js";
import { decisionsOn, nounOf, pathOf, RULES } from "./decisions.js";
import { annotated } from "./reading.js";
import { requestChanges } from "./request-changes.js";

const REFRESH_MS = 2000;
const SURFACES = {
  manual: "a person or the API",
  plc: "a machine",
  escalation: "a decision on a row",
  material: "a material request",
};

const stepsOf = (steps, subject = () => "") =>
  timeline(
    steps
      .toSorted((a, b) => a.id - b.id)
      .map((step, index, sorted) => {
        const [state, tone] = STATES[step.state];
        const title = `${subject(step)}${state}${step.attempt > 1 ? `, attempt ${step.attempt}` : ""}`;
        const said = [step.result !== `${state}.` && readable(step.result), requestChanges(sorted.slice(0, index), step)];
        const detail = said.filter(Boolean).join(" ");
        return { at: step.at, by: step.by, title, detail, tone };
      }),
  );

/** The name of a material request or a transport order, which opens what happened to all its moves. */
export function historyLink(kind, name) {
  const load = () => outbox.all(path`/api/${kind}s/${name}/history`);
  const draw = (steps) =>
    stepsOf(steps, ({ container, masterUnit }) => `${container ?? masterUnit ?? "New master unit"}: `);
  return (
    name &&
    opener(name, () =>
      dialog(`${words(kind)} ${name}`, view(load, draw, { everyMs: REFRESH_MS }), { wide: true }),
    )
  );
}

function factsOf(entry) {
  const ref = `${nounOf(entry) === "move" ? "plex_move" : "write"}:${entry.id}`;
  return facts({
    Workcenter: entry.workcenter,
    Site: entry.siteId,
    ...Object.fromEntries(Object.entries(entry.request).map(([name, value]) => [words(name), value])),
    Reason: entry.request.reason && scrapReasonOf(String(entry.request.reason)),
    "Status key": entry.statusKey,
    Unit:
      entry.unitId &&
      (holds("quality") ? h("a", { href: path`/trace?q=${entry.unitId}` }, entry.unitId) : entry.unitId),
    "Material request": historyLink("material-request", entry.materialRequest),
    "Transport order": historyLink("transport-order", entry.transportOrder),
    "Submitted by":
      entry.kind === "container_status" ? "a quality hold" : (entry.submittedBy ?? SURFACES[entry.surface]),
    "Approved by": entry.approvedBy,
    Waived: entry.waived?.map((rule) => RULES[rule]).join("; "),
    [`${me.erpName} transaction`]: entry.transactionNo,
    "New container": entry.serialNo,
    "Read back": entry.readBack?.detail,
    Hooks: holds("quality") && h("a", { href: path`/executions?ref=${ref}` }, "See their executions"),
    Id: h("code", entry.id),
  });
}

export function openEntry(id, changed) {
  async function load() {
    const route = pathOf({ id });
    const [entry] = await annotated([await outbox.get(route)]);
    return { entry, steps: await outbox.all(`${route}/history`) };
  }
  const draw = ({ entry, steps }) => [
    h(
      ".row.spread",
      h(".row", h("h3", describe(entry)), stateBadge(entry.state)),
      h(
        ".row",
        decisionsOn(entry, () => Promise.all([shown.refresh(), changed()])),
      ),
    ),
    h("p", readable(entry.result)),
    h(".columns", section("Details", factsOf(entry)), section("History", stepsOf(steps))),
  ];
  const shown = view(load, draw, { everyMs: REFRESH_MS });
  address.set({ id });
  dialog(words(nounOf({ id })), shown, { wide: true, onclose: () => address.set({ id: null }) });
}
