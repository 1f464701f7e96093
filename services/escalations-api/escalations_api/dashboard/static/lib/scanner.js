// A barcode scanner is a keyboard that types very fast and ends with Enter. That Enter must never press a
// button.

import { readLabel } from "../scan/labels.js";
import { lookUp } from "../scan/lookup.js";
import { enterTyped, routeScans, TYPED_IN } from "../scan/routing.js";
import { isCharacter } from "../scan/wedge.js";
import { session } from "./session.js";

const BURST_GAP_MS = 50;
const SCAN_MS = 1000;

/** Whatever is typed outside a field goes to `search`, and Enter looks it up. */
export function catchScans(search) {
  const onFloor = document.body.matches(".floor");
  let lastKeyAt = -Infinity;

  function onCharacter(event) {
    const { target } = event;
    const gap = event.timeStamp - lastKeyAt;
    const free = !target.matches(TYPED_IN) && (onFloor || !target.matches("select"));
    if (free && event.key === " " && gap > SCAN_MS) return; // somebody's space bar, on a button
    lastKeyAt = event.timeStamp;
    if (!free) return;
    document.querySelector("dialog[data-lookup]")?.close();
    if (document.querySelector("dialog[open]")) {
      // Behind a dialog the field cannot take the focus, so it is typed into from here.
      event.preventDefault();
      search.value = (gap < SCAN_MS ? search.value : "") + event.key;
    } else {
      search.value = "";
      search.focus({ preventScroll: true });
    }
  }

  function onEnter(event) {
    const { target } = event;
    const gap = event.timeStamp - lastKeyAt;
    if (target === search || target.matches("textarea")) return;
    // In a field, Enter would press the form's button. On the floor it never does.
    const scanned = target.matches(TYPED_IN) ? onFloor : gap < SCAN_MS;
    if (!scanned) return;
    event.preventDefault();
    if (target.matches(TYPED_IN)) enterTyped(target);
    else submit(event);
  }

  function submit(event) {
    event.preventDefault();
    const text = search.value.trim();
    search.value = "";
    if (text) lookUp(readLabel(text));
  }

  search.form.addEventListener("submit", submit);
  routeScans(search);

  addEventListener(
    "keydown",
    (event) => {
      if (session.locked) return;
      if (event.key === "Enter") onEnter(event);
      else if (event.key === "Tab" && event.timeStamp - lastKeyAt > BURST_GAP_MS) lastKeyAt = -Infinity;
      else if (isCharacter(event)) onCharacter(event);
    },
    true,
  );

  // A tapped button must not keep the focus, or a scanner that read nothing would press it with a bare Enter.
  if (onFloor)
    addEventListener("click", (event) => event.detail && event.target.closest("button")?.blur(), true);
}
