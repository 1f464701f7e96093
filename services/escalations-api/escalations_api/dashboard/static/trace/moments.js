// Turns each service's records into moments of one timeline: `{at, kind, title, details, tone, link}`.

import { causeOf, nameOfCode } from "../lib/codes.js";
import { h } from "../lib/dom.js";
import { describe, STATES } from "../lib/entries.js";
import { t, tc, tParts, translatedReason } from "../lib/i18n.js";
import { me } from "../lib/me.js";
import { readable } from "../lib/problems.js";
import { isOwn, titleOf } from "../lib/row-kinds.js";
import { span } from "../lib/time.js";
import { holdMoment, packingMoment } from "./hold-and-packing-steps.js";
import { measurementList } from "./measurements.js";
import { traceLink } from "./places.js";
import { correctionNotes, timeNote } from "./work-step.js";

const RESULTS = { ok: [t("Finished")], reject: [t("Rejected"), "bad"], unknown: [t("Result unknown"), "warn"] };

function work(step) {
  const { at, machine, by, process, recipe, result, reason, quantity, materials } = step;
  const [verb, tone] = RESULTS[result];
  const person = by && by !== machine ? `, ${t("by {by}", { by })}` : "";
  const what = t("{what} at {station}", { what: verb, station: machine ?? t("a station") }) + person;
  return {
    at,
    kind: t("Work"),
    title: step.withdrawn ? t("Withdrawn: {what}", { what }) : what,
    tone: step.withdrawn ? "withdrawn" : tone,
    step,
    details: [
      [
        reason && translatedReason(reason),
        quantity != null && t("counted {quantity}", { quantity }),
        process !== machine && process,
        recipe && t("recipe {id} v{version}", { id: recipe.id, version: recipe.version }),
      ]
        .filter(Boolean)
        .join(" · "),
      ...measurementList(step),
      ...materials.map(({ material, lot }) => h("span", tParts("Used {material} of the lot {lot}", { material, lot: traceLink(lot) }))),
      step.lotsUnknown && !step.withdrawn && h("span.doubt", t("Which lots it used here is not fully known.")),
      timeNote(step),
      ...correctionNotes(step),
    ],
  };
}

function hop({ at, machine, fromMachine, by, status, received, errorCode }) {
  const from = fromMachine ? ` ${t("from {station}", { station: fromMachine })}` : "";
  if (status === "pending") return { at, kind: t("Hop"), title: t("On its way{from} to {machine}", { from, machine }) };
  if (received)
    return {
      at,
      kind: t("Hop"),
      title: t("Arrived at {machine}{from}", { machine, from }),
      details: [by !== machine && t("Received by {by}", { by })],
    };
  const cause = causeOf(errorCode ?? status);
  return {
    at,
    kind: t("Hop"),
    title: t("Did not reach {machine}{from}: {cause}", { machine, from, cause }),
    details: [by && ![machine, "floorline"].includes(by) && t("Reported by {by}", { by })],
    tone: "warn",
  };
}

/** A row that somebody was asked to answer is two moments: the question, and how it ended. */
function question(step) {
  const { kind, at, openedAt, role, status, by, decision, note } = step;
  const stop = kind === "decision";
  const asked = {
    at: openedAt,
    kind: stop ? tc("noun", "Stop") : t("Request"),
    title: titleOf(step),
    tone: stop ? "bad" : "",
  };
  if (status === "pending") return [{ ...asked, details: [t("Waiting for {role}", { role })] }];
  const title = decision
    ? stop && decision === "accept"
      ? t("{by} found it good", { by })
      : t("{by} chose {decision}", { by, decision: isOwn(step) ? nameOfCode(decision).toLowerCase() : decision })
    : status === "resolved"
      ? stop
        ? t("{by} answered for other units", { by })
        : t("{by} answered", { by })
      : nameOfCode(status);
  const took = t("After {time}", { time: span((new Date(at) - new Date(openedAt)) / 1000) });
  return [
    asked,
    { at, kind: stop ? t("Decision") : t("Request"), title, details: [note ? `${took}: “${note}”` : took] },
  ];
}

const BY_KIND = {
  work,
  hop,
  packed: packingMoment,
  unpacked: packingMoment,
  hold: holdMoment,
  release: holdMoment,
};

export const ofStep = (step) => (BY_KIND[step.kind] ?? question)(step);

/** For somebody who may read only the rows of their roles. */
export function ofRow(row, unitId) {
  const { decision, note, units } = row.resolution ?? {};
  const isForOthers = Array.isArray(units) && !units.includes(unitId);
  return question({
    ...row,
    kind: row.type === "handoff-error" ? "decision" : "row",
    at: row.endedAt,
    openedAt: row.createdAt,
    by: row.resolvedBy,
    ...(!isForOthers && { decision, note }),
  });
}

export const ofClearing = ({ at, by, note }) => ({
  at,
  kind: t("Quality"),
  title: t("{by} cleared the reject", { by }),
  details: [`“${note}”`],
});

export function ofEntry(entry) {
  const [state, tone] = STATES[entry.state];
  const what = entry.workcenter
    ? t("{what} on {workcenter}", { what: describe(entry), workcenter: entry.workcenter })
    : describe(entry);
  const numbered = entry.transactionNo && !entry.result.includes(entry.transactionNo);
  return {
    at: entry.updatedAt,
    kind: me.erpName,
    title: `${what}: ${state.toLowerCase()}`,
    tone: tone === "done" ? "" : tone,
    details: [
      readable(entry.result),
      numbered && t("{erp} transaction {transactionNo}", { erp: me.erpName, transactionNo: entry.transactionNo }),
      entry.approvedBy && t("Approved by {approvedBy}", { approvedBy: entry.approvedBy }),
    ],
    link: `/outbox?id=${entry.id}`,
  };
}

export function ofExecution({ id, createdAt, scriptName, scriptVersion, event, outcome, error }) {
  return {
    at: createdAt,
    kind: t("Hook"),
    title: t("{script} v{version} ran: {outcome}", {
      script: scriptName,
      version: scriptVersion,
      outcome: nameOfCode(outcome).toLowerCase(),
    }),
    tone: error ? "warn" : "",
    details: [event, error],
    link: `/executions?id=${id}`,
  };
}

export function ofDelivery({ webhookId, webhookName, eventType, outcome, endedAt, attemptCount }) {
  const receiver = webhookName ?? t("a webhook since removed");
  const delivered = outcome === "delivered";
  return {
    at: endedAt,
    kind: "Webhook",
    title: delivered
      ? t("Delivered to {receiver}", { receiver })
      : t("Not delivered to {receiver}: {outcome}", { receiver, outcome: nameOfCode(outcome).toLowerCase() }),
    tone: delivered ? "" : "warn",
    details: [attemptCount > 1 ? t("{event} ({count} attempts)", { event: eventType, count: attemptCount }) : eventType],
    link: webhookName && `/webhooks?id=${webhookId}`,
  };
}

/** Oldest first. Deliveries that follow one another to the same receiver make one moment. */
export function inOrder(moments) {
  const ordered = [];
  const timeOf = ({ placedAt, at }) => new Date(placedAt ?? at);
  for (const moment of moments.toSorted((a, b) => timeOf(a) - timeOf(b))) {
    const last = ordered.at(-1);
    if (moment.kind === "Webhook" && last?.title === moment.title)
      last.details = [`${last.details[0]}, ${moment.details[0]}`];
    else ordered.push({ ...moment });
  }
  return ordered;
}
