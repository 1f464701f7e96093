// One hold: its state, the field that ticks units off, its units, and its release.

/** @import { Hold } from "./state.js" */
import { rows } from "../lib/api.js";
import { action, button } from "../lib/buttons.js";
import { fill, h } from "../lib/dom.js";
import { field } from "../lib/forms.js";
import { locale, t, tc, tn } from "../lib/i18n.js";
import { view } from "../lib/loading.js";
import { holds as hasRole } from "../lib/me.js";
import { empty, facts, notice } from "../lib/parts.js";
import { when } from "../lib/time.js";
import { traceLink } from "../trace/places.js";
import { UnitChoice } from "./choosing.js";
import { askToRelease } from "./releasing.js";
import { loadHold, REFRESH_MS, RELEASED_AS, stateBadge, subjectOf, waitingNote } from "./state.js";
import { markFound, tickingForm } from "./ticking.js";
import { unitsByPlace } from "./units.js";

const PAGE_SIZE = 200;

const ALL = {};
const SELECTIONS = [
  [ALL, t("All units")],
  [{ released: false, found: false }, t("Still to find")],
  [{ released: false, found: true }, tc("units", "Found")],
  [{ released: true }, t("Released")],
];

/**
 * @param {Hold} hold
 * @param {HTMLElement | false} releaseButton
 */
function summary(hold, releaseButton) {
  const { lot, reason, by, createdAt, counts, decision, note, endedBy, endedAt } = hold;
  const waiting = waitingNote(hold);
  const details = facts({
    [t("Lot")]: lot && traceLink(lot),
    [t("Placed")]: [when(createdAt), " ", t("by {by}", { by })],
    [tc("units", "Found")]:
      counts.held > 0 &&
      t("{found} of {held} held", {
        found: counts.found.toLocaleString(locale),
        held: counts.held.toLocaleString(locale),
      }),
    [t("Released")]:
      counts.released > 0 &&
      t("{some} of {all}", {
        some: counts.released.toLocaleString(locale),
        all: counts.units.toLocaleString(locale),
      }),
  });
  details.classList.add("across");
  return [
    waiting && notice(waiting, "warn"),
    h(
      "section.card.stack",
      h(
        ".row.spread",
        h(".row", h("h2", t("Hold on {subject}", { subject: subjectOf(hold) })), stateBadge(hold)),
        releaseButton,
      ),
      h("p", `“${reason}”`),
      details,
      decision &&
        h(
          "p",
          t("{what} by {by}", { what: RELEASED_AS[decision], by: endedBy }),
          ", ",
          when(endedAt),
          `: “${note}”`,
        ),
    ),
  ];
}

/** @param {string} id */
export function oneHold(id) {
  const choice = hasRole("quality") ? new UnitChoice() : null;
  const refresh = () => Promise.all([head.refresh(), list.refresh()]);
  const ticking = tickingForm(id, refresh);
  // Not a select, whose choice a scan would change while it has the focus.
  const selection = field("show", t("Show"), { type: "choice", options: SELECTIONS, value: ALL });
  const choiceBar = h(".row.choice-bar", { hidden: true });
  let wanted = PAGE_SIZE;

  /**
   * The hold is loaded again however the dialog closes, since a refusal may mean that it has changed.
   * @param {Hold} hold
   * @param {string[]} [units]
   */
  async function release(hold, units) {
    if (await askToRelease(hold, units)) choice?.clear();
    await refresh();
  }

  /** @param {Hold} hold */
  function drawHead(hold) {
    const isOpen = hold.status === "open";
    ticking.hidden = !isOpen;
    body.hidden = false;
    if (choice) choice.onchange = () => drawChoice(hold, choice);
    return summary(hold, isOpen && choice !== null && action(t("Release all"), () => void release(hold)));
  }

  /**
   * @param {Hold} hold
   * @param {UnitChoice} chosen
   */
  function drawChoice(hold, chosen) {
    const { unitIds } = chosen;
    choiceBar.hidden = !unitIds.length;
    fill(
      choiceBar,
      action(
        tn("Release {count} chosen unit", "Release {count} chosen units", unitIds.length),
        () => void release(hold, unitIds),
        "primary",
      ),
      button(t("Choose none"), () => chosen.clear(), "quiet"),
    );
  }

  /**
   * @param {string} unitId
   * @param {boolean} found
   */
  const mark = (unitId, found) => markFound(id, [unitId], found).finally(refresh);

  function showMore() {
    wanted += PAGE_SIZE;
    return list.refresh();
  }

  const head = view(() => loadHold(id), drawHead, { everyMs: REFRESH_MS });
  /** @type {ReturnType<typeof view>} */
  const list = view(
    // One more than is shown tells whether there are more.
    () => rows.all(`/api/holds/${encodeURIComponent(id)}/units`, selection.read(), wanted + 1),
    (loaded) => {
      const units = loaded.slice(0, wanted);
      choice?.restrictTo(units.filter((unit) => !unit.release).map(({ unitId }) => unitId));
      choice?.onchange();
      if (!units.length)
        return empty(t("No units here"), t("A hold gains each unit that is made from what it holds."));
      return [
        unitsByPlace(units, choice, mark, loaded[wanted]),
        loaded.length > wanted && h(".row", action(t("Show more"), showMore)),
      ];
    },
    { everyMs: REFRESH_MS },
  );
  const body = h(
    ".stack",
    { hidden: true },
    ticking,
    h("div", { onchange: list.refresh }, selection),
    list,
    choiceBar,
  );
  return [h("a", { href: "/holds" }, t("All holds")), head, body];
}
