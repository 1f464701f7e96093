import { hooks, path } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { field } from "../lib/forms.js";
import { me } from "../lib/me.js";
import { changes, edit } from "../office/editing.js";
import { versioned } from "../office/versions.js";
import { TRANSACTIONS } from "./runs.js";
import { TEST_IS_REAL, tryButtons } from "./trying.js";

export const WHEN = [
  ["before", "Before it is sent"],
  ["after", `After ${me.erpName} accepts it`],
];

/** A hook with no `id` is a new one. */
export function editHook(given, scripts) {
  const hook = { when: "before", required: true, timeLimitSec: 10, enabled: true, ...given };
  const offered = scripts
    .filter(({ id, active, functions }) => (active && functions.includes("main")) || id === hook.scriptId)
    .map(({ id, name }) => [id, name]);
  const onlyBefore = h(
    ".fields",
    { hidden: hook.when !== "before" },
    field("required", "If it fails", {
      type: "select",
      value: hook.required,
      options: [
        [true, "Required: stop the write"],
        [false, "Advisory: go ahead"],
      ],
    }),
    field("timeLimitSec", "Time limit in seconds", {
      type: "number",
      value: hook.timeLimitSec,
      required: true,
      hint: "1 to 30. One write's hooks share 30.",
    }),
  );
  const when = field("when", "Runs", {
    type: "select",
    options: WHEN,
    value: hook.when,
    onchange: () => (onlyBefore.hidden = when.read() !== "before"),
  });
  const fields = [
    field("scriptId", "Script", {
      type: "select",
      options: [[null, "Choose…"], ...offered],
      value: hook.scriptId,
      required: true,
    }),
    h(
      ".fields",
      field("transaction", "Transaction", {
        type: "select",
        options: Object.entries(TRANSACTIONS),
        value: hook.transaction,
      }),
      when,
    ),
    onlyBefore,
    field("note", "Note", { value: hook.note, hint: "What it is for, so that the next person knows." }),
    field("enabled", "On: it runs for every site, from the next write", {
      type: "checkbox",
      value: hook.enabled,
    }),
    h("p.hint", TEST_IS_REAL),
  ];
  const save = (body) =>
    hook.id
      ? versioned(hooks, path`/api/hooks/${hook.id}`, hook).patch(changes(hook, { note: null, ...body }))
      : hooks.post("/api/hooks", body);
  const buttons = tryButtons("this hook", ({ transaction, when, scriptId, timeLimitSec }) => ({
    transaction,
    when,
    scriptId,
    timeLimitSec,
  }));
  return edit(hook.id ? `Hook ${hook.number}` : "Add a hook", fields, "Save", save, { buttons });
}
