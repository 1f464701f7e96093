// Calls for help from the person's station: a button for each kind, and under it what became of the call.

/** @import { Row } from "../lib/row-kinds.js" */
/** @import { Station } from "../lib/station.js" */
import { rows } from "../lib/api.js";
import { action, button, report } from "../lib/buttons.js";
import { fill, h, redraw } from "../lib/dom.js";
import { t, tParts } from "../lib/i18n.js";
import { on } from "../lib/live.js";
import { floorRoles } from "../lib/me.js";
import { isRaised } from "../lib/row-kinds.js";
import { watchStation } from "../lib/station.js";
import { land } from "../lib/steady.js";
import { now, since } from "../lib/time.js";

const ENDED_SHOWN_MS = 60_000;

/** @type {["maintenance" | "quality" | "material", string, string][]} */
const KINDS = [
  ["maintenance", t("Call maintenance"), t("Maintenance")],
  ["quality", t("Call quality"), t("Quality")],
  ["material", t("Call for material"), t("Material")],
];

/** The latest call of each kind. @type {Map<string | null, Row>} */
const calls = new Map();
/** @type {{ siteId: string, lineId: string, stationId: string } | null} */
let place = null;

const tiles = KINDS.map(() => h(".help-call"));
export const helpCalls = h("section.help-calls", { "aria-label": t("Call for help"), hidden: true }, tiles);
/** Tells somebody who has no station how to get the buttons. */
export const helpHint = h(".row");

/** @param {Row} call */
function statusOf({ status, claimedBy, resolvedBy, createdAt }) {
  if (status === "resolved") return t("{name} has closed your call.", { name: resolvedBy });
  if (status !== "pending") return t("Your call was withdrawn.");
  if (claimedBy) return h("strong", t("{name} has taken your call.", { name: claimedBy }));
  return tParts("Called {time} ago. Nobody has taken it yet.", { time: since(createdAt) });
}

/**
 * @param {typeof KINDS[number]} kind
 * @param {Row | undefined} call
 */
function tileOf([kind, label, name], call) {
  const status = h("p", { role: "status" }, call && statusOf(call));
  if (call?.status !== "pending") {
    const raise = async () => place && learn(await rows.post("/api/help", { kind, ...place }));
    return [action(label, raise), status];
  }
  const withdraw = async () =>
    learn(await rows.post(`/api/escalations/${encodeURIComponent(call.id)}/cancel`, {}));
  // Withdraw takes the place of the button that was just tapped, so it ignores a second tap.
  return [
    land(h(".row.spread.waiting", h("strong", name), action(t("Withdraw"), withdraw, "quiet"))),
    status,
  ];
}

function draw() {
  KINDS.forEach((kind, index) => {
    const latest = calls.get(kind[0]);
    const call = latest?.endedAt && now() - Date.parse(latest.endedAt) > ENDED_SHOWN_MS ? undefined : latest;
    redraw(tiles[index], [call?.id, call?.status, call?.claimedBy], () => tileOf(kind, call));
  });
}

/** @param {Row} row */
function learn(row) {
  const isHere = place && Object.entries(place).every(([name, value]) => row.metadata[name] === value);
  if (!isHere || !isRaised(row, "help")) return;
  const known = calls.get(row.subtype);
  const isOutdated = known && (known.id === row.id ? known.endedAt : row.endedAt && !known.endedAt);
  if (!isOutdated) calls.set(row.subtype, row);
  draw();
}

/** Catches up on what the stream may have missed. */
async function load() {
  if (!place) return;
  const facets = JSON.stringify(place);
  try {
    const items = await rows.all("/api/escalations", { type: "help", status: "pending", facets });
    const gone = [...calls.values()].filter(
      ({ id, endedAt }) => !endedAt && !items.some((row) => row.id === id),
    );
    for (const { id } of gone) learn(await rows.get(`/api/escalations/${encodeURIComponent(id)}`));
    items.forEach(learn);
  } catch (error) {
    report(error, () => {}); // the page's banner already says that Floorline cannot be reached
  }
  draw();
}

/** @param {Station} station */
function moveTo(station) {
  const { siteId, lineId, stationId } = station ?? {};
  place = siteId && lineId && stationId ? { siteId, lineId, stationId } : null;
  calls.clear();
  helpCalls.hidden = !place;
  const chooseStation = () => document.getElementById("account")?.click();
  const hint = button(t("Sign in at a station to call for help"), chooseStation, "quiet");
  fill(helpHint, !place && floorRoles.length > 0 && hint);
  draw();
  load();
}

watchStation(moveTo);
on("row", learn);
// With no call waiting, a page at rest asks nothing. A tap finds a call that it has missed.
on("sync", () => ([...calls.values()].some(({ endedAt }) => !endedAt) ? load() : draw()));
