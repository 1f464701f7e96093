// Buttons that act once, however they are tapped, and not at all while the connection is lost.

import { Problem } from "./api.js";
import { h } from "./dom.js";
import { toast } from "./parts.js";

const DOUBLE_TAP_MS = 500;
const ARMED_MS = 10_000;

let offline = false;

const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

function update(element) {
  element.disabled = offline || "locked" in element.dataset;
}

export function setOffline(isOffline) {
  offline = isOffline;
  document.querySelectorAll("button[data-acts]").forEach(update);
}

// A tab's content is off the page while another tab is shown, and may have missed a change.
new MutationObserver((changes) => {
  for (const node of changes.flatMap(({ addedNodes }) => [...addedNodes]))
    node.querySelectorAll?.("button[data-acts]").forEach(update);
}).observe(document.body, { childList: true, subtree: true });

/** Disables an action for a reason of the page's own, which outlasts a reconnection. */
export function lock(element, locked) {
  element.toggleAttribute("data-locked", locked);
  update(element);
}

/** Shows a Problem. Anything else is a bug, and goes on to the console. */
export function report(error, show = (problem) => toast(problem.message, "bad")) {
  if (!(error instanceof Problem)) throw error;
  show(error);
}

/** Runs `work` unless the button is already at it, or was a moment ago. */
export async function once(element, work) {
  if (element.disabled || element.ariaDisabled === "true") return;
  element.ariaDisabled = "true"; // `disabled` would drop the keyboard's focus
  const doubleTap = pause(DOUBLE_TAP_MS);
  try {
    await work();
  } finally {
    await doubleTap;
    element.ariaDisabled = null;
  }
}

/**
 * For what changes only the page. `kind` is "primary", "danger", "quiet" or "small", or several:
 * "danger.primary".
 */
export const button = (label, onclick, kind = "", attributes = {}) =>
  h(`button.button.${kind}`, { type: "button", onclick, ...attributes }, label);

/** For what calls an API. A Problem is shown by `onProblem`, or as a toast. */
export function action(label, work, kind = "", { onProblem, ...attributes } = {}) {
  const onclick = (event) => {
    // The browser counts a double tap by when the taps were made, which holds even if the page was too busy
    // to notice.
    if (event.detail > 1) event.preventDefault();
    else if (work) once(element, work).catch((error) => report(error, onProblem));
  };
  const element = button(label, onclick, kind, { "data-acts": true, disabled: offline, ...attributes });
  return element;
}

/** For what cannot be undone: the first tap arms it, and only a separate, second tap does it. */
export function twoTaps(label, confirmLabel, work, { onProblem } = {}) {
  let timer;
  const arm = (armed) => {
    clearTimeout(timer);
    element.classList.toggle("armed", armed);
    element.textContent = armed ? confirmLabel : label;
    if (armed) timer = setTimeout(arm, ARMED_MS, false);
  };
  const tap = async () => {
    const armed = element.classList.contains("armed");
    arm(!armed);
    if (armed) await work();
  };
  // A held key repeats, and would give both taps.
  const onkeydown = (event) => event.repeat && event.key === "Enter" && event.preventDefault();
  const element = action(label, tap, "danger", { onProblem, onkeydown, "aria-live": "polite" });
  return element;
}
