// Turns each service's records into moments of one timeline: `{at, kind, title, details, tone, link}`.

import { causeOf, inPlainWords } from "../lib/causes.js";
import { h } from "../lib/dom.js";
import { describe, STATES } from "../lib/entries.js";
import { me } from "../lib/me.js";
import { words } from "../lib/parts.js";
import { span } from "../lib/time.js";
import { holdMoment, packingMoment } from "./hold-and-packing-steps.js";
import { measurementList } from "./measurements.js";
import { traceLink } from "./places.js";
import { correctionNotes, timeNote } from "./work-step.js";

const RESULTS = { ok: ["Finished"], reject: ["Rejected", "bad"], unknown: ["Result unknown", "warn"] };

function work(step) {
  const { at, machine, by, process, recipe, result, reason, quantity, materials } = step;
  const [verb, tone] = RESULTS[result];
  const person = by && by !== machine ? `, by ${by}` : "";
  return {
    at,
    kind: "Work",
    title: `${step.withdrawn ? "Withdrawn: " : ""}${verb} at ${machine ?? "a station"}${person}`,
    tone: step.withdrawn ? "withdrawn" : tone,
    step,
    details: [
      [
        reason,
        quantity != null && `counted ${quantity}`,
        process !== machine && process,
        recipe && `recipe ${recipe.id} v${recipe.version}`,
      ]
        .filter(Boolean)
        .join(" · "),
      ...measurementList(step),
      ...materials.map(({ material, lot }) => h("span", `Used ${material} of the lot `, traceLink(lot))),
      step.lotsUnknown && !step.withdrawn && h("span.doubt", "Which lots it used here is not fully known."),
      timeNote(step),
      ...correctionNotes(step),
    ],
  };
}

function hop({ at, machine, fromMachine, by, status, received, errorCode }) {
  const from = fromMachine ? ` from ${fromMachine}` : "";
  if (status === "pending") return { at, kind: "Hop", title: `On its way${from} to ${machine}` };
  if (received)
    return {
      at,
      kind: "Hop",
      title: `Arrived at ${machine}${from}`,
      details: [by !== machine && `Received by ${by}`],
    };
  const cause = causeOf(errorCode ?? status);
  return { at, kind: "Hop", title: `Did not reach ${machine}${from}: ${cause}`, tone: "warn" };
}

/** A row that somebody was asked to answer is two moments: the question, and how it ended. */
function question({ kind, at, openedAt, type, role, status, description, by, decision, note }) {
  const stop = kind === "decision";
  const asked = {
    at: openedAt,
    kind: stop ? "Stop" : "Row",
    title: description ? inPlainWords(description) : words(type),
    tone: stop ? "bad" : "",
  };
  if (status === "pending") return [{ ...asked, details: [`Waiting for ${role}`] }];
  const title = decision
    ? `${by} ${stop && decision === "accept" ? "found it good" : `chose ${decision}`}`
    : status === "resolved"
      ? `${by} answered${stop ? " for other units" : ""}`
      : `The row was ${status}`;
  const took = `After ${span((new Date(at) - new Date(openedAt)) / 1000)}`;
  return [
    asked,
    { at, kind: stop ? "Decision" : "Row", title, details: [note ? `${took}: “${note}”` : took] },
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
  kind: "Quality",
  title: `${by} cleared the reject`,
  details: [`“${note}”`],
});

export function ofEntry(entry) {
  const [state, tone] = STATES[entry.state];
  const what = `${describe(entry)}${entry.workcenter ? ` on ${entry.workcenter}` : ""}`;
  const numbered = entry.transactionNo && !entry.result.includes(entry.transactionNo);
  return {
    at: entry.updatedAt,
    kind: me.erpName,
    title: `${what}: ${state.toLowerCase()}`,
    tone: tone === "done" ? "" : tone,
    details: [
      entry.result,
      numbered && `${me.erpName} transaction ${entry.transactionNo}`,
      entry.approvedBy && `Approved by ${entry.approvedBy}`,
    ],
    link: `/outbox?id=${entry.id}`,
  };
}

export function ofExecution({ id, createdAt, scriptName, scriptVersion, event, outcome, error }) {
  return {
    at: createdAt,
    kind: "Hook",
    title: `${scriptName} v${scriptVersion} ran: ${words(outcome).toLowerCase()}`,
    tone: error ? "warn" : "",
    details: [event, error],
    link: `/executions?id=${id}`,
  };
}

export function ofDelivery({ webhookId, webhookName, eventType, outcome, endedAt, attemptCount }) {
  const receiver = webhookName ?? "a webhook since removed";
  const delivered = outcome === "delivered";
  return {
    at: endedAt,
    kind: "Webhook",
    title: delivered
      ? `Delivered to ${receiver}`
      : `Not delivered to ${receiver}: ${words(outcome).toLowerCase()}`,
    tone: delivered ? "" : "warn",
    details: [attemptCount > 1 ? `${eventType} (${attemptCount} attempts)` : eventType],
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
