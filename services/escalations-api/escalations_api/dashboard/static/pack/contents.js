// What is in the open package.

/** @import { Schema } from "../lib/api.js" */
import { action } from "../lib/buttons.js";
import { h } from "../lib/dom.js";
import { t } from "../lib/i18n.js";
import { badge, empty, unitCount } from "../lib/parts.js";
import { table } from "../lib/tables.js";

/** @typedef {Schema<"escalations-api", "Package">} Package */
/** @typedef {{ name: string, isPackage: boolean }} Item */

/** @param {Package["units"][number]} unit */
function unitState({ status, holds }) {
  if (holds.length) return [badge(t("On hold"), "bad"), " ", holds.map(({ reason }) => reason).join(" · ")];
  return status === "scrapped" ? badge(t("Scrapped"), "bad") : t("Unit");
}

/**
 * @param {Package} contents
 * @param {(item: Item) => Promise<void>} takeOut
 */
export function contentsOf({ units, packages }, takeOut) {
  const lines = [
    ...packages.map(({ packageId, unitCount: howMany }) => ({
      item: { name: packageId, isPackage: true },
      about: t("Package of {units}", { units: unitCount(howMany) }),
    })),
    ...units.map((unit) => ({ item: { name: unit.unitId, isPackage: false }, about: unitState(unit) })),
  ];
  /** @type {[string, (line: typeof lines[number]) => unknown, string?][]} */
  const columns = [
    [t("Label"), ({ item }) => h("strong", item.name)],
    [t("What"), ({ about }) => about],
    [
      t("Action"),
      ({ item }) =>
        action(t("Take out"), () => takeOut(item), "", {
          "aria-label": t("Take out {name}", { name: item.name }),
        }),
      "actions",
    ],
  ];
  return table(columns, lines, empty(t("It is empty"), t("Scan each unit or box as you put it in.")));
}
