// The banner that says that the page is cut off, with the cause if that is Floorline's database.

import { Problem, rows } from "../lib/api.js";
import { h, redraw } from "../lib/dom.js";
import { t } from "../lib/i18n.js";
import { on } from "../lib/live.js";
import { explainLostConnection } from "../lib/outage-causes.js";

const ASK_EVERY_MS = 3000;
const LOST = t("Connection lost. Actions are off until it is back, and this page will catch up by itself.");

/** The stream does not say why it broke, but an ordinary call does. */
async function findCause() {
  try {
    await rows.get("/api/me");
    return "";
  } catch (error) {
    if (!(error instanceof Problem)) throw error;
    return explainLostConnection(error.code);
  }
}

/** @param {string} text */
const banner = (text) => text !== "" && h(".banner.warn", h("p", text));

/** @param {Element} element */
export function showLostConnection(element) {
  let changes = 0;
  on("offline", async (/** @type {boolean} */ offline) => {
    const change = ++changes;
    redraw(element, offline ? LOST : "", banner);
    while (offline && change === changes) {
      const cause = await findCause();
      if (change === changes) redraw(element, `${LOST} ${cause}`.trim(), banner);
      await new Promise((resolve) => setTimeout(resolve, ASK_EVERY_MS));
    }
  });
}
