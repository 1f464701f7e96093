// What a row's ladder means for the person who is signed in.

/** @import { Row } from "./row-kinds.js" */
import { may } from "./me.js";
import { now } from "./time.js";

const NEW_STEP_MS = 2 * 60_000;

/** @param {Row} row */
const myReachedSteps = (row) =>
  (row.ladder ?? []).filter(
    ({ role, reachedAt }) => reachedAt && role !== row.role && may(role, row.metadata),
  );

/**
 * Whether the ladder has reached a further role of mine. Nobody's claim then keeps me from answering.
 * @param {Row} row
 */
export const isCalledIn = (row) => myReachedSteps(row).length > 0;

/**
 * Whether that was a moment ago. The row then calls for me even though somebody has claimed it.
 * @param {Row} row
 */
export const isJustCalledIn = (row) =>
  myReachedSteps(row).some(({ reachedAt }) => now() - Date.parse(String(reachedAt)) < NEW_STEP_MS);
