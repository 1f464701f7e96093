// The ways to answer a row. Each gives `{summary, fields, buttons, extras}` for its card.

import { action, button, twoTaps } from "../lib/buttons.js";
import { nameOfCode } from "../lib/codes.js";
import { h } from "../lib/dom.js";
import { field } from "../lib/forms.js";
import { t } from "../lib/i18n.js";
import { toJson } from "../lib/json.js";
import { words } from "../lib/parts.js";
import { formOf, isOwn } from "../lib/row-kinds.js";
import { handoff } from "./handoff.js";
import { answersForRaised } from "./raised.js";
import { fieldsFor } from "./schema.js";

// A slip on one of these would change the books.
const NEEDS_TWO_TAPS = /scrap|booked|decline/i;

const NOTE = { properties: { note: { type: "string", title: t("Note") } } };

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
  return { extras, aside: button(t("Note"), reveal, "quiet") };
}

function decide(row, { resolve, typed, onProblem }) {
  const schema = row.formSchema ? { properties: {}, ...formOf(row) } : NOTE;
  const { decision: _, ...properties } = schema.properties;
  const buttons = row.metadata.decisions.map((decision) => {
    const code = typeof decision === "string" ? decision : toJson(decision);
    const label = isOwn(row) ? nameOfCode(code) : words(code);
    const choose = () => resolve({ ...typed(), decision });
    if (NEEDS_TWO_TAPS.test(code))
      return twoTaps(label, t("Confirm {decision}", { decision: label.toLowerCase() }), choose, { onProblem });
    return action(label, choose, decision === "retry" ? "primary" : "", { onProblem });
  });
  const required = schema.required?.filter((name) => name !== "decision");
  return { ...inputs({ properties, required }), buttons };
}

function fillIn(row, { resolve, typed, onProblem }) {
  const schema = formOf(row) ?? NOTE;
  const asked = schema.properties
    ? inputs(schema)
    : { fields: field("resolution", t("Answer, as JSON"), { type: "json", rows: 3, value: {} }) };
  const label = asked.fields ? t("Submit") : row.type === "line-alarm" ? t("Acknowledge") : t("Done");
  return { ...asked, buttons: action(label, () => resolve(typed()), "primary", { onProblem }) };
}
