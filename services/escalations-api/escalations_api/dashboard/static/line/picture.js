// The line as a row of stations over a belt. Every tile has a fixed size, so no update moves one.

import { nameOfCode } from "../lib/codes.js";
import { h, redraw } from "../lib/dom.js";
import { locale, t, tn, tParts } from "../lib/i18n.js";
import { me } from "../lib/me.js";
import { unitCount } from "../lib/parts.js";
import { since } from "../lib/time.js";
import { fillLevel } from "./output.js";
import { stageList } from "./stages.js";

const MOST_CHIPS = 6;
const MOST_SLOTS = 8;

const LEVELS = ["info", "warning", "critical", "emergency"];
const FLOODS = {
  "alarm-flood": t("It raises too many alarms"),
  "message-flood": t("It sends too many messages"),
};
const TROUBLES = {
  clock: t("Its clock is wrong"),
  gap: t("Some of its messages are missing"),
  "reused-seq": t("It numbers its messages twice"),
  "stalled-queue": t("It is taking no more jobs"),
  "unreadable-result": t("A unit's result could not be read"),
  "unreadable-alarm": t("An alarm could not be read"),
  "unsent-writes": t("Its writes did not reach {erp}", { erp: me.erpName }),
  "count-went-back": t("Its count went back"),
  "count-refused": t("Parts were not counted"),
  "missed-lot": t("A lot change was missed"),
  "late-parts": t("Parts were reported late"),
  "no-container-size": t("Needs a container size"),
};

export const recipeName = (recipe) => recipe && `${recipe.id} v${recipe.version}`;

export const unitsOf = ({ units, unitCount: howMany }) =>
  units.map(({ unitId }) => unitId).join(", ") +
  (howMany > units.length ? ` ${t("and {count} more", { count: howMany - units.length })}` : "");

export const alarmTone = ({ level }) => ["", "warn", "bad", "bad"][LEVELS.indexOf(level)];

/** The machine's state in a word, and its tone. */
export function stateOf({ online, lastSeen, mode, halted, troubles }) {
  if (!online) return lastSeen ? [t("Offline"), "bad"] : [t("Never connected"), "warn"];
  if (troubles.includes("quiet")) return [t("Quiet"), "warn"];
  const isFault = ["faulted", "emergency-stop"].includes(mode);
  if (halted && !isFault) return [halted === "paused" ? t("Paused") : t("Stopped"), "warn"];
  return [mode === "faulted" ? t("Faulted") : mode ? nameOfCode(mode) : t("Online"), isFault ? "bad" : ""];
}

/** What needs somebody, worst first, as `[text, tone]`. */
function concernsOf({ alarms, troubles, online, lastSeen, hasCredentials }, here, { source }) {
  const stopped = here.filter(({ status }) => status === "waiting").length;
  const held = here.filter(({ status }) => status === "held").length;
  const worstFirst = alarms.toSorted((a, b) => LEVELS.indexOf(b.level) - LEVELS.indexOf(a.level));
  const alarmNotes = worstFirst.map((alarm) => [
    `${alarm.level === "info" ? t("Note") : t("Alarm")}: ${alarm.text}`,
    alarmTone(alarm),
  ]);
  return [
    stopped > 0 && [tn("{count} unit stopped", "{count} units stopped", stopped), "bad"],
    held > 0 && [t("{units} on hold", { units: unitCount(held) }), "bad"],
    troubles.includes("held-material") && [t("A lot on hold is loaded"), "bad"],
    troubles.includes("held-container") && [t("Its container is on hold"), "bad"],
    alarmNotes[0],
    // A tile has room for two, and a flood's own alarms would fill it.
    ...troubles.filter((trouble) => FLOODS[trouble]).map((trouble) => [FLOODS[trouble], "warn"]),
    ...alarmNotes.slice(1),
    ...troubles.filter((trouble) => TROUBLES[trouble]).map((trouble) => [TROUBLES[trouble], "warn"]),
    !online && lastSeen && [tParts("Last heard {time} ago", { time: since(lastSeen) }), "bad"],
    !hasCredentials && !online && [source ? t("Waiting for its connector") : t("Needs credentials, from Setup"), "warn"],
  ].filter(Boolean);
}

function jobLines({ jobs, queueDepth, queueLength, recipe }) {
  const job = jobs.find(({ units }) => units.some((unit) => unit.state === "started")) ?? jobs[0];
  const slots = Array.from({ length: Math.min(queueDepth, MOST_SLOTS) }, (_, index) =>
    h(index < jobs.length ? "i.taken" : "i"),
  );
  return [
    h("span.detail", job ? unitsOf(job) : h("span.muted", t("No job"))),
    h("span.detail.muted.small", recipeName(job?.recipe ?? recipe)),
    h(
      "span.slots.small",
      h("span", slots),
      t("{some} of {all}", { some: jobs.length, all: queueDepth }),
      queueLength > 0 && `, ${t("{count} waiting", { count: queueLength })}`,
    ),
  ];
}

function outputLines(machine, { then }) {
  const { order, container, containerSize } = machine;
  const { text, bar } = fillLevel(machine);
  return [
    h("span.detail", order ? [order.orderRef, order.part && ` · ${order.part}`] : h("span.muted", t("No order"))),
    h("span.detail.muted.small", then.length > 0 && t("Then {stations}", { stations: then.join(" → ") })),
    h("span.slots.small", container || containerSize ? [bar, text] : t("{parts} made", { parts: machine.count.good.toLocaleString(locale) })),
  ];
}

function machineFace(machine, here, spec) {
  const { machineId, process } = machine;
  const [state, stateTone] = stateOf(machine);
  const concerns = concernsOf(machine, here, spec);
  const tone =
    ["bad", "warn"].find((each) => [stateTone, ...concerns.map(([, its]) => its)].includes(each)) ?? "";
  return h(
    `span.face.${tone}`,
    h("span.name", h("strong", machineId), h("span.muted", process)),
    h(`span.state.${stateTone}`, { "data-mode": machine.online && !machine.halted && machine.mode }, state),
    machine.takesJobs && !machine.container ? jobLines(machine) : outputLines(machine, spec),
    h(
      "span.concerns.small",
      concerns.slice(0, 2).map(([text, its]) => h(`span.${its}`, text)),
    ),
  );
}

function peopleFace({ exit, receivers }, units) {
  const due = (role) =>
    units.filter(({ nextStation, status }) => nextStation === role && status === "moving").length;
  const person = (role, what) =>
    h(
      "span.person",
      h("span.name", h("strong", role), h("span.muted", what)),
      h("span.muted", due(role) ? t("{units} coming", { units: unitCount(due(role)) }) : t("Nothing coming")),
    );
  const others = receivers.filter((role) => role !== exit).toSorted((a, b) => due(b) - due(a));
  return h(
    "span.face",
    person(exit, t("exit")),
    others.slice(0, 2).map((role) => person(role, t("by hand"))),
  );
}

function belt(here) {
  const isStopped = ({ status }) => status === "waiting" || status === "held";
  const stoppedFirst = here.toSorted((a, b) => isStopped(b) - isStopped(a));
  const chips = stoppedFirst
    .slice(0, MOST_CHIPS)
    .map((unit) => h(isStopped(unit) ? "span.chip.bad" : "span.chip", unit.unitId));
  return [h("span.chips", chips), here.length > 2 && h("span.muted", unitCount(here.length))];
}

/** Gives the element, with `update(board)`. A tap on a machine calls `open(machineId)`. */
export function picture(line, stages, open) {
  const station = (tile) => ({ tile, under: h(".belt.small") });
  const machines = line.machines.map(({ machineId }) =>
    station(h("button.tile", { type: "button", onclick: () => open(machineId) })),
  );
  const people = station(h(".tile.people"));
  const drawn = ({ tile, under }) => h(".station", tile, under);
  const byId = new Map(line.machines.map(({ machineId }, index) => [machineId, machines[index]]));
  const element = stageList(line, stages, (machineId) => drawn(byId.get(machineId)), drawn(people));

  function update(board) {
    const at = Map.groupBy(board.units, ({ station: name }) => name);
    board.machines.forEach((machine, index) => {
      const here = at.get(machine.machineId) ?? [];
      redraw(machines[index].tile, [machine, here], () => machineFace(machine, here, line.machines[index]));
      redraw(machines[index].under, here, belt);
    });
    redraw(people.tile, board.units, (units) => peopleFace(line.roles, units));
    redraw(
      people.under,
      [...new Set([line.roles.exit, ...line.roles.receivers])].flatMap((role) => at.get(role) ?? []),
      belt,
    );
  }

  return Object.assign(element, { update });
}
