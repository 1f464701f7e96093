// A hold's units, grouped by the place to fetch them from.

/** @import { Schema } from "../lib/api.js" */
/** @import { Column } from "../trace/tree.js" */
/** @import { UnitChoice } from "./choosing.js" */
import { action, button } from "../lib/buttons.js";
import { h } from "../lib/dom.js";
import { t } from "../lib/i18n.js";
import { badge, unitCount } from "../lib/parts.js";
import { table } from "../lib/tables.js";
import { when } from "../lib/time.js";
import { containersOf, lineOf, traceLink } from "../trace/places.js";
import { RELEASED_AS } from "./state.js";

/** @typedef {Schema<"escalations-api", "HoldUnit">} HoldUnit */

/** @param {HoldUnit} unit */
function placeOf(unit) {
  const { station, nextStation, packedIn } = unit;
  const onward = nextStation && nextStation !== station && t("before {nextStation}", { nextStation });
  const spot = [station, packedIn.length ? `${t("in")} ${packedIn.at(-1)}` : onward]
    .filter(Boolean)
    .join(", ");
  return [lineOf(unit), spot].filter(Boolean).join(" · ") || t("Place not known");
}

/** @param {HoldUnit} unit */
function progressOf({ found, release, holds }) {
  if (release)
    return [
      h(".row", badge(RELEASED_AS[release.decision]), holds.length > 0 && badge(t("On another hold"), "bad")),
      h("p.hint", `“${release.note}”, `, t("by {by}", { by: release.by }), ", ", when(release.at)),
    ];
  if (!found) return badge(t("To find"), "warn");
  return h(
    ".row",
    badge(t("Found"), "done"),
    h("span.hint", t("by {by}", { by: found.by }), ", ", when(found.at)),
  );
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
    const label = found ? t("Undo") : t("Found it");
    const named = { "aria-label": `${label}: ${unitId}` };
    return !release && action(label, () => mark(unitId, !found), found ? "quiet" : "", named);
  }

  /** @param {HoldUnit} unit */
  const name = ({ unitId, release }) => h(".branch", !release && choice?.checkbox(unitId), traceLink(unitId));

  /** @type {Column<HoldUnit>[]} */
  const columns = [
    [t("Unit"), name, "name"],
    [t("Container"), containersOf],
    [t("Packed in"), ({ packedIn }) => packedIn.join(` ${t("in")} `)],
    [t("Progress"), progressOf],
    [t("Action"), markButton, "actions"],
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
          unitCount(here.length),
          next && placeOf(next) === place && ` ${t("shown here, and more to come")}`,
        ),
        choice && held.length > 1 && button(t("Choose these"), chooseAll, "quiet.small"),
      ),
      table(columns, here),
    );
  });
}
