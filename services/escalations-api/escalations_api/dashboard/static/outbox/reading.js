import { outbox } from "../lib/api.js";
import { statusNameOf } from "../lib/entries.js";
import { holds } from "../lib/me.js";

let workcenters;

/** The ids of those that I may approve. That depends on the lines that name each workcenter, so the API is asked. */
async function approvable(entries) {
  if (!holds("approver") || !entries.some(({ state }) => state === "awaiting_approval")) return new Set();
  return new Set((await outbox.all("/api/writes", { approvable: true })).map(({ id }) => id));
}

/** Writes or moves with what the page needs beside them: `statusName`, `approvable` and `afterRestore`. */
export async function annotated(entries) {
  const { paused } = await outbox.get("/api/sender");
  workcenters ??= await outbox.all("/api/workcenters");
  const mine = await approvable(entries);
  return entries.map((entry) => ({
    ...entry,
    statusName: statusNameOf(entry, workcenters),
    approvable: entry.state === "awaiting_approval" && mine.has(entry.id),
    afterRestore: paused?.afterRestore,
  }));
}
