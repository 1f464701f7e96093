// The banner that says that the page may be missing news, because a part of Floorline is not answering.

import { h, redraw } from "../lib/dom.js";
import { t } from "../lib/i18n.js";
import { on } from "../lib/live.js";
import { me } from "../lib/me.js";

/** @type {Record<string, string>} */
const CONSEQUENCES = {
  rabbitmq: t("Answers are saved, and carried out once it is back."),
  "line-gateway": t("Answers are saved, and carried out once it is back."),
  mqtt: t("The machines cannot be reached."),
  "outbox-sender": t("Bookings are not getting through."),
};

/** @param {string[]} down */
function banner(down) {
  const sentences = [
    t("Part of Floorline is not answering, so this page may be missing news."),
    ...new Set(down.map((part) => CONSEQUENCES[part])),
    me.isAdmin && t("Not answering: {parts}.", { parts: down.join(", ") }),
  ];
  return down.length > 0 && h(".banner.warn", h("p", sentences.filter(Boolean).join(" ")));
}

/** @param {Element} element */
export const showOutages = (element) =>
  on("outages", (/** @type {string[]} */ down) => redraw(element, down, banner));
