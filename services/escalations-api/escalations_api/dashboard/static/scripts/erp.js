// The script editor's part for a script that connects an ERP. It can try `check` and `find`, and never `book`.

/** @import { Schema } from "../lib/api.js" */
import { OUTCOMES, runDetails } from "../hooks/runs.js";
import { hooks } from "../lib/api.js";
import { action } from "../lib/buttons.js";
import { dialog } from "../lib/dialogs.js";
import { h } from "../lib/dom.js";
import { showErrors, values } from "../lib/forms.js";
import { notice, toast } from "../lib/parts.js";

const STARTER = `function book({ id, kind, request, details }) {
  // Send it to the ERP with its id, then return { outcome: "booked", reference: "the ERP's number" }.
  return { outcome: "refused", reason: "The script books nothing yet." };
}

function find({ id }) {
  // Look the id up in the ERP, then return the outcome "found" or "not_found".
  return { outcome: "cannot_tell", reason: "The script looks nothing up yet." };
}
`;

export const ERP_CALLS = {
  context: "id, kind, request, details, unitId, siteId, user, surface, test",
  book: 'returns { outcome: "booked", "refused" or "not_reached", reference, container, reason }',
  find: 'returns { outcome: "found", "not_found" or "cannot_tell", reference, container, reason }',
  check: 'returns { outcome: "ok" or "not_reached", reason }',
};

export const ERP_TEST_ONLY_READS =
  "Check and find really call the ERP, and may only read. The editor never runs book.";

/** @param {{functions?: string[]}} script */
export const isErpScript = ({ functions = [] }) => functions.includes("book") && !functions.includes("main");

/**
 * What the editor starts from: the example with this id, or else an outline.
 * @param {string | null} [exampleId]
 */
export async function newErpScript(exampleId) {
  const examples = exampleId ? (await hooks.get("/api/script-examples")).items : [];
  const { name = "", source = STARTER } = examples.find(({ id }) => id === exampleId) ?? {};
  return { name, source, functions: ["book"], timeLimitSec: 30, active: true };
}

/** @param {Schema<"hook-runner", "ErpScriptTest">} run */
function testReport(run) {
  const basis = {
    latest: ", on the latest real one of its kind",
    sample: ", on a sample, since there is no real one yet",
  };
  return [
    notice(run.result, OUTCOMES[run.outcome][1]),
    h("p.muted", `It ran for ${run.durationMs} ms${run.builtFrom ? basis[run.builtFrom] : ""}.`),
    runDetails(run),
  ];
}

/** @param {(problem: unknown) => void} onProblem */
export function erpTryButtons(onProblem) {
  return /** @type {const} */ (["check", "find"]).map((name) => {
    async function work() {
      showErrors(element.form, null);
      const { source, tried } = values(element.form);
      const run = await hooks.post("/api/scripts/test", {
        source,
        function: name,
        transaction: tried.transaction,
      });
      dialog(`Test of ${name}`, testReport(run), { wide: true });
    }
    /** @param {unknown} problem */
    function show(problem) {
      onProblem(problem);
      const rest = showErrors(element.form, problem);
      if (rest) toast(rest, "bad");
    }
    const element = action(`Try ${name}`, work, "", { onProblem: show });
    return element;
  });
}
