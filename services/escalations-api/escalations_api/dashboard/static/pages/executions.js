import { entryLink, eventName, outcomeBadge, OUTCOMES, runDetails } from "../hooks/runs.js";
import { hooks, path } from "../lib/api.js";
import { dialog } from "../lib/dialogs.js";
import { fill, h, page } from "../lib/dom.js";
import { field, filters, values } from "../lib/forms.js";
import { toJson } from "../lib/json.js";
import { view } from "../lib/loading.js";
import { me } from "../lib/me.js";
import { address, badge, empty, facts, notice } from "../lib/parts.js";
import { pagedTable } from "../lib/tables.js";
import { when } from "../lib/time.js";
import { opener, plainly, twoLines } from "../office/parts.js";

const REFRESH_MS = 5000;

/** What a link from another page can narrow the list to. */
const SCOPES = { hookId: "hook", scriptId: "script", ref: "write or move" };

const scriptOf = ({ scriptName, scriptVersion }) =>
  scriptVersion ? `${scriptName} v${scriptVersion}` : scriptName;
const hookOf = ({ hookNumber, event, tag }) =>
  `${tag === "erp_connection" ? "ERP connection" : hookNumber ? `Hook ${hookNumber}` : "Unsaved hook"} · ${eventName(event)}`;
const outcomeOf = (run) => h("span.nowrap", outcomeBadge(run.outcome), run.test && [" ", badge("Test")]);

function answerOf({ outcome, error, output }) {
  if (outcome === "stopped" && typeof output?.reason === "string") return output.reason;
  if (outcome === "changed" && output?.patch) return `Set ${plainly(output.patch)}`;
  return error ?? (output != null && toJson(output));
}

function open(id) {
  const draw = (run) => [
    facts({
      Script:
        me.isAdmin && run.scriptId
          ? h("a", { href: path`/scripts?id=${run.scriptId}` }, scriptOf(run))
          : scriptOf(run),
      [run.tag === "erp_connection" ? "For" : "Hook"]: hookOf(run),
      Ran: [when(run.createdAt), `, for ${run.durationMs} ms`],
      On: !run.test && Boolean(run.ref) && [entryLink(run.ref, run.ref), run.attempt > 1 && `, attempt ${run.attempt}`],
      Outcome: outcomeOf(run),
    }),
    run.error && notice(run.error, "bad"),
    runDetails(run),
  ];
  address.set({ id });
  dialog(
    "Execution",
    view(() => hooks.get(path`/api/executions/${id}`), draw),
    { wide: true, onclose: () => address.set({ id: null }) },
  );
}

const scope = Object.fromEntries(Object.keys(SCOPES).map((name) => [name, address.get(name)]));
const narrowedBy = Object.keys(SCOPES).find((name) => scope[name]);

const bar = filters(
  [
    field("outcome", "Outcome", {
      value: address.get("outcome"),
      type: "select",
      options: [[null, "Any"], ...Object.entries(OUTCOMES).map(([name, [label]]) => [name, label])],
    }),
    field("test", "Runs", {
      type: "select",
      options: [
        [null, "Real and tests"],
        [false, "Real only"],
        [true, "Tests only"],
      ],
    }),
    field("correlationId", "Correlation id"),
  ],
  () => list.reset(),
);

const columns = [
  ["Ran", (run) => when(run.createdAt)],
  [
    "Script",
    (run) =>
      twoLines(
        opener(scriptOf(run), () => open(run.id)),
        hookOf(run),
      ),
    "subject",
  ],
  ["Outcome", outcomeOf],
  ["Answer", (run) => answerOf(run) && h(".clamp.small", answerOf(run))],
  ["Took", ({ durationMs }) => h("span.nowrap", `${durationMs} ms`), "number"],
];
const toHooks = me.isAdmin && h("a.button", { href: "/hooks" }, "Open the hooks");
const nothing = empty(
  "No executions to show",
  "Every run of a script appears here, real or test. If you expected some, clear the filters.",
  toHooks,
);
const list = pagedTable(
  columns,
  (paging) => hooks.get("/api/executions", { ...scope, ...values(bar), ...paging }),
  nothing,
  { everyMs: REFRESH_MS },
);

fill(
  page,
  bar,
  narrowedBy &&
    notice([
      `These are the executions of one ${SCOPES[narrowedBy]}. `,
      h("a", { href: "/executions" }, "Show all"),
    ]),
  list,
);
if (address.get("id")) open(address.get("id"));
