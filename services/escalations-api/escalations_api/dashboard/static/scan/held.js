// The red warning that a scanned label is on hold. It stays until it is dismissed, because the next scan may
// follow before anybody has looked at the screen.

/** @import { Scan } from "./lookup.js" */
import { button } from "../lib/buttons.js";
import { h } from "../lib/dom.js";
import { t } from "../lib/i18n.js";
import { chime } from "../shell/sound.js";

const MOST_SHOWN = 3;

/** @param {Scan} scan */
function reasonsFor({ found }) {
  const holds = found ? [found, ...found.units, ...found.carried].flatMap((each) => each.holds) : [];
  return [...new Set(holds.map(({ reason }) => reason))];
}

/**
 * Does nothing if no hold touches the label.
 * @param {Scan} scan
 */
export function warnIfHeld(scan) {
  const { name, found } = scan;
  const shown = [...document.querySelectorAll(".held-warning")];
  if (found) shown.find((each) => each.getAttribute("data-name") === name)?.remove();
  const reasons = reasonsFor(scan);
  if (!reasons.length) return;
  const isHolder = found?.package || found?.carried.length;
  const warning = h(
    ".banner.bad.held-warning",
    { role: "alert", "data-name": name },
    h(
      "p",
      h(
        "strong",
        isHolder ? t("{name} has units that are on hold.", { name }) : t("{name} is on hold.", { name }),
      ),
      " ",
      reasons.join(" · "),
    ),
    button(t("Dismiss"), () => warning.remove()),
  );
  // A modal dialog covers the page's banners.
  const dialog = [...document.querySelectorAll("dialog[open] > .stack")].at(-1);
  (dialog ?? document.getElementById("banners"))?.prepend(warning);
  for (const old of shown.filter((each) => each.isConnected).slice(MOST_SHOWN - 1)) old.remove();
  chime();
}
