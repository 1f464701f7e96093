// Tells when things may move: never under a finger, nor just after one has been there.

const STILL_MS = 2000;
const AIMING_MS = 10_000;
const LANDING_MS = 500;

let last = { target: null, at: -Infinity };
let pressed = null;

function touch({ target, pointerType }) {
  last = { target, at: performance.now(), aimedAt: pointerType === "mouse" && target.closest?.("button") };
}

addEventListener("pointerdown", (event) => (pressed = event.target), true);
for (const type of ["pointerup", "pointercancel", "blur"]) {
  addEventListener(type, (event) => (type !== "blur" || event.target === window) && (pressed = null), true);
}
for (const type of ["pointerdown", "pointerup", "pointercancel", "pointermove", "touchmove", "keydown"]) {
  addEventListener(type, touch, { capture: true, passive: true });
}

export function isStill(element) {
  const aiming = last.aimedAt && getComputedStyle(last.aimedAt).visibility === "visible";
  const recent = performance.now() - last.at < (aiming ? AIMING_MS : STILL_MS);
  return !element.contains(pressed) && !(recent && element.contains(last.target));
}

async function until(holds) {
  while (!holds()) await new Promise((resolve) => setTimeout(resolve, 200));
}

export const whenStill = (element) => until(() => isStill(element));

/** Even a change that was asked for waits this long: a button that is replaced while it is down gets no click. */
export const whenReleased = (element) => until(() => !element.contains(pressed));

/** Makes what has just moved deaf for a moment, to a finger that was already on its way down. */
export function land(element) {
  const mark = (element.dataset.landing = String(performance.now()));
  setTimeout(() => element.dataset.landing === mark && delete element.dataset.landing, LANDING_MS);
  return element;
}

/** Runs `change`, and lands each child that it moved or brought. */
export function moving(parent, change) {
  const place = (child) => `${child.offsetLeft} ${child.offsetTop} ${child.offsetHeight}`;
  const before = new Map([...parent.children].map((child) => [child, place(child)]));
  change();
  if (before.size) [...parent.children].filter((child) => before.get(child) !== place(child)).forEach(land);
}
