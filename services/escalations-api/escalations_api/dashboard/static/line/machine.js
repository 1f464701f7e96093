// One machine: its commands and their replies, its jobs and alarms, and its messages.

import { demo, gateway, path, rows } from "../lib/api.js";
import { action, report } from "../lib/buttons.js";
import { nameOfCode } from "../lib/codes.js";
import { ask, dialog } from "../lib/dialogs.js";
import { fill, h } from "../lib/dom.js";
import { field } from "../lib/forms.js";
import { t, tc } from "../lib/i18n.js";
import { view } from "../lib/loading.js";
import { may, me } from "../lib/me.js";
import { badge, empty, facts, tabs } from "../lib/parts.js";
import { pagedTable, table } from "../lib/tables.js";
import { when } from "../lib/time.js";
import { loadedLots } from "./materials.js";
import { outputPanel } from "./output.js";
import { alarmTone, recipeName, stateOf, unitsOf } from "./picture.js";

const REFRESH = { everyMs: 2000 };
const WAIT_SEC = 10;

const JOB_STATES = {
  queued: t("Waiting for a place"),
  placed: t("About to be sent"),
  sent: t("Sent"),
  accepted: t("Accepted"),
};
const COMMANDS = {
  start: t("Start"),
  stop: t("Stop"),
  pause: t("Pause"),
  resume: t("Resume"),
  "report-state": t("Report state"),
  changeover: t("Changeover"),
  "ack-alarm": t("Acknowledgement"),
};
const FAULTS = { jam: t("Cause a jam"), reject: t("Cause a reject"), outage: t("Cause an outage") };

export const recipesOf = ({ recipes }) =>
  Object.entries(recipes).flatMap(([id, versions]) =>
    versions.map((version) => [{ id, version }, recipeName({ id, version })]),
  );

function replyOf({ status, resolution }, name) {
  if (status === "expired") return [t("{name} was not sent: it expired.", { name }), "warn"];
  if (status !== "resolved") return [t("{name} was not sent: it was cancelled.", { name }), "warn"];
  if (resolution.status === "accepted") return [t("{name} accepted.", { name }), ""];
  const reason = resolution.reason?.replace(/\.$/, "");
  if (resolution.status === "refused") return [reason ? t("{name} refused: {reason}.", { name, reason }) : t("{name} refused.", { name }), "bad"];
  return [t("{name} got no reply, and may or may not have run. Look at the machine.", { name }), "warn"];
}

/** A command is a row on the machine's role, and the reply is its resolution. */
function commander({ siteId, lineId }, { machineId, role }, reply) {
  let latest;

  async function awaitReply(row, name) {
    const say = (text, tone = "") => latest === row.id && fill(reply, h(`p.notice.${tone}`, text));
    latest = row.id;
    say(t("{name} is on its way to {machine}…", { name, machine: machineId }));
    try {
      while (row.status === "pending" && latest === row.id && reply.isConnected) {
        row = await rows.get(path`/api/escalations/${row.id}`, { wait: WAIT_SEC });
      }
      say(...replyOf(row, name));
    } catch (error) {
      report(error, ({ message }) => say(t("{name} was sent, but its reply is not known. {message}", { name, message }), "warn"));
    }
  }

  return async (op, args = {}) => {
    const metadata = { siteId, lineId, machineId, op, args };
    const name = COMMANDS[op];
    const description = t("{name} on {machine}", { name, machine: machineId });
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
    const recipe = field("recipe", t("To the recipe"), {
      type: "select",
      options: [[undefined, t("Choose…")], ...recipesOf(spec)],
      required: true,
    });
    ask(t("Change {machine} over", { machine: spec.machineId }), recipe, t("Change over"), (args) => send("changeover", args));
  };
  const plain = ["start", "stop", "pause", "resume", "report-state"].map((op) =>
    action(COMMANDS[op], () => send(op)),
  );
  return h(".row", { role: "group", "aria-label": t("Commands") }, plain, action(t("Changeover"), changeover));
}

function faults(machineId, reply) {
  const cause = (fault) => async () =>
    fill(reply, h("p.notice", (await demo.post("/faults", { machineId, fault })).message));
  return h(
    ".row",
    Object.entries(FAULTS).map(([fault, label]) => action(label, cause(fault))),
    h("span.hint", t("Only in the demo")),
  );
}

function present(machine, send, lots) {
  const { software, recipe, alarms, jobs, queue, queueLength, unknownJobs } = machine;
  const acknowledge = ({ alarmId, acknowledgedBy }) =>
    acknowledgedBy
      ? t("Acknowledged by {acknowledgedBy}", { acknowledgedBy })
      : send && action(t("Acknowledge"), () => send("ack-alarm", { alarmId }));
  const alarmColumns = [
    [t("Alarm"), (alarm) => [badge(nameOfCode(alarm.level), alarmTone(alarm)), " ", alarm.text]],
    [t("Since"), (alarm) => when(alarm.since)],
    [t("Action"), acknowledge, "actions"],
  ];
  const jobColumns = [
    [t("Units"), unitsOf],
    [t("Job"), ({ state }) => JOB_STATES[state]],
    [t("Recipe"), (job) => recipeName(job.recipe)],
    [t("Since"), (job) => when(job.since)],
  ];
  const summary = facts({
    [t("State")]: badge(...stateOf(machine)),
    [t("Software")]: software,
    [t("Recipe")]: recipeName(recipe),
    [t("Jobs that Floorline did not send")]: unknownJobs.join(", "),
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
        empty(t("No job"), t("Jobs come from routes that stop at this machine.")),
      ),
    queueLength > queue.length && h("p.muted", t("And {count} more waiting.", { count: queueLength - queue.length })),
  ];
}

function messages(base, machineId, refused) {
  const columns = [
    [t("When"), ({ createdAt }) => when(createdAt)],
    [t("Topic"), ({ channel }) => channel],
    [
      t("Message"),
      ({ payload, refusal, repairs }) => [
        refusal && h("p.error", refusal),
        repairs && h("p.muted", repairs),
        h("code.payload", payload),
      ],
    ],
  ];
  const nothing = refused
    ? empty(
        t("Nothing was refused"),
        t("A message that is malformed, or matches no job, is listed here with the reason."),
      )
    : empty(t("No message yet"), t("Check that the machine has its credentials, and can reach the broker."));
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
      : spec.role && h("p.hint", t("To send it commands, ask an admin for the grant to park on the role {role}.", { role: spec.role })),
    mayBreak && faults(machineId, reply),
    (send || mayBreak) && fill(reply, h("p.notice.muted", t("The reply appears here."))),
    tabs({
      Now: () => [output.current, now, output.closed],
      Messages: () => messages(base, machineId),
      Refused: () => messages(base, machineId, true),
    }, null, { Now: t("Now"), Messages: t("Messages"), Refused: tc("messages", "Refused") }),
  ];
  dialog(machineId, content, { wide: true }).addEventListener("scan", lots.onscan);
}
