// What is in the open package.

/** @import { Schema } from "../lib/api.js" */
import { action } from "../lib/buttons.js";
import { h } from "../lib/dom.js";
import { badge, count, empty } from "../lib/parts.js";
import { table } from "../lib/tables.js";

/** @typedef {Schema<"escalations-api", "Package">} Package */
/** @typedef {{ name: string, isPackage: boolean }} Item */

/** @param {Package["units"][number]} unit */
function unitState({ status, holds }) {
  if (holds.length) return [badge("On hold", "bad"), " ", holds.map(({ reason }) => reason).join(" · ")];
  return status === "scrapped" ? badge("Scrapped", "bad") : "Unit";
}

/**
 * @param {Package} contents
 * @param {(item: Item) => Promise<void>} takeOut
 */
export function contentsOf({ units, packages }, takeOut) {
  const lines = [
    ...packages.map(({ packageId, unitCount }) => ({
      item: { name: packageId, isPackage: true },
      about: `Package of ${count(unitCount, "unit")}`,
    })),
    ...units.map((unit) => ({ item: { name: unit.unitId, isPackage: false }, about: unitState(unit) })),
  ];
  /** @type {[string, (line: typeof lines[number]) => unknown, string?][]} */
  const columns = [
    ["Label", ({ item }) => h("strong", item.name)],
    ["What", ({ about }) => about],
    [
      "Action",
      ({ item }) => action("Take out", () => takeOut(item), "", { "aria-label": `Take out ${item.name}` }),
      "actions",
    ],
  ];
  return table(columns, lines, empty("It is empty", "Scan each unit or box as you put it in."));
}
