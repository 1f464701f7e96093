// A person's station on a route: take the units, record what went into them, or say what went wrong.

import { Problem } from "../lib/api.js";
import { action, button } from "../lib/buttons.js";
import { ask } from "../lib/dialogs.js";
import { h } from "../lib/dom.js";
import { field } from "../lib/forms.js";
import { t } from "../lib/i18n.js";
import { materialLines } from "../scan/material-lines.js";
import { resultsEditor } from "./results.js";

const CAUSES = [
  ["jam", t("Jam")],
  ["incomplete-handshake", t("Never came")],
  ["carrier-mismatch", t("Wrong carrier")],
  ["unreadable-id", t("Unreadable id")],
];

const unitsOf = (row) => row.metadata.units.map((unit) => unit?.unitId ?? unit);

const isRework = ({ metadata }) => metadata.rework === true;

export function handoff(row, { resolve, latest, onProblem }) {
  const buttons = [
    action(isRework(row) ? t("Reworked") : t("Received"), () => resolve({ received: true }), "primary", { onProblem }),
    action(t("Record lots"), () => void recordLots(unitsOf(latest()), resolve)),
    action(t("Problem"), () => void reportProblem(unitsOf(latest()), resolve)),
  ];
  return { buttons };
}

function recordLots(units, resolve) {
  const lines = h(".stack");
  const scanInto = materialLines(addLine);

  function addLine() {
    const at = `used[${lines.children.length}]`;
    const [material, lot] = [field(`${at}.material`, t("Material")), field(`${at}.lot`, t("Lot"))];
    scanInto({ material: material.control, lot: lot.control });
    const into = field(`${at}.units`, t("Used in"), { type: "choices", options: units, value: units });
    lines.append(h(".group.stack", h(".fields", material, lot), into));
  }

  function submit({ used }) {
    used.forEach(({ material, lot, units: into }, index) => {
      if (!material !== !lot) throw Problem.at(`used[${index}].${lot ? "material" : "lot"}`, t("Fill this in."));
      if (lot && !into.length)
        throw Problem.at(`used[${index}].units`, t("Choose the units that it went into."));
    });
    const trace = units.map((unitId) => ({
      unitId,
      ...results.of(unitId),
      materials: used
        .filter((each) => each.lot && each.units.includes(unitId))
        .map(({ material, lot }) => ({ material, lot })),
    }));
    return resolve({ received: true, trace });
  }

  addLine();
  const results = resultsEditor(units);
  ask(
    t("Record lots"),
    [lines, h(".row", button(t("Another material"), addLine)), results.element],
    t("Save as received"),
    submit,
  );
  lines.querySelector("input").focus();
}

function reportProblem(units, resolve) {
  const fields = [
    field("errorCode", t("What went wrong?"), { type: "choice", options: CAUSES, required: true }),
    field("missing", t("Which units?"), {
      type: "choices",
      options: units,
      value: units,
      hint: t("The others carry on."),
    }),
  ];
  ask(t("Report a problem"), fields, t("Send to the operator"), ({ errorCode, missing }) => {
    if (!missing.length) throw Problem.at("missing", t("Choose at least one unit."));
    return resolve({ received: false, errorCode, units: units.filter((unit) => !missing.includes(unit)) });
  });
}
