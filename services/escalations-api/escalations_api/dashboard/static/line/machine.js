// One machine: its commands and their replies, its jobs and alarms, and its messages.

import { demo, gateway, path, rows } from "../lib/api.js";
import { action, report } from "../lib/buttons.js";
import { ask, dialog } from "../lib/dialogs.js";
import { fill, h } from "../lib/dom.js";
import { field } from "../lib/forms.js";
import { view } from "../lib/loading.js";
import { may, me } from "../lib/me.js";
import { badge, empty, facts, tabs, words } from "../lib/parts.js";
import { pagedTable, table } from "../lib/tables.js";
import { when } from "../lib/time.js";
import { loadedLots } from "./materials.js";
import { outputPanel } from "./output.js";
import { alarmTone, recipeName, stateOf, unitsOf } from "./picture.js";

const REFRESH = { everyMs: 2000 };
const WAIT_SEC = 10;

const JOB_STATES = {
  queued: "Waiting for a place",
  placed: "About to be sent",
  sent: "Sent",
  accepted: "Accepted",
};
const FAULTS = { jam: "Cause a jam", reject: "Cause a reject", outage: "Cause an outage" };

export const recipesOf = ({ recipes }) =>
  Object.entries(recipes).flatMap(([id, versions]) =>
    versions.map((version) => [{ id, version }, recipeName({ id, version })]),
  );

function replyOf({ status, resolution }) {
  if (status !== "resolved")
    return [`was not sent: its row ${status === "expired" ? "expired" : "was cancelled"}`, "warn"];
  if (resolution.status === "accepted") return ["accepted", ""];
  if (resolution.status === "refused")
    return [`refused${resolution.reason ? `: ${resolution.reason}` : ""}`, "bad"];
  return ["got no reply, and may or may not have run. Look at the machine", "warn"];
}

/** A command is a row on the machine's role, and the reply is its resolution. */
function commander({ siteId, lineId }, { machineId, role }, reply) {
  let latest;

  async function awaitReply(row, name) {
    const say = (text, tone = "") => latest === row.id && fill(reply, h(`p.notice.${tone}`, text));
    latest = row.id;
    say(`${name} is on its way to ${machineId}…`);
    try {
      while (row.status === "pending" && latest === row.id && reply.isConnected) {
        row = await rows.get(path`/api/escalations/${row.id}`, { wait: WAIT_SEC });
      }
      const [text, tone] = replyOf(row);
      say(`${name} ${text}.`.replace(/\.\.$/, "."), tone);
    } catch (error) {
      report(error, ({ message }) => say(`${name} was sent, but its reply is not known. ${message}`, "warn"));
    }
  }

  return async (op, args = {}) => {
    const metadata = { siteId, lineId, machineId, op, args };
    const name = op === "ack-alarm" ? "Acknowledgement" : words(op);
    const description = `${name} on ${machineId}`;
    awaitReply(
      await rows.post("/api/escalations", {
        role,
        type: "machine-command",
        subtype: op,
        description,
        timeout: "1m",
        metadata,
      }),
      name,
    );
  };
}

function commands(spec, send) {
  const changeover = () => {
    const recipe = field("recipe", "To the recipe", {
      type: "select",
      options: [[undefined, "Choose…"], ...recipesOf(spec)],
      required: true,
    });
    ask(`Change ${spec.machineId} over`, recipe, "Change over", (args) => send("changeover", args));
  };
  const plain = ["start", "stop", "pause", "resume", "report-state"].map((op) =>
    action(words(op), () => send(op)),
  );
  return h(".row", { role: "group", "aria-label": "Commands" }, plain, action("Changeover", changeover));
}

function faults(machineId, reply) {
  const cause = (fault) => async () =>
    fill(reply, h("p.notice", (await demo.post("/faults", { machineId, fault })).message));
  return h(
    ".row",
    Object.entries(FAULTS).map(([fault, label]) => action(label, cause(fault))),
    h("span.hint", "Only in the demo"),
  );
}

function present(machine, send, lots) {
  const { software, recipe, alarms, jobs, queue, queueLength, unknownJobs } = machine;
  const acknowledge = ({ alarmId, acknowledgedBy }) =>
    acknowledgedBy
      ? `Acknowledged by ${acknowledgedBy}`
      : send && action("Acknowledge", () => send("ack-alarm", { alarmId }));
  const alarmColumns = [
    ["Alarm", (alarm) => [badge(words(alarm.level), alarmTone(alarm)), " ", alarm.text]],
    ["Since", (alarm) => when(alarm.since)],
    ["Action", acknowledge, "actions"],
  ];
  const jobColumns = [
    ["Units", unitsOf],
    ["Job", ({ state }) => JOB_STATES[state]],
    ["Recipe", (job) => recipeName(job.recipe)],
    ["Since", (job) => when(job.since)],
  ];
  const summary = facts({
    State: badge(...stateOf(machine)),
    Software: software,
    Recipe: recipeName(recipe),
    "Jobs that Floorline did not send": unknownJobs.join(", "),
  });
  summary.classList.add("across");
  return [
    summary,
    alarms.length > 0 && table(alarmColumns, alarms),
    lots.draw(machine.materials),
    machine.takesJobs &&
      table(
        jobColumns,
        [...jobs, ...queue],
        empty("No job", "Jobs come from routes that stop at this machine."),
      ),
    queueLength > queue.length && h("p.muted", `And ${queueLength - queue.length} more waiting.`),
  ];
}

function messages(base, machineId, refused) {
  const columns = [
    ["When", ({ createdAt }) => when(createdAt)],
    ["Topic", ({ channel }) => channel],
    [
      "Message",
      ({ payload, refusal, repairs }) => [
        refusal && h("p.error", refusal),
        repairs && h("p.muted", repairs),
        h("code.payload", payload),
      ],
    ],
  ];
  const nothing = refused
    ? empty(
        "Nothing was refused",
        "A message that is malformed, or matches no job, is listed here with the reason.",
      )
    : empty("No message yet", "Check that the machine has its credentials, and can reach the broker.");
  return pagedTable(
    columns,
    (paging) => gateway.get(`${base}/messages`, { machineId, refused, ...paging }),
    nothing,
    REFRESH,
  );
}

export function openMachine(line, machineId) {
  const spec = line.machines.find((each) => each.machineId === machineId);
  const base = path`/api/lines/${line.siteId}/${line.lineId}`;
  const reply = h(".reply", { role: "status" });
  const send = spec.role && may(spec.role, line, "park") && commander(line, spec, reply);
  const mayBreak = me.demo && may(line.roles.operator, line);
  const load = async () => {
    const machine = await gateway.get(`${base}/machines/${machineId}`);
    // Neither a heartbeat nor a count is a reason to draw again.
    return { ...machine, lastSeen: Boolean(machine.lastSeen), count: null, container: null, containers: null };
  };
  const lots = loadedLots(line, machineId, () => now.refresh());
  const now = view(load, (machine) => present(machine, send, lots), REFRESH);
  const output = outputPanel(line, spec);
  const content = [
    send
      ? commands(spec, send)
      : spec.role && h("p.hint", `To send it commands, ask an admin to let you park rows on the role ${spec.role}.`),
    mayBreak && faults(machineId, reply),
    (send || mayBreak) && fill(reply, h("p.notice.muted", "The reply appears here.")),
    tabs({
      Now: () => [output.current, now, output.closed],
      Messages: () => messages(base, machineId),
      Refused: () => messages(base, machineId, true),
    }),
  ];
  dialog(machineId, content, { wide: true }).addEventListener("scan", lots.onscan);
}
