// Tells a keyboard wedge's keystrokes from a person's, and recovers the control characters that it types as
// key combinations.

import { EOT, GS, RS } from "./labels.js";

/** A wedge's keys come faster than this. */
const FAST_MS = 50;
/** A wireless scanner may stall in mid-label, so only a longer pause ends a run of keys. */
const PAUSE_MS = 400;
const FAST_SHARE = 0.75;
const SHORTEST_SCAN = 2;

const MODIFIERS = ["Shift", "Control", "Alt", "AltGraph", "CapsLock", "NumLock", "Dead"];

/** @type {Record<string, string | undefined>} */
const WITH_CTRL = { "]": GS, "^": RS, 6: RS, d: EOT, j: "\n", m: "\n" };
/**
 * By position, for a tablet whose keyboard layout is not the scanner's.
 * @type {Record<string, string | undefined>}
 */
const WITH_CTRL_BY_CODE = { BracketRight: GS, Digit6: RS };

/** @param {KeyboardEvent} event */
export const isCharacter = (event) =>
  event.key?.length === 1 && event.key >= " " && !event.metaKey && event.ctrlKey === event.altKey;

/** @param {KeyboardEvent} event */
function controlCharacter({ key, code, ctrlKey, altKey }) {
  if (key === "Enter" || key === "Tab") return "\n";
  if (key === "F8") return GS;
  if ([GS, RS, EOT].includes(key)) return key;
  return ctrlKey && !altKey ? (WITH_CTRL[key.toLowerCase()] ?? WITH_CTRL_BY_CODE[code]) : undefined;
}

/**
 * Calls `started` before the first key of each run of keys, `grew` as a run that is fast enough for a scan gets
 * longer, and `scanned` when Enter or Tab ends such a run. The page never sees that Enter or Tab.
 * @param {object} listeners
 * @param {(event: KeyboardEvent) => boolean} listeners.ignores
 * @param {(event: KeyboardEvent) => void} listeners.started
 * @param {(text: string, event: KeyboardEvent) => void} listeners.grew
 * @param {(text: string, event: KeyboardEvent) => void} listeners.scanned
 * @param {() => void} listeners.touched A person tapped something, or used a key that no scanner sends
 */
export function listenToWedge({ ignores, started, grew, scanned, touched }) {
  let text = "";
  let altCode = "";
  let [gaps, fastGaps] = [0, 0];
  let [lastKeyAt, scannedAt] = [-Infinity, -Infinity];

  const isFast = () => text.length >= SHORTEST_SCAN && fastGaps >= gaps * FAST_SHARE;

  function interrupt() {
    [text, altCode, lastKeyAt, scannedAt] = ["", "", -Infinity, -Infinity];
    touched();
  }

  /** @param {KeyboardEvent} event */
  function time(event) {
    const gap = event.timeStamp - lastKeyAt;
    lastKeyAt = event.timeStamp;
    if (gap < PAUSE_MS) {
      gaps += 1;
      fastGaps += Number(gap < FAST_MS);
    } else {
      [text, altCode, gaps, fastGaps] = ["", "", 0, 0];
      started(event);
    }
  }

  /** @param {KeyboardEvent} event */
  function end(event) {
    const isSecondEnding = !text && event.timeStamp - scannedAt < 2 * FAST_MS;
    if (text) time(event);
    if (!isSecondEnding && !isFast()) return interrupt();
    event.preventDefault();
    event.stopImmediatePropagation();
    const whole = text;
    [text, lastKeyAt, scannedAt] = ["", -Infinity, event.timeStamp];
    if (whole) scanned(whole, event);
  }

  /** @param {KeyboardEvent} event */
  function onKeyDown(event) {
    if (!event.key || MODIFIERS.includes(event.key)) return;
    if (event.repeat || ignores(event)) return interrupt();
    const control = controlCharacter(event);
    if (control === "\n") return end(event);
    if (event.altKey && !event.ctrlKey && /^Numpad\d$/.test(event.code)) {
      time(event);
      altCode += event.code.slice(-1);
    } else if (control && (control === GS || (isFast() && event.timeStamp - lastKeyAt < PAUSE_MS))) {
      event.preventDefault(); // in a browser, Ctrl+D adds a bookmark and Ctrl+6 changes the tab
      time(event);
      text += control;
    } else if (isCharacter(event)) {
      time(event);
      text += event.key;
      if (isFast()) grew(text, event);
    } else {
      interrupt();
    }
  }

  /**
   * Alt with digits on the keypad, such as Alt+029, types that character when Alt is released.
   * @param {KeyboardEvent} event
   */
  function onKeyUp(event) {
    if (event.key !== "Alt" || !altCode) return;
    event.preventDefault();
    text += String.fromCharCode(Number(altCode));
    altCode = "";
  }

  addEventListener("keydown", onKeyDown, true);
  addEventListener("keyup", onKeyUp, true);
  addEventListener("pointerdown", interrupt, true);
  addEventListener("paste", interrupt, true);
}
