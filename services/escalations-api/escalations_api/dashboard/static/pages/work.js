// My work. While somebody is touching or typing, nothing moves: new rows go below and ended ones keep their
// place.

import { button } from "../lib/buttons.js";
import { arrange, fill, h, page, redraw, tools } from "../lib/dom.js";
import { t } from "../lib/i18n.js";
import { mayLackNews } from "../lib/live.js";
import { floorRoles, holds, me } from "../lib/me.js";
import { isCalling, myRows, state, watch } from "../lib/my-rows.js";
import { empty, notice } from "../lib/parts.js";
import { isStill, land, moving } from "../lib/steady.js";
import { setSound, soundIsBlocked, soundIsOn } from "../shell/sound.js";
import { callOut } from "../shell/urgent.js";
import { Card } from "../work/card.js";
import { endOf, isMissed, onOutcome, outcomes, unsettled } from "../work/outcomes.js";
import { helpCalls, helpHint } from "../work/help.js";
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
let asksForTouch = false;
const sound = button("", () => setSound(!soundIsOn() || asksForTouch), "quiet");
const scanned = scannedWork(cards, settle);

const isInUse = () => !isStill(page) || list.querySelector(".armed, :is(input:not([type]), textarea):focus");

function absorb() {
  const rows = myRows();
  const ids = new Set(rows.map(({ id }) => id));
  for (const row of [...rows, ...unsettled()]) {
    if (cards.has(row.id)) {
      if (ids.has(row.id) && !row.endedAt) cards.get(row.id).update(row);
    } else {
      const { element } = cards.set(row.id, new Card(row)).get(row.id);
      list.append(isStill(page) ? element : land(element));
    }
  }
  for (const [id, card] of cards) if (!ids.has(id)) card.end(endOf(id));
  tick();
}

function settle() {
  const staying = new Set(unsettled().map(({ id }) => id));
  const isRead = ({ endedAt }) => endedAt && performance.now() - endedAt > OUTCOME_MS;
  for (const [id, card] of cards) if (isRead(card) && !staying.has(id)) cards.delete(id);
  const order = scanned.first(myRows()).map(({ id }) => cards.get(id).element);
  const shown = [...list.children];
  // An answer that is only saved goes below the work that waits.
  for (const [id, card] of cards) {
    const place = isRead(card) && !isMissed(id) ? order.length : shown.indexOf(card.element);
    if (card.endedAt) order.splice(place, 0, card.element);
  }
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
  redraw(foot, [state.loaded && outcomes.loaded && !cards.size && !mayLackNews(), state.more, problem], drawFoot);
  asksForTouch = soundIsBlocked();
  const label = asksForTouch ? t("Touch the page to allow sound") : soundIsOn() ? t("Sound is on") : t("Sound is off");
  redraw(sound, label, () => label);
}

fill(tools, scanned.lookUp, sound);
fill(page, helpCalls, list, foot, helpHint);
watch(absorb);
onOutcome(absorb);
setInterval(tick, TICK_MS);
