// A shared tablet's lock screen, which shows and sounds the station's urgent work.
//
// A page locks in place, because after a navigation a browser may refuse sound until somebody touches it.

/** @import { Outages } from "../lib/outage-causes.js" */
/** @import { Row } from "../lib/row-kinds.js" */
/** @import { Reply } from "./calls.js" */
import { fill, h, redraw } from "../lib/dom.js";
import { t, tn, tParts } from "../lib/i18n.js";
import { me } from "../lib/me.js";
import { explainCauses, explainLostConnection } from "../lib/outage-causes.js";
import { titleOf, waitingSince } from "../lib/row-kinds.js";
import { session } from "../lib/session.js";
import { since } from "../lib/time.js";
import { chime, setSound, soundIsBlocked, soundIsOn } from "../shell/sound.js";
import { keepAwake } from "../shell/wake-lock.js";
import { callTablet } from "./calls.js";
import { passwordForm } from "./password-form.js";

const POLL_MS = 2000;
const REMIND_MS = 30_000;
const MESSAGE_MS = 8000;

const addressInUse = { path: document.body.matches(".floor") ? location.pathname : "/", query: "" };
const list = h(".stack");
const warnings = h(".stack.tight", { role: "alert" });
const message = h("p.error", { role: "alert" });

/** @type {string[]} */
let callingIds = [];
let chimedAt = -Infinity;
let messageTimer = 0;

/** @param {string} text */
export function showMessage(text) {
  message.textContent = text;
  clearTimeout(messageTimer);
  messageTimer = setTimeout(() => message.replaceChildren(), MESSAGE_MS);
}

/** Takes the person's work off the page, and stops the page's scripts from loading or sending more. */
function wipe() {
  if (session.locked) return;
  session.locked = true;
  addressInUse.query = document.body.matches(".floor") ? location.search : "";
  history.replaceState(null, "", addressInUse.path);
  for (const dialog of document.querySelectorAll("dialog")) dialog.remove();
  for (const part of document.querySelectorAll("#page, #tools, #account")) part.replaceChildren();
  document.body.className = "floor locked";
  document.title = `${t("Locked")} · Floorline`;
}

/**
 * Loads the page for whoever has signed in: My work if something is urgent, or else the page that was in use.
 * @param {boolean} isSameOperator
 */
export function unlock(isSameOperator) {
  wipe();
  if (!isSameOperator) sessionStorage.clear();
  location.replace(callingIds.length ? "/" : addressInUse.path + (isSameOperator ? addressInUse.query : ""));
}

/** @param {Row} row */
const workCard = (row) =>
  h(
    row.claimedBy ? "article.card" : "article.card.calling",
    h(
      "p.muted",
      tParts("Waiting {time}", { time: since(waitingSince(row)) }),
      row.claimedBy && ` · ${t("{name} has taken this", { name: row.claimedBy })}`,
    ),
    h("h2", titleOf(row)),
  );

/** @param {Row[]} work */
function showWork(work) {
  const before = callingIds;
  callingIds = work.filter(({ claimedBy }) => !claimedBy).map(({ id }) => id);
  const { length } = callingIds;
  if (callingIds.some((id) => !before.includes(id)) || (length && performance.now() - chimedAt > REMIND_MS)) {
    chimedAt = performance.now();
    chime();
  }
  redraw(list, work, () => [
    length > 0 &&
      h("h2.bad", tn("{count} urgent item needs an answer", "{count} urgent items need an answer", length)),
    work.map(workCard),
  ]);
}

/** @param {boolean} endsSession Whether the server has yet to end the session */
async function poll(endsSession) {
  const lock = endsSession ? await callTablet("POST", "lock") : undefined;
  const mustRetry = lock !== undefined && (lock.status === 0 || lock.status >= 500);
  /** @type {Reply<{ items: Row[] } & Outages>} */
  const { status, answer, code } = await callTablet("GET", "work");
  if (status === 401) return location.reload(); // the tablet has been revoked
  if (answer) showWork(answer.items);
  const texts = [
    !answer && t("Connection lost. Urgent work may be missing from this screen."),
    explainLostConnection(code),
    answer?.down.length && t("Part of Floorline is not answering, so this page may be missing news."),
    answer && explainCauses(answer),
    soundIsBlocked() && t("Touch the page to allow sound"),
  ];
  redraw(warnings, texts, () => texts.filter(Boolean).map((text) => h("p.notice.warn", text)));
  setTimeout(poll, POLL_MS, mustRetry);
}

/** @param {{ endsSession?: boolean, error?: string }} [options] `error` is about a password */
export function lock({ endsSession = false, error = "" } = {}) {
  if (session.locked) return;
  wipe();
  if (!soundIsOn()) setSound(true); // the last person's choice must not silence the station
  keepAwake();
  const prompt = fill(
    h("section.card.stack"),
    h("p.muted", `${me.tablet.lineId} · ${me.tablet.stationId}`),
    h("h1", t("Scan your badge")),
    message,
    passwordForm(addressInUse.path, error),
  );
  document.body.append(h("main", { id: "lock" }, warnings, prompt, list));
  poll(endsSession);
}
