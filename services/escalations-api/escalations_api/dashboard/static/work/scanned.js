// Brings the work for a scanned unit to the top of My work.

/** @import { Row } from "../lib/row-kinds.js" */
/** @import { Scan } from "../scan/lookup.js" */
import { rows } from "../lib/api.js";
import { button, report } from "../lib/buttons.js";
import { h, redraw } from "../lib/dom.js";
import { t } from "../lib/i18n.js";
import { toJson } from "../lib/json.js";
import { me } from "../lib/me.js";
import { adopt, myRows, state } from "../lib/my-rows.js";
import { onScan } from "../scan/lookup.js";
import { open } from "../trace/open.js";
import { unitIdsOf } from "./units.js";

/**
 * A label may be a unit's own, its container's or its carrier's.
 * @param {Scan} scan
 */
function unitsOn({ name, found }) {
  const known = found ? [...found.units, ...found.carried] : [];
  return [...new Set([name, ...known.map(({ unitId }) => unitId)])];
}

/**
 * The page holds only the most urgent rows, and the scanned unit's may not be among them.
 * @param {string[]} unitIds
 */
async function loadRowsOf(unitIds) {
  const load = (/** @type {string} */ unitId) =>
    rows.all("/api/escalations", {
      workable: true,
      forPeople: me.isAdmin,
      facets: toJson({ units: [{ unitId }] }),
    });
  try {
    adopt((await Promise.all(unitIds.map(load))).flat());
  } catch (error) {
    report(error);
  }
}

/**
 * `first(rows)` puts the scanned rows before the others. `lookUp` is a button for the unit's usual look-up.
 * @param {Map<string, { markScanned(unitIds: string[]): void }>} cards By the id of their row
 * @param {() => void} settle Puts the cards in order
 */
export function scannedWork(cards, settle) {
  const lookUp = h("span");
  let scannedName = "";
  /** @type {Set<string>} */
  let rowIds = new Set();

  onScan(async (scan) => {
    const unitIds = unitsOn(scan);
    if (state.more || !state.loaded) await loadRowsOf(unitIds);
    const scannedIn = (/** @type {Row} */ row) => unitIdsOf(row).filter((each) => unitIds.includes(each));
    /** @type {Row[]} */
    const mine = myRows();
    scannedName = scan.name;
    rowIds = new Set(mine.filter((row) => scannedIn(row).length).map(({ id }) => id));
    for (const row of mine) cards.get(row.id)?.markScanned(scannedIn(row));
    if (!rowIds.size) return false;
    settle();
    scrollTo(0, 0);
    return true;
  });

  /** @param {Row[]} mine */
  function first(mine) {
    const scanned = mine.filter(({ id }) => rowIds.has(id));
    redraw(
      lookUp,
      scanned.length > 0 && scannedName,
      (name) => name && button(t("Look up {name}", { name }), () => open(name), "quiet"),
    );
    return [...scanned, ...mine.filter(({ id }) => !rowIds.has(id))];
  }

  return { first, lookUp };
}
