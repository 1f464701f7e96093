// A barcode scanner is a keyboard that types very fast and ends with Enter. That Enter must never press a
// button.

const BURST_GAP_MS = 50;
const BURST_LENGTH = 3;
const SCAN_MS = 1000;

const TYPED_IN = 'textarea, input:not([type="checkbox"], [type="radio"], [type="file"])';

/** Whatever is typed outside a field goes to `search`, and Enter gives it to `open`. */
export function catchScans(search, open) {
  const onFloor = document.body.matches(".floor");
  let burst = 0;
  let lastKeyAt = -Infinity;

  function onCharacter(event) {
    const { target } = event;
    const gap = event.timeStamp - lastKeyAt;
    const free = !target.matches(TYPED_IN) && (onFloor || !target.matches("select"));
    if (free && event.key === " " && gap > SCAN_MS) return; // somebody's space bar, on a button
    burst = gap < BURST_GAP_MS ? burst + 1 : 1;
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
    const scanned = target.matches(TYPED_IN)
      ? onFloor || (burst >= BURST_LENGTH && gap < 2 * BURST_GAP_MS)
      : gap < SCAN_MS;
    if (!scanned) return;
    event.preventDefault();
    if (target.matches(TYPED_IN)) target.dispatchEvent(new Event("scanned", { bubbles: true }));
    else submit(event);
  }

  function submit(event) {
    event.preventDefault();
    const text = search.value.trim();
    search.value = "";
    if (text) open(text);
  }

  search.form.addEventListener("submit", submit);

  addEventListener(
    "keydown",
    (event) => {
      if (event.key === "Enter") onEnter(event);
      else if (event.key === "Tab" && event.timeStamp - lastKeyAt > BURST_GAP_MS) lastKeyAt = -Infinity;
      else if (event.key?.length === 1 && !event.metaKey && event.ctrlKey === event.altKey)
        onCharacter(event);
    },
    true,
  );

  // A tapped button must not keep the focus, or a scanner that read nothing would press it with a bare Enter.
  if (onFloor)
    addEventListener("click", (event) => event.detail && event.target.closest("button")?.blur(), true);
}
