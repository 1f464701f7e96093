// Test, and the trial on history, for a saved hook or for what stands in an editor.

import { hooks } from "../lib/api.js";
import { action } from "../lib/buttons.js";
import { dialog } from "../lib/dialogs.js";
import { fill, h } from "../lib/dom.js";
import { field, form, showErrors, values } from "../lib/forms.js";
import { me } from "../lib/me.js";
import { withPlainMistakes } from "../lib/mistakes.js";
import { badge, empty, notice, toast, words } from "../lib/parts.js";
import { pagedTable, pageOf } from "../lib/tables.js";
import { more, plainly } from "../office/parts.js";
import { consoleOf, effectsOf, entryLink, OUTCOMES, runDetails } from "./runs.js";

const WOULD = {
  failed: "would fail",
  stopped: "would be stopped",
  changed: "would be changed",
  go_ahead: "would go ahead",
  done: "would run through",
};

export const TEST_IS_REAL =
  "In a test, the script's own mail and calls are real unless it checks context.test.";

/** `route` is a hook's own path, or /api/hooks with a `draft`. */
export async function test(title, route, draft) {
  const run = await hooks.post(`${route}/test`, draft);
  const basis =
    run.builtFrom === "latest"
      ? "the latest real one of its kind"
      : "a sample, since there is no real one yet";
  const content = [
    notice(withPlainMistakes(run.result), OUTCOMES[run.outcome][1]),
    h("p.muted", `It ran for ${run.durationMs} ms, on ${basis}. Nothing went to ${me.erpName}.`),
    runDetails(run),
  ];
  dialog(`Test of ${title}`, content, { wide: true });
}

const answer = (run) => [
  h("div", withPlainMistakes(run.result)),
  run.console.length + run.effects.length > 0 &&
    more("Console, mail and calls", [
      run.console.length > 0 && consoleOf(run.console),
      effectsOf(run.effects),
    ]),
];

function report({ tried, untried, outcomes, runs }) {
  if (!tried && untried) return notice("Time ran out before the script had finished once. Look for a loop.", "bad");
  if (!tried) return empty("There is no history to try it on yet", "Test runs it on a sample instead.");
  const order = Object.keys(WOULD);
  const notableFirst = runs.toSorted((a, b) => order.indexOf(a.outcome) - order.indexOf(b.outcome));
  const columns = [
    // In a new tab, since an unsaved draft may stand behind this dialog.
    ["Request", (run) => entryLink(run.ref, plainly(run.request) || "Open it", { target: "_blank" })],
    ["Outcome", (run) => badge(words(WOULD[run.outcome]), OUTCOMES[run.outcome][1])],
    ["Answer", answer],
  ];
  return [
    h(
      ".row",
      h("strong", `Of ${tried}:`),
      order.map(
        (outcome) =>
          outcomes[outcome] > 0 && badge(`${outcomes[outcome]} ${WOULD[outcome]}`, OUTCOMES[outcome][1]),
      ),
    ),
    untried > 0 && notice(`Time ran out with ${untried} left to try.`, "warn"),
    pagedTable(columns, async (paging) => pageOf(notableFirst, paging)),
  ];
}

export function trial(title, route, draft) {
  const results = h(".stack", { "aria-live": "polite" });
  async function run({ last }) {
    fill(results, h("p.muted", "Trying…"));
    try {
      fill(results, report(await hooks.post(`${route}/trial`, { ...draft, last })));
    } catch (error) {
      fill(results);
      throw error;
    }
  }
  const controls = form(
    field("last", "How many of the latest", { type: "number", value: 100, required: true }),
    "Try again",
    run,
  );
  controls.classList.add("inline");
  const about = h(
    "p.muted",
    "It runs on real past writes or moves. Nothing is changed, and its mail and calls are listed instead of made. " +
      "Each call gets a 200 with the body {}.",
  );
  dialog(`Trial of ${title}`, [about, controls, results], { wide: true });
  controls.requestSubmit();
}

/** The two buttons of an editor. `draftOf(values)` gives the hook as it stands there. */
export function tryButtons(title, draftOf, onProblem) {
  const make = (label, run) => {
    const show = (problem) => {
      onProblem?.(problem);
      const rest = showErrors(element.form, problem);
      if (rest) toast(rest, "bad");
    };
    const work = async () => {
      showErrors(element.form, null);
      await run(title, "/api/hooks", draftOf(values(element.form)));
    };
    const element = action(label, work, "", { onProblem: show });
    return element;
  };
  return [make("Test", test), make("Try on history", trial)];
}
