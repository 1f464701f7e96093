// Locks a shared tablet that nobody has touched for a while. The session also expires by itself soon after.

import { request } from "../lib/api.js";
import { report } from "../lib/buttons.js";
import { me } from "../lib/me.js";
import { session } from "../lib/session.js";
import { lock } from "./lock-screen.js";

const EXTEND_EVERY_MS = 10_000;
/** Shared by the tabs, so that one in the background does not lock the one in use. */
const LAST_USE = "floorline.last-use";

export function lockWhenIdle() {
  const loadedAt = Date.now();
  let extendedAt = -Infinity;

  const isIdle = () =>
    Date.now() - Math.max(loadedAt, Number(localStorage.getItem(LAST_USE))) >= me.tablet.lockAfterMs;
  const lockIfIdle = () => isIdle() && lock({ endsSession: true });

  function onUse() {
    lockIfIdle(); // timers do not run while a tablet sleeps
    if (session.locked) return;
    localStorage.setItem(LAST_USE, String(Date.now()));
    if (performance.now() - extendedAt < EXTEND_EVERY_MS) return;
    extendedAt = performance.now();
    request("PUT", "/session").catch((error) => report(error, () => {}));
  }

  session.onEnd = lock;
  for (const type of ["pointerdown", "keydown", "wheel"])
    addEventListener(type, onUse, { capture: true, passive: true });
  setInterval(lockIfIdle, 1000);
  // The Back button can restore a page from memory, with the work of whoever left it.
  addEventListener("pageshow", ({ persisted }) => {
    if (!persisted) return;
    document.body.hidden = true;
    location.reload();
  });
}
