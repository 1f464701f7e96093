// Finds what a scanned label stands for, and offers it to the page.

/** @import { Schema } from "../lib/api.js" */
/** @import { Label } from "./labels.js" */
import { rows } from "../lib/api.js";
import { report } from "../lib/buttons.js";
import { toast } from "../lib/parts.js";
import { namesOn } from "./labels.js";

/** @typedef {Schema<"escalations-api", "LookupResult">} Found */
/**
 * @typedef {object} Scan
 * @property {string} name The name on the label that Floorline knows, or else the likeliest
 * @property {Label} label
 * @property {Found} [found] Missing if the name is unknown, or Floorline did not answer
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
const isKnown = ({ units, carried, lot }) => units.length > 0 || carried.length > 0 || lot;

/**
 * @param {Label} label
 * @returns {Promise<Scan>}
 */
async function identify(label) {
  try {
    for (const name of namesOn(label).filter(({ length }) => length > 0 && length <= LONGEST_NAME)) {
      const found = await rows.get("/api/trace/lookup", { text: name });
      if (isKnown(found)) return { name, label, found };
    }
  } catch (error) {
    report(error, () => {}); // whatever is done with the name next shows the outage
  }
  return { name: label.fields?.serial ?? label.fields?.lot ?? label.text, label };
}

/**
 * Scans are handled one at a time, in the order in which they were made.
 * @param {() => Promise<void>} work
 */
function enqueue(work) {
  queue = queue.then(work).catch(reportError);
}

/** @param {Label} label */
export function lookUp(label) {
  if (!label.text) return;
  enqueue(async () => {
    const scan = await identify(label);
    if (label.problem && !scan.found) return toast(label.problem, "bad");
    const isCovered = document.querySelector("dialog[open]:not([data-lookup])");
    if (isCovered || !(await handler?.(scan))) (await import("../trace/open.js")).open(scan.name);
  });
}

/** @param {Label} label */
export function checkForHolds(label) {
  enqueue(async () => void (await identify(label)));
}
