// What the card of an ended row says. Only my own answer gets a tick, and only once it is carried out.

/** @import { Row } from "../lib/row-kinds.js" */
import { button } from "../lib/buttons.js";
import { nameOfCode } from "../lib/codes.js";
import { h } from "../lib/dom.js";
import { t } from "../lib/i18n.js";
import { me } from "../lib/me.js";
import { words } from "../lib/parts.js";
import { isOwn } from "../lib/row-kinds.js";
import { land } from "../lib/steady.js";
import { dismiss } from "./outcomes.js";
import { unitIdsOf, unitList } from "./units.js";

/** @param {Row} row */
function answerOf(row) {
  const { decision, received, units } = row.resolution ?? {};
  if (received === false) return t("Problem reported");
  const nameOf = isOwn(row) ? nameOfCode : words;
  const what = typeof decision === "string" ? nameOf(decision) : received ? t("Received") : t("Answered");
  const isForSome = received === undefined && Array.isArray(units) && units.length < unitIdsOf(row).length;
  return isForSome ? t("{answer} for {units}", { answer: what, units: unitList(units) }) : what;
}

/** @param {Row | undefined} row */
function howItEnded(row) {
  if (!row?.endedAt) return t("No longer waiting for you");
  if (row.status !== "resolved") return row.status === "expired" ? t("Expired") : t("Cancelled");
  if (row.resolvedBy === "floorline") return t("Closed by Floorline");
  const isMine = row.resolvedBy === me.name;
  const values = { answer: answerOf(row), name: row.resolvedBy };
  const answer = isMine ? t("{answer}, by you", values) : t("{answer}, by {name}", values);
  if (row.outcome === "saved") return t("Saved, not carried out yet: {answer}", { answer });
  if (row.outcome === "not-carried-out") return t("Not carried out: {answer}", { answer });
  return isMine ? `✓ ${answer}` : answer;
}

/** @param {Row} row */
function whyMissed(row) {
  const values = { answer: answerOf(row), name: row.resolvedBy };
  if (row.resolvedBy === me.name && row.outcome === "not-carried-out")
    return t("Your answer ({answer}) was not carried out in full. Check the line.", values);
  if (row.status !== "resolved" || row.resolvedBy === "floorline")
    return t("Your answer did not count. This was no longer waiting for you.");
  return t("Your answer did not count. {name} answered first: {answer}", values);
}

/**
 * @param {Row | undefined} row
 * @param {boolean} isMissed
 */
export function ending(row, isMissed) {
  if (!row || !isMissed) return howItEnded(row);
  return [h("span", { role: "alert" }, whyMissed(row)), land(button(t("Dismiss"), () => dismiss(row.id)))];
}
