// The banner that says that the page may be missing news, because a part of Floorline is not working.

/** @import { Outages } from "../lib/outage-causes.js" */
import { h, redraw } from "../lib/dom.js";
import { t } from "../lib/i18n.js";
import { on } from "../lib/live.js";
import { me } from "../lib/me.js";
import { explainCauses } from "../lib/outage-causes.js";

/** @type {Record<string, string>} */
const CONSEQUENCES = {
  rabbitmq: t("Answers are saved, and carried out once it is back."),
  "line-gateway": t("Answers are saved, and carried out once it is back."),
  mqtt: t("The machines cannot be reached."),
  "outbox-sender": t("Bookings are not getting through."),
};

/** @param {Outages} outages */
function banner(outages) {
  const { down } = outages;
  const causes = explainCauses(outages);
  const parts = down.join(", ");
  const sentences = [
    t("Part of Floorline is not answering, so this page may be missing news."),
    causes,
    // Without the database no answer is saved, whatever else is down.
    ...new Set(down.includes("postgres") ? [] : down.map((part) => CONSEQUENCES[part])),
    me.isAdmin && (causes ? t("Not working: {parts}.", { parts }) : t("Not answering: {parts}.", { parts })),
  ];
  return down.length > 0 && h(".banner.warn", h("p", sentences.filter(Boolean).join(" ")));
}

/** @param {Element} element */
export const showOutages = (element) =>
  on("outages", (/** @type {Outages} */ outages) => redraw(element, outages, banner));
