// Scrap that Plex does not know of. It needs what is missing, or a note that says how it was booked.

/** @import { Row } from "../lib/row-kinds.js" */
/** @import { Card } from "./units.js" */
import { Problem } from "../lib/api.js";
import { action } from "../lib/buttons.js";
import { field } from "../lib/forms.js";
import { t } from "../lib/i18n.js";
import { words } from "../lib/parts.js";
import { formOf } from "../lib/row-kinds.js";

/**
 * @param {Row} row
 * @param {Card} card
 */
export function unbookedScrap(row, { resolve, typed, onProblem }) {
  /** @type {Record<string, { title?: string, enum?: string[] }>} */
  const properties = Object(formOf(row)?.properties);
  const missing = Object.entries(properties).filter(([name]) => name !== "note");
  const fields = [
    ...missing.map(([name, { title, enum: options }]) =>
      field(["resolution", name], title ?? words(name), options && { type: "choice", options }),
    ),
    field("resolution.note", missing.length ? t("Or say how you booked it") : t("Say how you booked it"), {
      type: "textarea",
      rows: 2,
    }),
  ];

  function submit() {
    const answer = typed();
    const lacking = missing.find(([name]) => !(name in answer));
    if (!answer.note && lacking)
      throw Problem.at(`resolution.${lacking[0]}`, t("Give this, or say how you booked the scrap."));
    if (!answer.note && !missing.length) throw Problem.at("resolution.note", t("Fill this in."));
    return resolve(answer);
  }

  return { fields, buttons: action(t("Submit"), submit, "primary", { onProblem }) };
}
