// What the Plex connection and a script connection have in common on screen.

/** @import { Schema } from "../lib/api.js" */
import { outbox } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { field } from "../lib/forms.js";
import { deleteButton, section } from "../office/parts.js";
import { versioned, without } from "../office/versions.js";

/** @typedef {Partial<Pick<Schema<"outbox-sender", "ScriptConnection">, "timeoutSec" | "concurrency">>} Limits */
/** @typedef {{hold?: string, use?: string, rework?: string, scrap?: string | null}} StatusNames */

/** @param {Limits} [limits] */
export const limitFields = ({ timeoutSec = 20, concurrency = 4 } = {}) =>
  h(
    ".fields",
    field("timeoutSec", "Timeout in seconds", { type: "number", value: timeoutSec, required: true }),
    field("concurrency", "Calls at once", { type: "number", value: concurrency, required: true }),
  );

/** @param {Limits} limits */
export const limitsOf = ({ concurrency, timeoutSec }) =>
  `${concurrency} at once, each for up to ${timeoutSec} s`;

/**
 * The fields for the ERP's names of a held container's statuses.
 * @param {string} erpName
 * @param {StatusNames} names
 */
export function statusNames(erpName, names) {
  /** @type {(key: keyof StatusNames, label: string, options?: object) => HTMLElement} */
  const name = (key, label, options = { required: true }) =>
    field(`containerStatuses.${key}`, label, { value: names[key], ...options });
  return section(
    `${erpName}'s names for the statuses`,
    h(".fields", name("hold", "On hold"), name("use", "Released for use")),
    h(
      ".fields",
      name("rework", "Released for rework"),
      name("scrap", "Released as scrap", { hint: "If empty, it stays on hold there." }),
    ),
  );
}

/**
 * @param {"/api/plex" | "/api/erp-script"} path
 * @param {{ etag: string }} connection
 * @param {() => unknown} removed
 */
export const removeButton = (path, connection, removed) =>
  deleteButton(
    "the connection",
    "From then on every write and move ends as Not sent. To keep them queued, pause sending in the Write Outbox instead.",
    () =>
      versioned(outbox, path, connection, { editable: without("effectiveSources") })
        .delete()
        .then(() => removed()),
  );
