// Tells a badge's scan from a label's. Only the server can, so a scan that has the shape of one of the company's
// badges waits for its answer. Any other is handled at once.

/** @import { Reply } from "./calls.js" */
import { t } from "../lib/i18n.js";
import { me } from "../lib/me.js";
import { toast } from "../lib/parts.js";
import { session } from "../lib/session.js";
import { readLabel } from "../scan/labels.js";
import { callTablet } from "./calls.js";
import { showMessage, unlock } from "./lock-screen.js";

const LONGEST_SCAN = 200;

let queue = Promise.resolve();
let queued = 0;

/**
 * As `shape_of` in domain/badges.py.
 * @param {string} scanned
 */
function shapeOf(scanned) {
  const number = readLabel(scanned)
    .text.replace(/[^a-z0-9]/gi, "")
    .replace(/^0+/, "");
  return `${number.length} ${/^\d+$/.test(number) ? "digits" : "mixed"}`;
}

/** @param {string} text */
const mayBeBadge = (text) => session.locked || Boolean(me.tablet?.badgeShapes.includes(shapeOf(text)));

/**
 * Gives whether the scan is left for the page, as a label.
 * @param {string} text
 */
async function tryAsBadge(text) {
  /** @type {Reply<{ outcome: "changed" | "returned" | "unchanged" | "no-badge", waitSec?: number }>} */
  const { answer, problem = "" } = await callTablet("POST", "scan", { text: text.slice(0, LONGEST_SCAN) });
  const seconds = answer?.waitSec;
  if (!answer) {
    if (session.locked) showMessage(problem);
    else toast(problem, "bad");
  } else if (answer.outcome === "unchanged" && !session.locked) {
    toast(t("You are signed in already."));
  } else if (answer.outcome !== "no-badge") {
    unlock(answer.outcome !== "changed");
  } else if (session.locked) {
    showMessage(
      seconds
        ? t("Too many unknown badges. Wait {seconds} s, or use a password.", { seconds })
        : t("This badge is not known. Use a password, or ask an admin."),
    );
  } else {
    if (seconds)
      toast(t("If that was a badge, tap the name at the top, then Lock, and scan it again."), "warn");
    return true;
  }
  return false;
}

/**
 * Whether the scan must go through `sortScan`: it may be a badge's, or it follows one that may be.
 * @param {string} text
 */
export const needsSorting = (text) => queued > 0 || mayBeBadge(text);

/**
 * Scans keep their order. One that follows a change of operator is dropped with the page.
 * @param {string} text
 * @param {() => void} [asLabel]
 */
export function sortScan(text, asLabel) {
  queued += 1;
  queue = queue
    .then(async () => {
      if (!mayBeBadge(text) || (await tryAsBadge(text))) asLabel?.();
    })
    .catch(reportError)
    .finally(() => queued--);
}
