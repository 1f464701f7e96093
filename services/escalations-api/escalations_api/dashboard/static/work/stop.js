// The operator's decision about stopped units: for all of them, or for those that she chooses.

/** @import { Row } from "../lib/row-kinds.js" */
/** @import { Card } from "./units.js" */
import { action, button } from "../lib/buttons.js";
import { nameOfCode } from "../lib/codes.js";
import { ask } from "../lib/dialogs.js";
import { h } from "../lib/dom.js";
import { field } from "../lib/forms.js";
import { locale, t, tn, translatedReason } from "../lib/i18n.js";
import { reasonField, scrapReasonsFor } from "./scrap-reasons.js";
import { howMany, resolveFor, unitIdsOf, unitList, unitPicker } from "./units.js";

/** @typedef {(answer: object) => Promise<void>} Send */

/**
 * @param {Row} row
 * @param {string} unitId
 * @returns {number | undefined}
 */
function quantityOf({ metadata }, unitId) {
  const quantities = Object(metadata.quantities);
  return (Object.hasOwn(quantities, unitId) && quantities[unitId]) || undefined;
}

/** @param {number} quantity */
const pieces = (quantity) =>
  tn("{count} piece", "{count} pieces", Number(quantity), {
    count: quantity.toLocaleString(locale, { maximumFractionDigits: 9 }),
  });

/**
 * What a confirmation is about: how many units and pieces, which units, and which are left out.
 * @param {Row} row
 * @param {string[]} chosen
 */
function statement(row, chosen) {
  const quantities = row.metadata.quantityUnknown
    ? []
    : chosen.flatMap((unitId) => quantityOf(row, unitId) ?? []);
  const areKnown = quantities.length === chosen.length;
  const total = areKnown && `, ${pieces(quantities.reduce((sum, quantity) => sum + quantity, 0))}`;
  const named = chosen.map((unitId, index) =>
    areKnown && chosen.length > 1 ? `${unitId} (${pieces(quantities[index])})` : unitId,
  );
  const others = unitIdsOf(row).filter((unitId) => !chosen.includes(unitId));
  return h(
    ".stack.tight.statement",
    h("strong", howMany(chosen, row), total),
    h("p.named", named.join(", ")),
    others.length > 0 &&
      h("p.muted", t("You will be asked again about {units}.", { units: unitList(others) })),
  );
}

/**
 * @param {Row} row
 * @param {string[]} chosen
 */
function quantityField(row, chosen) {
  const required = Boolean(row.metadata.quantityUnknown);
  const label = chosen.length > 1 ? t("Pieces in each") : t("Pieces in it");
  const why = required
    ? t("The machine's count could not be read.")
    : t("Only if you counted another number.");
  return field("quantity", [label, !required && h("span.hint", ` ${t("(optional)")}`)], {
    type: "number",
    required,
    hint: chosen.length > 1 ? `${why} ${t("If they differ, answer for one unit at a time.")}` : why,
  });
}

/**
 * @param {Row} row
 * @param {string[]} chosen
 * @param {Send} send
 */
async function confirmScrap(row, chosen, send) {
  const content = [
    statement(row, chosen),
    Boolean(row.metadata.quantityUnknown) && quantityField(row, chosen),
    reasonField(row, await scrapReasonsFor(row)),
  ];
  const title = chosen.length > 1 ? t("Scrap these units?") : t("Scrap this unit?");
  ask(title, content, t("Confirm scrap"), send, { kind: "danger.primary" });
}

/**
 * @param {Row} row
 * @param {string[]} chosen
 * @param {Send} send
 */
function confirmGood(row, chosen, send) {
  const consequence = h("p", t("It is recorded as good in your name, booked as made, and goes on."));
  ask(
    t("Is it good?"),
    [statement(row, chosen), consequence, quantityField(row, chosen)],
    t("Confirm it is good"),
    send,
  );
}

/** @param {Row} row */
function explanation({ metadata: { errorCode, stoppedAt, reason }, description }) {
  if (errorCode === "unreadable-result")
    return h(
      "p",
      t("The report from {stoppedAt} was missing or could not be read. Look before you choose.", {
        stoppedAt,
      }),
    );
  return (
    typeof reason === "string" &&
    !description?.includes(reason) &&
    h("p", t("Reason: {reason}", { reason: translatedReason(reason) }))
  );
}

/** @param {Row} row */
const reworkHint = ({ metadata: { decisions } }) =>
  Array.isArray(decisions) &&
  decisions.includes("rework") &&
  h("p.muted", t("Rework sends it to be repaired, and then through the machine again."));

/**
 * @param {Row} row
 * @param {Card} card
 */
export function stop(row, card) {
  const { draft, onProblem } = card;
  const picker = unitPicker(row, card);
  const note = field("resolution.note", [t("Note"), h("span.hint", ` ${t("(optional)")}`)], {
    type: "textarea",
    value: draft.note,
    oninput() {
      draft.note = note.read();
    },
  });
  const extras = h("div", { hidden: !draft.note }, note);
  const revealNote = () => {
    extras.hidden = false;
    note.control.focus();
  };

  /** @param {string} decision */
  function offer(decision) {
    const choose = () => {
      const chosen = picker.chosen();
      /** @type {Send} */
      const send = (answer) => resolveFor(card, chosen, { decision, note: draft.note, ...answer });
      if (decision === "scrap") return confirmScrap(row, chosen, send);
      return decision === "accept" ? confirmGood(row, chosen, send) : send({});
    };
    const isUsual =
      decision === "rework" || (decision === "retry" && row.metadata.errorCode !== "unreadable-result");
    const kind = decision === "scrap" ? "danger" : isUsual ? "primary" : "";
    return action(nameOfCode(decision), choose, kind, { onProblem });
  }

  return {
    summary: [explanation(row), reworkHint(row), picker.element],
    buttons: /** @type {string[]} */ (row.metadata.decisions).map(offer),
    aside: button(t("Note"), revealNote, "quiet"),
    extras,
  };
}
