// The choice of a machine for each step of a default route that several can do.

/** @import { LineFile } from "./operating.js" */
import { h } from "../lib/dom.js";
import { field } from "../lib/forms.js";
import { t } from "../lib/i18n.js";

/**
 * @param {LineFile} line
 * @param {string[]} defaultStations
 * @param {(step: number, machineId: string) => void} choose
 */
export function alternativeFields({ machines }, defaultStations, choose) {
  const fields = defaultStations.flatMap((station, step) => {
    const process = machines.find(({ machineId }) => machineId === station)?.process;
    const options = machines
      .filter((each) => each.role && each.process === process)
      .map((each) => each.machineId);
    if (options.length < 2) return [];
    const choice = field(["alternatives", station], t("Machine for {process}", { process }), {
      type: "select",
      options,
      value: station,
    });
    choice.addEventListener("change", () => choose(step, choice.read()));
    return [choice];
  });
  return h(".fields", { hidden: !fields.length }, fields);
}
