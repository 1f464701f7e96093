// Places a hold from a report, and shows there the holds that bear on it.

/** @import { Schema } from "../lib/api.js" */
import { rows } from "../lib/api.js";
import { action } from "../lib/buttons.js";
import { ask } from "../lib/dialogs.js";
import { h } from "../lib/dom.js";
import { field } from "../lib/forms.js";
import { t, tn, translated } from "../lib/i18n.js";
import { view } from "../lib/loading.js";
import { holds as hasRole } from "../lib/me.js";
import { notice, someOf } from "../lib/parts.js";
import { holdNotice, loadHold, REFRESH_MS } from "./state.js";

const MOST_NOTICES = 3;

/** @typedef {{ lot: string } | { units: string[] }} Target */
/** @typedef {Schema<"escalations-api", "PlacedHold">} PlacedHold */

/**
 * @param {string} title
 * @param {Target} target
 * @returns {Promise<PlacedHold | undefined>}
 */
function askToHold(title, target) {
  // One key for the dialog, so that pressing again after a lost answer places no second hold.
  const key = crypto.randomUUID();
  const content = [
    h(
      "p",
      h(
        "strong",
        "lot" in target ? t("Everything that used the lot {lot}", { lot: target.lot }) : someOf(target.units),
      ),
    ),
    h("p", t("The hold also covers all that is made from them, now or later, until quality releases it.")),
    field("reason", t("Why?"), { required: true, hint: t("Everybody who scans a held unit reads this.") }),
  ];
  /** @param {{ reason: string }} typed */
  const submit = ({ reason }) => rows.post("/api/holds", { ...target, reason, key });
  return ask(title, content, t("Place the hold"), submit, { kind: "danger.primary" });
}

/** @param {{ holds: { id: string }[] }[]} units */
const holdIdsOf = (units) => [...new Set(units.flatMap(({ holds }) => holds.map(({ id }) => id)))];

/** The open holds that bear on one report, and the buttons that place more. */
export class ReportHolds {
  /** @type {string[]} */
  #onUnits = [];
  /** @type {PlacedHold | undefined} */
  #placed;
  #lot;
  #reload;

  /**
   * @param {() => unknown} reload Makes the report again, once a hold is placed.
   * @param {string} [lot]
   */
  constructor(reload, lot) {
    this.#reload = reload;
    this.#lot = lot;
    this.element = view(
      () => this.#load(),
      ({ shown, others, doubts }) => [
        shown.map(holdNotice),
        others > 0 &&
          notice(
            tn(
              "{count} other hold too. The Holds page lists them.",
              "{count} other holds too. The Holds page lists them.",
              others,
            ),
          ),
        doubts.length > 0 &&
          notice(t("The new hold may lack some units. {doubts}", { doubts: doubts.join(" ") }), "warn"),
      ],
      { everyMs: REFRESH_MS },
    );
    this.element.classList.add("report-holds");
    this.element.ariaLive = "polite";
  }

  async #load() {
    const onLot = this.#lot ? await rows.all("/api/holds", { lot: this.#lot, status: "open" }) : [];
    const placed = this.#placed ? [this.#placed.id] : [];
    const ids = [...new Set([...placed, ...onLot.map(({ id }) => id), ...this.#onUnits])];
    const loaded = await Promise.all(
      ids.slice(0, MOST_NOTICES).map((id) => onLot.find((hold) => hold.id === id) ?? loadHold(id)),
    );
    return {
      shown: loaded.filter(({ status }) => status === "open"),
      others: ids.length - loaded.length,
      doubts: (this.#placed?.doubts ?? []).slice(0, MOST_NOTICES).map(({ detail }) => translated(detail)),
    };
  }

  /**
   * Gives the notices for a report that has these units.
   * @param {{ holds: { id: string }[] }[]} units
   * @param {{ holds: { id: string }[] }[]} [shownElsewhere] Units whose holds the page already shows.
   */
  noticesFor(units, shownElsewhere = []) {
    const known = holdIdsOf(shownElsewhere);
    this.#onUnits = holdIdsOf(units).filter((id) => !known.includes(id));
    this.element.refresh();
    return this.element;
  }

  lotButton() {
    return this.#lot ? this.button(t("Hold the lot"), { lot: this.#lot }) : null;
  }

  /**
   * Gives null to somebody who is not of quality.
   * @param {string} label
   * @param {Target} target
   * @param {() => unknown} [onPlaced]
   * @returns {HTMLElement | null}
   */
  button(label, target, onPlaced) {
    const place = async () => {
      const placed = await askToHold(label, target);
      if (placed) {
        this.#placed = placed;
        onPlaced?.();
      }
      // A dialog that was closed while it waited may have placed the hold all the same.
      await Promise.all([this.element.refresh(), this.#reload()]);
      if (placed) this.element.scrollIntoView({ block: "nearest" });
    };
    return hasRole("quality") ? action(label, () => void place(), "danger") : null;
  }
}
