// Sends each scan to the field that has the cursor, or else to the page.

/** @import { Control } from "./fields.js" */
/** @import { Label } from "./labels.js" */
import { needsSorting, sortScan } from "../tablet/badge-scans.js";
import { complain, fillField, isNumeric, NOT_A_NUMBER, setValue } from "./fields.js";
import { quantityOn, readLabel } from "./labels.js";
import { check, lookUp } from "./lookup.js";
import { listenToWedge } from "./wedge.js";

export const TYPED_IN = 'textarea, input:not([type="checkbox"], [type="radio"], [type="file"])';
/** These look a label up, and so take all of it. */
const SEARCHES = "#find input, form.lookup input";
/** Password managers and text expanders type into these as fast as a scanner. */
const NEVER_SCANNED = 'textarea.mono, [type="password"], [readonly]';

const DOUBLE_READ_MS = 1000;
/** Nobody types this many keys at a scanner's speed, so a number field refuses them without waiting for Enter. */
const SURELY_A_SCAN = 6;
const PRODUCT_BARCODE = /^\d{12,}$/;

/**
 * The field is filled at once, so that the next scan finds the cursor in its place. If the look-up then finds that
 * the label is a unit's, the field gets a `unit` event, and the unit's name replaces the parsed serial number.
 * @param {Control} control
 * @param {Label} label
 * @param {string} before
 */
function fillAndCheck(control, label, before) {
  const isTaken = fillField(control, label, before);
  check(label, (name) => {
    const lines = control.value.split("\n");
    const at = label.fields?.serial ? lines.lastIndexOf(label.fields.serial) : -1;
    if (at >= 0 && lines[at] !== name) setValue(control, lines.with(at, name).join("\n"));
    control.dispatchEvent(new CustomEvent("unit", { detail: { label, name } }));
  });
  return isTaken;
}

/** @param {HTMLInputElement} search The header's field, which gets whatever is typed outside the others */
export function routeScans(search) {
  /**
   * The field in which the current run of keys began.
   * @type {{ control: Control, before: string } | undefined}
   */
  let origin;
  /**
   * The last scan that a field took, until a person does something.
   * @type {{ text: string, control: Control, at: number } | undefined}
   */
  let last;

  /**
   * A scan often moves the cursor on, so a second read of the label would fill the next field too. A field with
   * `data-repeats` may rightly get the same label as the one before it.
   * @param {string} text
   * @param {number} at
   * @param {typeof origin} into
   */
  function isSecondRead(text, at, into) {
    if (last?.text !== text || last.control === into?.control) return false;
    return at - last.at < DOUBLE_READ_MS || (into !== undefined && !("repeats" in into.control.dataset));
  }

  /**
   * @param {string} text
   * @param {number} at
   * @param {typeof origin} into
   */
  function takeLabel(text, at, into) {
    const label = readLabel(text);
    if (isSecondRead(text, at, into)) {
      if (into) setValue(into.control, into.before);
    } else if (into) {
      last = fillAndCheck(into.control, label, into.before) ? { text, control: into.control, at } : undefined;
    } else {
      last = undefined;
      lookUp(label);
    }
  }

  /**
   * @param {string} text
   * @param {KeyboardEvent} event
   */
  function scanned(text, { target, timeStamp: at }) {
    for (const each of [search, target])
      if (!origin && each instanceof HTMLInputElement && each.matches(SEARCHES)) each.value = "";
    const into = origin;
    if (!needsSorting(text)) return takeLabel(text, at, into);
    if (into) setValue(into.control, into.before); // a badge's number must not stay in a field
    sortScan(text, () => {
      // A later scan may have begun in the same field meanwhile, and must build on this one.
      const latest = into && origin?.control === into.control ? origin : into;
      takeLabel(text, at, latest);
      if (latest) latest.before = latest.control.value;
    });
  }

  listenToWedge({
    ignores: ({ target }) => target instanceof Element && target.matches(NEVER_SCANNED),
    started({ target }) {
      const control = /** @type {Control} */ (target);
      const isField = control.matches(TYPED_IN) && !control.matches(SEARCHES);
      origin = isField ? { control, before: control.value } : undefined;
    },
    grew(text, event) {
      if (!origin || !isNumeric(origin.control) || text.length < SURELY_A_SCAN) return;
      event.preventDefault();
      setValue(origin.control, origin.before);
      complain(origin.control, NOT_A_NUMBER);
    },
    scanned,
    touched() {
      last = undefined;
    },
  });
}

/**
 * Takes what was entered in a field at a person's speed, which may also be a slow or an on-screen scanner's.
 * @param {HTMLInputElement} control
 */
export function enterTyped(control) {
  const label = readLabel(control.value);
  const isBarcode = label.fields || PRODUCT_BARCODE.test(label.text) || quantityOn(label);
  if (!label.text || control.matches(`${NEVER_SCANNED}, ${SEARCHES}`) || (isNumeric(control) && !isBarcode)) {
    control.dispatchEvent(new CustomEvent("scanned", { detail: label, bubbles: true }));
  } else {
    fillAndCheck(control, label, "");
  }
}
