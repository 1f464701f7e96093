// All that a scanned text stands for. One text can be a unit, a container, a carrier and a lot at once.

import { rows } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { t, tParts } from "../lib/i18n.js";
import { view } from "../lib/loading.js";
import { empty, notice } from "../lib/parts.js";
import { table } from "../lib/tables.js";
import { lotReport } from "./lot.js";
import { packageReport } from "./package-report.js";
import { PLACE_COLUMNS, traceLink } from "./places.js";
import { unitReport } from "./unit.js";

const listed = (title, places) =>
  places.length > 0 && h("section.stack", h("h2", title), table(PLACE_COLUMNS, places));

const links = (lots) => lots.map((lot, index) => [index > 0 && ", ", traceLink(lot)]);

/** A recall that followed one spelling would leave out the units recorded under another. */
const otherSpellings = (lots, isLot) =>
  notice(
    isLot
      ? tParts("A recall must also cover the lots spelled {lots}", { lots: links(lots) })
      : tParts("No lot is spelled that way, but units used {lots}", { lots: links(lots) }),
    "warn",
  );

function draw({ text, units, carried, lot, similarLots, package: packed, mayTrace, hasLabel }) {
  if (!units.length && !carried.length && !lot && !packed && !similarLots.length) {
    const unknown = empty(
      t("Nothing is known as {text}", { text }),
      t("Check the label, and mind capital letters. A lot is known once a unit has used it."),
    );
    // The text may be a lot whose use is not in the log yet, which only its report can tell.
    return mayTrace ? lotReport(text, unknown) : unknown;
  }
  const unit = units.find(({ unitId }) => unitId === text);
  return [
    similarLots.length > 0 && otherSpellings(similarLots, lot),
    unit && unitReport(unit, mayTrace, hasLabel),
    listed(
      t("In the container {text}", { text }),
      units.filter(({ unitId }) => unitId !== text),
    ),
    !unit && units.length === 1 && unitReport(units[0], mayTrace, hasLabel),
    listed(t("On the carrier {text}", { text }), carried),
    packed && packageReport(packed, mayTrace),
    lot &&
      !(unit || units.length === 1) &&
      (mayTrace
        ? lotReport(text)
        : notice(t("{text} is a lot that units have used. Its recall report needs the role quality.", { text }))),
  ];
}

export const found = (text) => view(() => rows.get("/api/trace/lookup", { text }), draw);
