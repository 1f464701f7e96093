// The ways to answer a row. Each gives `{summary, fields, buttons, extras}` for its card.

import { action, button, twoTaps } from "../lib/buttons.js";
import { h } from "../lib/dom.js";
import { field } from "../lib/forms.js";
import { toJson } from "../lib/json.js";
import { words } from "../lib/parts.js";
import { handoff } from "./handoff.js";
import { answersForRaised } from "./raised.js";
import { fieldsFor } from "./schema.js";

// A slip on one of these would change the books.
const NEEDS_TWO_TAPS = /scrap|booked|decline/i;

const NOTE = { properties: { note: { type: "string" } } };

/** `card` has `resolve(resolution)`, `typed()` for what its fields hold, and `onProblem`. */
export function answersFor(row, card) {
  const raised = answersForRaised(row, card);
  if (raised) return raised;
  const { decisions, units } = row.metadata;
  if (Array.isArray(decisions) && decisions.length) return decide(row, card);
  const isHop =
    row.type === "handoff" &&
    Array.isArray(units) &&
    (!row.formSchema || row.formSchema.properties?.received);
  return isHop ? handoff(row, card) : fillIn(row, card);
}

/** A lone, optional note stays out of the way until it is wanted. */
function inputs(schema) {
  const fields = fieldsFor(schema, ["resolution"]);
  if (Object.keys(schema.properties).join() !== "note" || schema.required?.length) return { fields };
  const extras = h("div", { hidden: true }, fields);
  const reveal = () => {
    extras.hidden = false;
    fields[0].control.focus();
  };
  return { extras, aside: button("Note", reveal, "quiet") };
}

function decide(row, { resolve, typed, onProblem }) {
  const schema = row.formSchema ? { properties: {}, ...row.formSchema } : NOTE;
  const { decision: _, ...properties } = schema.properties;
  const buttons = row.metadata.decisions.map((decision) => {
    const label = words(typeof decision === "string" ? decision : toJson(decision));
    const choose = () => resolve({ ...typed(), decision });
    if (NEEDS_TWO_TAPS.test(label))
      return twoTaps(label, `Confirm ${label.toLowerCase()}`, choose, { onProblem });
    return action(label, choose, decision === "retry" ? "primary" : "", { onProblem });
  });
  const required = schema.required?.filter((name) => name !== "decision");
  return { ...inputs({ properties, required }), buttons };
}

function fillIn({ type, formSchema }, { resolve, typed, onProblem }) {
  const schema = formSchema ?? NOTE;
  const asked = schema.properties
    ? inputs(schema)
    : { fields: field("resolution", "Answer, as JSON", { type: "json", rows: 3, value: {} }) };
  const label = asked.fields ? "Submit" : type === "line-alarm" ? "Acknowledge" : "Done";
  return { ...asked, buttons: action(label, () => resolve(typed()), "primary", { onProblem }) };
}
