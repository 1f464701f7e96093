// A hold's units, grouped by the place to fetch them from.

/** @import { Schema } from "../lib/api.js" */
/** @import { Column } from "../trace/tree.js" */
/** @import { UnitChoice } from "./choosing.js" */
import { action, button } from "../lib/buttons.js";
import { h } from "../lib/dom.js";
import { badge, count } from "../lib/parts.js";
import { table } from "../lib/tables.js";
import { when } from "../lib/time.js";
import { containersOf, lineOf, traceLink } from "../trace/places.js";
import { RELEASED_AS } from "./state.js";

/** @typedef {Schema<"escalations-api", "HoldUnit">} HoldUnit */

/** @param {HoldUnit} unit */
function placeOf(unit) {
  const { station, nextStation, packedIn } = unit;
  const onward = nextStation && nextStation !== station && `before ${nextStation}`;
  const spot = [station, packedIn.length ? `in ${packedIn.at(-1)}` : onward].filter(Boolean).join(", ");
  return [lineOf(unit), spot].filter(Boolean).join(" · ") || "Place not known";
}

/** @param {HoldUnit} unit */
function progressOf({ found, release, holds }) {
  if (release)
    return [
      h(".row", badge(RELEASED_AS[release.decision]), holds.length > 0 && badge("On another hold", "bad")),
      h("p.hint", `“${release.note}”, by ${release.by}, `, when(release.at)),
    ];
  if (!found) return badge("To find", "warn");
  return h(".row", badge("Found", "done"), h("span.hint", `by ${found.by}, `, when(found.at)));
}

/**
 * @param {HoldUnit[]} units
 * @param {UnitChoice | null} choice Null for somebody who may not release.
 * @param {(unitId: string, found: boolean) => Promise<unknown>} mark
 * @param {HoldUnit} [next] The first unit that is not shown.
 */
export function unitsByPlace(units, choice, mark, next) {
  /** @param {HoldUnit} unit */
  function markButton({ unitId, found, release }) {
    const label = found ? "Undo" : "Found it";
    const named = { "aria-label": `${label}: ${unitId}` };
    return !release && action(label, () => mark(unitId, !found), found ? "quiet" : "", named);
  }

  /** @param {HoldUnit} unit */
  const name = ({ unitId, release }) => h(".branch", !release && choice?.checkbox(unitId), traceLink(unitId));

  /** @type {Column<HoldUnit>[]} */
  const columns = [
    ["Unit", name, "name"],
    ["Container", containersOf],
    ["Packed in", ({ packedIn }) => packedIn.join(" in ")],
    ["Progress", progressOf],
    ["Action", markButton, "actions"],
  ];

  return [...Map.groupBy(units, placeOf)].map(([place, here]) => {
    const held = here.filter(({ release }) => !release).map(({ unitId }) => unitId);
    const chooseAll = () => choice?.set(held, true);
    return h(
      "section.stack.tight.place",
      h(
        ".row",
        h("h3", place),
        h(
          "span.muted",
          count(here.length, "unit"),
          next && placeOf(next) === place && " shown here, and more to come",
        ),
        choice && held.length > 1 && button("Choose these", chooseAll, "quiet.small"),
      ),
      table(columns, here),
    );
  });
}
