// What runs on every page: the banners, the count of my rows, scans, and the account's button.

import { request } from "./lib/api.js";
import { report } from "./lib/buttons.js";
import { h, redraw } from "./lib/dom.js";
import { t, tn } from "./lib/i18n.js";
import { me } from "./lib/me.js";
import { isCalling, myRows, watch } from "./lib/my-rows.js";
import { catchScans } from "./lib/scanner.js";
import { session } from "./lib/session.js";
import { setUpAccount } from "./shell/account.js";
import { showLostConnection } from "./shell/lost-connection.js";
import { showOutages } from "./shell/outages.js";
import { chime, soundIsBlocked } from "./shell/sound.js";
import { callOut } from "./shell/urgent.js";
import { keepAwake } from "./shell/wake-lock.js";
import { lockWhenIdle } from "./tablet/idle.js";

const STAY_SIGNED_IN_MS = 10 * 60_000;
const REMIND_MS = 30_000;

showLostConnection(document.getElementById("offline"));
showOutages(document.getElementById("outages"));

if (document.body.matches(".floor")) keepAwake();
// My work says this on its sound button.
if (document.body.matches('.floor:not([data-page="work"])')) {
  const hint = (blocked) => blocked && h(".banner.warn.passive", h("p", t("Touch the page to allow sound")));
  setInterval(() => redraw(document.getElementById("silent"), soundIsBlocked(), hint), 1000);
}

const title = document.title;
const waiting = document.getElementById("waiting");
let calling = [];

watch(() => {
  if (session.locked) return;
  const rows = myRows();
  const before = new Set(calling);
  calling = rows.filter(isCalling).map(({ id }) => id);
  waiting.textContent = rows.length > 99 ? "99+" : rows.length || "";
  waiting.classList.toggle("bad", calling.length > 0);
  document.title = calling.length ? `(${tn("{count} urgent", "{count} urgent", calling.length)}) ${title}` : title;
  if (calling.some((id) => !before.has(id))) chime();
  if (document.body.matches('.floor:not([data-page="work"])'))
    callOut(calling.length, () => location.assign("/"));
});
setInterval(() => calling.length && !session.locked && chime(), REMIND_MS);

catchScans(document.querySelector("#find input"));

document.querySelector(".side [aria-current]")?.scrollIntoView({ block: "nearest", inline: "center" });

setUpAccount(document.getElementById("account"), document.getElementById("station"));

const staySignedIn = () => request("PUT", "/session").catch((error) => report(error, () => {}));
if (me.tablet) {
  lockWhenIdle();
} else {
  staySignedIn();
  setInterval(staySignedIn, STAY_SIGNED_IN_MS);
}
