// What quality can change in a unit's record: correct or withdraw a step, and clear a reject.

/** @import { WorkStep } from "./work-step.js" */
import { Problem, rows } from "../lib/api.js";
import { action } from "../lib/buttons.js";
import { ask } from "../lib/dialogs.js";
import { h } from "../lib/dom.js";
import { field } from "../lib/forms.js";
import { t } from "../lib/i18n.js";
import { toJson } from "../lib/json.js";
import { materialsEditor } from "../lib/materials.js";
import { when } from "../lib/time.js";

const RESULTS = [
  ["ok", t("Good")],
  ["reject", t("Reject")],
];

/** @param {string} name */
const why = (name) => field(name, t("Why?"), { required: true, hint: t("It is kept, with your name.") });

/**
 * @param {string} unitId
 * @param {WorkStep} step
 */
const subject = (unitId, { machine, at }) =>
  h(
    "p",
    h("strong", t("{what} at {station}", { what: unitId, station: machine ?? t("a station") })),
    ", ",
    when(at),
  );

/**
 * Sends only what she changed, so that a correction of the count does not settle lots that are unknown.
 * @param {string} unitId
 * @param {WorkStep} step
 */
function correct(unitId, step) {
  const editor = materialsEditor(step.materials);
  const content = [
    subject(unitId, step),
    h(
      ".fields",
      field("result", t("Result"), { type: "choice", options: RESULTS, value: step.result }),
      field("quantity", t("Pieces counted"), { type: "number", value: step.quantity }),
    ),
    editor.element,
    h("p.hint", t("To remove a material, empty both of its fields.")),
    step.lotsUnknown && field("allLots", t("These are all the lots that it used"), { type: "checkbox" }),
    why("reason"),
  ];

  /** @param {{ reason: string, result?: "ok" | "reject", quantity?: number, allLots?: boolean }} typed */
  function submit({ reason, allLots, ...typed }) {
    const lots = editor.read();
    const lotsChanged =
      toJson(lots) !== toJson(step.materials.map(({ material, lot }) => ({ material, lot })));
    if (step.lotsUnknown && lotsChanged && !allLots)
      throw Problem.at("allLots", t("Give all of its lots, and tick this."));
    if (step.quantity != null && typed.quantity === undefined)
      throw Problem.at("quantity", t("A count can be changed, but not removed."));
    const materials = lotsChanged || allLots ? lots : undefined;
    const result = typed.result === step.result ? undefined : typed.result;
    const quantity = `${typed.quantity}` === `${step.quantity}` ? undefined : typed.quantity;
    if (!materials && !result && quantity === undefined)
      throw new Problem({ detail: t("Change the result, the count or the lots first.") });
    return rows.post(`/api/trace/facts/${encodeURIComponent(step.factId)}/correct`, {
      reason,
      revision: step.revision,
      result,
      quantity,
      materials,
    });
  }

  return ask(t("Correct this step"), content, t("Save the correction"), submit);
}

/**
 * @param {string} unitId
 * @param {WorkStep} step
 */
function withdraw(unitId, step) {
  const consequence = h(
    "p",
    t("Its result and its lots stop counting, in recalls too. It stays on the timeline."),
  );
  /** @param {{ reason: string }} typed */
  const submit = ({ reason }) =>
    rows.post(`/api/trace/facts/${encodeURIComponent(step.factId)}/withdraw`, {
      reason,
      revision: step.revision,
    });
  const content = [subject(unitId, step), consequence, why("reason")];
  return ask(t("Withdraw this step"), content, t("Withdraw the step"), submit, { kind: "danger.primary" });
}

/** @param {string} unitId */
function clearReject(unitId) {
  const consequence = h(
    "p",
    t("{unit} can then be started on a route again. The reject stays on its timeline.", { unit: unitId }),
  );
  /** @param {{ note: string }} typed */
  const submit = ({ note }) =>
    rows.post(`/api/trace/units/${encodeURIComponent(unitId)}/clear-reject`, { note });
  return ask(
    t("Clear the reject of {unit}", { unit: unitId }),
    [consequence, why("note")],
    t("Clear the reject"),
    submit,
  );
}

/**
 * The report is loaded again however the dialog closes, since a refusal may mean that it is out of date.
 * @param {string} label
 * @param {() => Promise<unknown>} open
 * @param {() => unknown} refresh
 */
const offer = (label, open, refresh) => action(label, () => void open().then(refresh));

/**
 * @param {string} unitId
 * @param {WorkStep} step
 * @param {() => unknown} refresh
 */
export const stepButtons = (unitId, step, refresh) =>
  !step.withdrawn &&
  h(
    ".row.step-buttons",
    offer(t("Correct"), () => correct(unitId, step), refresh),
    offer(t("Withdraw"), () => withdraw(unitId, step), refresh),
  );

/**
 * @param {string} unitId
 * @param {() => unknown} refresh
 */
export const clearRejectButton = (unitId, refresh) =>
  offer(t("Clear the reject"), () => clearReject(unitId), refresh);
