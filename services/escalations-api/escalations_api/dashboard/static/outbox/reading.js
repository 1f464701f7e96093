import { outbox } from "../lib/api.js";
import { statusNameOf } from "../lib/entries.js";

let workcenters;

/** Writes or moves with what the page needs beside them: `statusName`, and `afterRestore` from the sender. */
export async function annotated(entries) {
  const { paused } = await outbox.get("/api/sender");
  workcenters ??= await outbox.all("/api/workcenters");
  return entries.map((entry) => ({
    ...entry,
    statusName: statusNameOf(entry, workcenters),
    afterRestore: paused?.afterRestore,
  }));
}
