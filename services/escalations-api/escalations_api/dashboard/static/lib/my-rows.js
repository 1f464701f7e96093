// The pending rows of my roles, kept current on every page.

import { rows } from "./api.js";
import { report } from "./buttons.js";
import { isCalledIn, isJustCalledIn } from "./ladder.js";
import { on } from "./live.js";
import { may, me } from "./me.js";
import { byUrgency } from "./row-kinds.js";

const MOST = 200;
const SPACING_MS = 500;
const ENDED_KEPT = 2000;
const MAYBE_FOR_A_MACHINE = ["handoff", "machine-command"];

const listeners = [];
const ended = new Map();
let pending = new Map();
let heardWhileLoading = null;
let loadAgain = false;

export const state = { loaded: false, more: false, problem: null };

export const myRows = () => [...pending.values()].sort(byUrgency);

/** How a row that was mine ended, if this page heard of it. */
export const ending = (id) => ended.get(id);

/** Urgent or brought to me by its ladder, and nobody has taken it. */
export const isCalling = (row) =>
  row.claimedBy ? row.claimedBy !== me.name && isJustCalledIn(row) : row.priority === 1 || isCalledIn(row);

export function watch(listener) {
  listeners.push(listener);
  listener();
}

const tell = () => listeners.forEach((listener) => listener());

function apply(row) {
  if (row.status === "pending" && !ended.has(row.id) && (may(row.role, row.metadata) || isCalledIn(row)))
    return pending.set(row.id, row);
  if (pending.delete(row.id) && row.endedAt) ended.set(row.id, row);
  if (ended.size > ENDED_KEPT) ended.delete(ended.keys().next().value);
}

/** Takes a row as the stream or an answer gave it. */
export function learn(row) {
  // An admin has every role, the machines' too. Only the list can tell which rows are for people.
  if (me.isAdmin && !pending.has(row.id) && MAYBE_FOR_A_MACHINE.includes(row.type)) {
    if (row.status === "pending" && !row.claimedBy) load();
    else if (row.endedAt) heardWhileLoading?.push(row);
    return;
  }
  heardWhileLoading?.push(row);
  apply(row);
  tell();
}

/** Takes rows that a query found beyond those that the list holds. */
export function adopt(found) {
  found.filter(({ id }) => !pending.has(id)).forEach(apply);
  tell();
}

async function load() {
  loadAgain = true;
  while (loadAgain && !heardWhileLoading) {
    [loadAgain, heardWhileLoading] = [false, []];
    try {
      const wanted = { workable: true, forPeople: me.isAdmin, order: "urgent" };
      const found = await rows.all("/api/escalations", wanted, MOST + 1);
      const items = found.slice(0, MOST);
      pending = new Map(items.filter(({ id }) => !ended.has(id)).map((row) => [row.id, row]));
      heardWhileLoading.forEach(apply); // the list may be older than these
      Object.assign(state, { loaded: true, more: found.length > MOST, problem: null });
    } catch (error) {
      report(error, (problem) => (state.problem = problem));
    }
    tell();
    await new Promise((resolve) => setTimeout(resolve, SPACING_MS));
    heardWhileLoading = null;
  }
}

on("row", learn);
on("gone", learn);
on("sync", load);
load();
