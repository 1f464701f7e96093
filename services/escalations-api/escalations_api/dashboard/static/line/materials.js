// The lots that are loaded in a machine, which whatever it finishes consumes.

/** @import { Schema } from "../lib/api.js" */
/** @import { Scan } from "../scan/lookup.js" */
/** @import { LineFile, Place } from "./operating.js" */
import { gateway, Problem } from "../lib/api.js";
import { action, button } from "../lib/buttons.js";
import { ask, confirm } from "../lib/dialogs.js";
import { fill, h } from "../lib/dom.js";
import { field } from "../lib/forms.js";
import { t } from "../lib/i18n.js";
import { badge } from "../lib/parts.js";
import { table } from "../lib/tables.js";
import { when } from "../lib/time.js";
import { setValue } from "../scan/fields.js";
import { scanMaterial } from "../scan/material-lines.js";
import { machinePath, mayOperate, warnOfPendingChange } from "./operating.js";

/** @typedef {Schema<"line-gateway", "MaterialView">} Loaded */

/**
 * @param {Place} place
 * @param {string} material
 */
const pathOf = (place, material) =>
  /** @type {const} */ (`${machinePath(place)}/materials/${encodeURIComponent(material)}`);

/**
 * @param {{ materials: Loaded[] }} machine
 * @param {string} material
 * @param {string} [lot]
 */
function warnIfPending({ materials }, material, lot) {
  if (materials.find((each) => each.material === material)?.lot !== lot) warnOfPendingChange();
}

/**
 * @param {Place} place
 * @param {Loaded[]} loaded
 * @param {{ material?: string, lot?: string }} given
 */
async function askForLot(place, loaded, given) {
  const effect = h("p.hint");
  const materialField = field("material", t("Material"), {
    required: true,
    value: given.material,
    oninput: explain,
  });
  const lotField = field("lot", t("Lot"), {
    required: true,
    value: given.lot,
    placeholder: t("Scan its label"),
  });
  scanMaterial({ material: materialField.control, lot: lotField.control }, () => lotField.control.focus());

  function explain() {
    const replaced = loaded.find(({ material }) => material === materialField.read());
    const instead = replaced ? `, ${t("in place of {lot}", { lot: replaced.lot })}` : "";
    fill(
      effect,
      t("Whatever {machine} finishes from now on is recorded with this lot{instead}.", {
        machine: place.machineId,
        instead,
      }),
    );
  }

  /** @param {{ material: string, lot: string }} entered */
  async function load({ material, lot }) {
    try {
      return { machine: await gateway.put(pathOf(place, material), { lot }), material, lot };
    } catch (error) {
      const isRefused = error instanceof Problem && error.code === "unit-not-available";
      throw isRefused ? Problem.at("lot", error.message) : error;
    }
  }

  const choices = loaded.map(({ material }) =>
    button(material, () => setValue(materialField.control, material)),
  );
  explain();
  const asked = ask(
    t("Load {machine}", { machine: place.machineId }),
    [
      h(".fields", materialField, lotField),
      choices.length > 1 && h(".row", t("In place of"), choices),
      effect,
    ],
    t("Load it"),
    load,
  );
  (given.material ? lotField : materialField).control.focus();
  const saved = await asked;
  if (saved) warnIfPending(saved.machine, saved.material, saved.lot);
}

/**
 * @param {Place} place
 * @param {Loaded} loaded
 */
async function askToUnload(place, { material, lot }) {
  const machine = await confirm(
    t("Unload {lot}?", { lot }),
    t("What {machine} finishes from now on is recorded with no lot of {material}, unless it reports one.", {
      machine: place.machineId,
      material,
    }),
    t("Unload it"),
    () => gateway.delete(pathOf(place, material)),
  );
  if (machine) warnIfPending(machine, material);
}

/**
 * `draw(materials)` lists them. `onscan` is for the machine's dialog, and offers to load the scanned lot.
 * @param {LineFile} line
 * @param {string} machineId
 * @param {() => unknown} changed
 */
export function loadedLots(line, machineId, changed) {
  const place = { siteId: line.siteId, lineId: line.lineId, machineId };
  const mayLoad = mayOperate(line);
  /** @type {Loaded[]} */
  let loaded = [];

  /** @param {{ material?: string, lot?: string }} given */
  const load = (given) => void askForLot(place, loaded, given).then(changed);

  /** @param {Loaded} each */
  const actions = (each) =>
    h(
      ".row",
      action(t("Change lot"), () => load({ material: each.material })),
      action(t("Unload"), () => void askToUnload(place, each).then(changed)),
    );

  /** @type {[string, (loaded: Loaded) => unknown, string?][]} */
  const columns = [
    [t("Material"), ({ material }) => material],
    [t("Lot"), ({ lot, held }) => [h("strong", lot), " ", held && badge(t("On hold"), "bad")]],
    [t("Loaded"), ({ since, by }) => [when(since), " ", t("by {by}", { by })]],
  ];
  if (mayLoad) columns.push([t("Action"), actions, "actions"]);

  /** @param {Loaded[]} materials */
  function draw(materials) {
    loaded = materials;
    return [
      materials.length > 0 && table(columns, materials),
      mayLoad &&
        h(
          ".row",
          action(t("Load a lot"), () => load({})),
          h("span.hint", t("Or scan its label.")),
        ),
    ];
  }

  /** @param {CustomEvent<Scan>} event */
  function onscan(event) {
    if (!mayLoad) return;
    event.preventDefault();
    const { name, label, found } = event.detail;
    const lot = found?.units.length ? name : (label.fields?.lot ?? name);
    load({ material: loaded.length === 1 ? loaded[0].material : label.fields?.part, lot });
  }

  return { draw, onscan };
}
