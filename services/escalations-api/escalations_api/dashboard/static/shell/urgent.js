// How an urgent row calls for somebody: a banner. sound.js has the chime.

import { button } from "../lib/buttons.js";
import { h, redraw } from "../lib/dom.js";
import { t, tn } from "../lib/i18n.js";
import { land } from "../lib/steady.js";

export function callOut(howMany, show) {
  redraw(document.getElementById("urgent"), howMany, () => {
    const text = tn("{count} urgent item needs an answer", "{count} urgent items need an answer", howMany);
    return howMany > 0 && land(h(".banner.bad", h("p", text), button(t("Show"), show)));
  });
}
