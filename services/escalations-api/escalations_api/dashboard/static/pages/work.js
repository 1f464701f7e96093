// My work. While somebody is touching or typing, nothing moves: new rows go below and ended ones keep their
// place.

import { button } from "../lib/buttons.js";
import { arrange, fill, h, page, redraw, tools } from "../lib/dom.js";
import { t } from "../lib/i18n.js";
import { floorRoles, holds, me } from "../lib/me.js";
import { ending, isCalling, myRows, state, watch } from "../lib/my-rows.js";
import { empty, notice } from "../lib/parts.js";
import { isStill, land, moving } from "../lib/steady.js";
import { callOut, mayPlay, setSound, soundIsOn } from "../shell/urgent.js";
import { Card } from "../work/card.js";
import { scannedWork } from "../work/scanned.js";

const OUTCOME_MS = 2000;
const TICK_MS = 250;

/** Where somebody with no role on the floor usually works. */
const DESKS = [
  ["quality", "/trace", t("Trace a unit or a lot")],
  ["approver", "/outbox?state=awaiting_approval", t("See the writes to approve")],
  ["integrator", "/webhooks", t("Open the webhooks")],
];

const cards = new Map();
const list = h(".stack");
const foot = h("div");
const sound = button("", () => setSound(!soundIsOn()), "quiet");
const scanned = scannedWork(cards, settle);

const isInUse = () => !isStill(page) || list.querySelector(".armed, :is(input:not([type]), textarea):focus");

function absorb() {
  const rows = myRows();
  const ids = new Set(rows.map(({ id }) => id));
  for (const [id, card] of cards) if (!ids.has(id)) card.end(ending(id));
  for (const row of rows) {
    if (cards.has(row.id)) {
      cards.get(row.id).update(row);
    } else {
      const { element } = cards.set(row.id, new Card(row)).get(row.id);
      list.append(isStill(page) ? element : land(element));
    }
  }
  tick();
}

function settle() {
  for (const [id, { endedAt }] of cards)
    if (endedAt && performance.now() - endedAt > OUTCOME_MS) cards.delete(id);
  const order = scanned.first(myRows()).map(({ id }) => cards.get(id).element);
  const shown = [...list.children];
  for (const { element, endedAt } of cards.values())
    if (endedAt) order.splice(shown.indexOf(element), 0, element);
  const stale = [...cards.values()].filter((card) => card.isStale);
  if (
    !stale.length &&
    order.length === shown.length &&
    order.every((element, index) => element === shown[index])
  )
    return;
  moving(list, () => {
    stale.forEach((card) => card.reshape());
    arrange(list, order);
  });
}

function isInSight({ id }) {
  const { top } = cards.get(id).element.getBoundingClientRect();
  return top >= 0 && top < innerHeight - 200;
}

function showTheUrgent() {
  settle();
  const unseen = myRows()
    .filter(isCalling)
    .find((row) => !isInSight(row));
  if (unseen) cards.get(unseen.id).element.scrollIntoView({ block: "center" });
}

function drawFoot([isEmpty, more, problem]) {
  if (problem) return notice(problem, "warn");
  if (more) return notice(t("More work is waiting. It comes up as this is answered."));
  if (!isEmpty) return null;
  if (!me.isAdmin && !me.grants.some(({ access }) => access === "work"))
    return empty(t("You have no role yet"), t("Work comes to roles, such as line-operator. Ask an admin for yours."));
  const desk = !me.isAdmin && !floorRoles.length && DESKS.find(([role]) => holds(role));
  return empty(
    t("Nothing is waiting for you"),
    t("Leave this page open. Work appears here the moment that it needs you."),
    desk && h("a.button", { href: desk[1] }, desk[2]),
  );
}

function tick() {
  if (!isInUse()) settle();
  callOut(
    myRows()
      .filter(isCalling)
      .filter((row) => !isInSight(row)).length,
    showTheUrgent,
  );
  const problem = state.problem?.code === "no-connection" ? null : state.problem?.message;
  redraw(foot, [state.loaded && !cards.size, state.more, problem], drawFoot);
  const label = !soundIsOn() ? t("Sound is off") : mayPlay() ? t("Sound is on") : t("Touch the page to allow sound");
  redraw(sound, label, () => label);
}

fill(tools, scanned.lookUp, sound);
fill(page, list, foot);
watch(absorb);
setInterval(tick, TICK_MS);
