// Follows answers beyond the tap: saved, carried out or not, and mine that did not count.

/** @import { Problem } from "../lib/api.js" */
/** @import { Row } from "../lib/row-kinds.js" */
import { rows } from "../lib/api.js";
import { report } from "../lib/buttons.js";
import { fromJson, toJson } from "../lib/json.js";
import { on } from "../lib/live.js";
import { me } from "../lib/me.js";
import { ending, learn } from "../lib/my-rows.js";
import { now } from "../lib/time.js";

const MOST_SAVED = 50;
const MOST_STORED = 10;
const MOST_FOLLOWED = 1000;
const SAVED_SHOWN_MS = 12 * 3_600_000;
const STORED = `floorline.missed.${me.csrf.slice(0, 12)}`; // for this sign-in only

/** @type {Map<string, Row>} Ended rows, each in the latest state that this page has heard of. */
const followed = new Map();
/** @type {Map<string, { row: Row, resolution: unknown }>} My answers that have not been accepted. */
const attempts = new Map();
/** @type {Map<string, Row>} Rows on which my answer did not count, until I dismiss them. */
const missed = new Map(fromJson(sessionStorage.getItem(STORED) ?? "[]"));
/** @type {Set<string>} The rows that I may answer, among those whose answer has been seen as saved. */
const saved = new Set();

let changed = () => {};
export const outcomes = { loaded: false };

/** @param {() => void} listener */
export function onOutcome(listener) {
  changed = listener;
}

/** @param {string} id */
export const endOf = (id) => followed.get(id) ?? missed.get(id) ?? ending(id);

/** @param {string} id */
export const isMissed = (id) => missed.has(id);

/** The ended rows that stay on the page. */
export const unsettled = () => [
  ...missed.values(),
  ...[...saved].flatMap((id) => {
    const row = followed.get(id);
    return row?.outcome === "saved" && now() - Date.parse(row.endedAt ?? "") < SAVED_SHOWN_MS ? [row] : [];
  }),
];

function store() {
  sessionStorage.setItem(STORED, toJson([...missed].slice(-MOST_STORED)));
  changed();
}

/** @param {Row} row */
export function markMissed(row) {
  missed.set(row.id, row);
  store();
}

/** @param {string} id */
export function dismiss(id) {
  missed.delete(id);
  store();
}

/** @param {Row} row */
function follow(row) {
  const [before, attempt] = [followed.get(row.id), attempts.get(row.id)];
  if (!row.endedAt || !(row.outcome || attempt)) return;
  const isMine = row.resolvedBy === me.name;
  attempts.delete(row.id);
  if (attempt && !(isMine && toJson(row.resolution) === toJson(attempt.resolution))) markMissed(row);
  if (before && before.outcome !== "saved") return; // a reply can be older than what the stream has told
  followed.set(row.id, row);
  if (followed.size > MOST_FOLLOWED) forget([...followed.keys()][0]);
  if (row.outcome === "saved" && (isMine || ending(row.id))) saved.add(row.id);
  if (row.outcome !== "saved") saved.delete(row.id);
  if (row.outcome === "not-carried-out" && isMine) markMissed(row);
  changed();
}

/** @param {string} id */
function forget(id) {
  followed.delete(id);
  saved.delete(id);
}

/** @param {string} id */
async function reread(id) {
  try {
    const row = await rows.get(`/api/escalations/${encodeURIComponent(id)}`);
    learn(row);
    follow(row);
  } catch (error) {
    report(error, (/** @type {Problem} */ { status }) => {
      if (status !== 404) return;
      const attempt = attempts.get(id);
      attempts.delete(id);
      forget(id);
      if (attempt) markMissed(attempt.row); // it has moved to a role that I do not have
    });
  }
}

/**
 * Sends my answer. If the row has ended or gone meanwhile, that is shown on its card and is no error.
 * @param {Row} row
 * @param {Record<string, unknown>} resolution
 */
export async function answer(row, resolution) {
  attempts.set(row.id, { row, resolution });
  try {
    const answered = await rows.post(`/api/escalations/${encodeURIComponent(row.id)}/resolve`, {
      resolution,
    });
    attempts.delete(row.id);
    learn(answered);
    follow(answered);
  } catch (error) {
    const { code } = /** @type {Problem} */ (error);
    if (code === "row-ended" || code === "not-found") await reread(row.id);
    if (attempts.has(row.id)) throw error;
  }
}

async function load() {
  try {
    const items = await rows.all("/api/escalations", { saved: true }, MOST_SAVED);
    const listed = new Set(items.map(({ id }) => id));
    for (const row of items) {
      follow(row);
      if (followed.get(row.id)?.outcome === "saved") saved.add(row.id);
    }
    await Promise.all([...saved, ...attempts.keys()].filter((id) => !listed.has(id)).map(reread));
    outcomes.loaded = true;
    changed();
  } catch (error) {
    report(error, () => {}); // the next `sync` tries again
  }
}

on("row", follow);
on("sync", load);
load();
