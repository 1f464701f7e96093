// Finds what a scanned label stands for, and offers it to the page.

/** @import { Schema } from "../lib/api.js" */
/** @import { Label } from "./labels.js" */
import { Problem, rows } from "../lib/api.js";
import { t } from "../lib/i18n.js";
import { toast } from "../lib/parts.js";
import { warnIfHeld } from "./held.js";
import { namesOn } from "./labels.js";

/** @typedef {Schema<"escalations-api", "LookupResult">} Found */
/**
 * @typedef {object} Scan
 * @property {string} name The name on the label that Floorline knows, or else the likeliest
 * @property {Label} label
 * @property {Found} [found] Missing if the name is unknown, or there is a problem
 * @property {Problem} [problem] Why it could not be looked up
 */
/** @typedef {(scan: Scan) => boolean | Promise<boolean>} Handler */

const LONGEST_NAME = 200;

/** @type {Handler | undefined} */
let handler;
let queue = Promise.resolve();

/**
 * Gives the page each scan that is made outside a field and a dialog. If it answers false, the look-up opens.
 * @param {Handler} pageHandler
 */
export function onScan(pageHandler) {
  handler = pageHandler;
}

/** @param {Found} found */
const isKnown = (found) =>
  found.lot ||
  found.package !== null ||
  [found.units, found.carried, found.holds].some(({ length }) => length);

/**
 * @param {Label} label
 * @returns {Promise<Scan>}
 */
async function identify(label) {
  const likeliest = label.fields?.serial ?? label.fields?.lot ?? label.text;
  try {
    for (const name of namesOn(label).filter(({ length }) => length > 0 && length <= LONGEST_NAME)) {
      const found = await rows.get("/api/trace/lookup", { text: name });
      if (isKnown(found)) return { name, label, found };
    }
  } catch (error) {
    if (!(error instanceof Problem)) throw error;
    return { name: likeliest, label, problem: error };
  }
  return { name: likeliest, label };
}

/**
 * Scans are handled one at a time, in the order in which they were made.
 * @param {() => Promise<void>} work
 */
function enqueue(work) {
  queue = queue.then(work).catch(reportError);
}

/**
 * Gives whether the scan was taken. An open dialog takes it by cancelling its `scan` event.
 * @param {Scan} scan
 */
function offer(scan) {
  const dialog = [...document.querySelectorAll("dialog[open]:not([data-lookup])")].at(-1);
  if (!dialog) return handler?.(scan);
  return !dialog.dispatchEvent(new CustomEvent("scan", { detail: scan, cancelable: true }));
}

/** @param {Label} label */
export function lookUp(label) {
  if (!label.text) return;
  enqueue(async () => {
    const scan = await identify(label);
    if (label.problem && !scan.found) return toast(label.problem, "bad");
    if (!(await offer(scan))) (await import("../trace/open.js")).open(scan.name);
    warnIfHeld(scan);
    if (scan.found?.lot && scan.name === label.text && label.fields?.lot)
      toast(
        t("This whole label was recorded as a lot. Look up its lot {lot} as well.", {
          lot: label.fields.lot,
        }),
        "warn",
      );
  });
}

/**
 * Looks up a label that went into a field, to warn of its holds.
 * @param {Label} label
 * @param {(name: string) => void} isUnit Called if a GS1 or MH10 label is a known unit's
 */
export function check(label, isUnit) {
  enqueue(async () => {
    const scan = await identify(label);
    if (label.fields && scan.found?.units.length) isUnit(scan.name);
    warnIfHeld(scan);
  });
}
