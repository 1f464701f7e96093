import { outbox } from "../lib/api.js";

let workcenters;

/** Writes or moves with what the page needs beside them: `statusName`, and `afterRestore` from the sender. */
export async function annotated(entries) {
  const { paused } = await outbox.get("/api/sender");
  workcenters ??= await outbox.all("/api/workcenters");
  const nameOf = ({ workcenter, statusKey }) =>
    workcenters
      .find(({ id }) => id === workcenter)
      ?.statuses.find(({ key }) => String(key) === String(statusKey))?.name;
  return entries.map((entry) => ({
    ...entry,
    statusName: nameOf(entry),
    afterRestore: paused?.afterRestore,
  }));
}
