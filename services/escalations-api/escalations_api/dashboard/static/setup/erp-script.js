// The connection to an ERP other than Plex: its form, and what its script can and cannot do.

/** @import { Schema } from "../lib/api.js" */
import { hooks, outbox } from "../lib/api.js";
import { action, button, report } from "../lib/buttons.js";
import { fill, h } from "../lib/dom.js";
import { field } from "../lib/forms.js";
import { card, facts, notice } from "../lib/parts.js";
import { edit } from "../office/editing.js";
import { versioned } from "../office/versions.js";
import { limitFields, limitsOf, removeButton, statusNames } from "./connection-parts.js";

/** @typedef {Schema<"outbox-sender", "ScriptConnection">} Connection */

const USUAL_STATUSES = { hold: "Hold", use: "OK", rework: "Rework" };

/**
 * Resolves to something true once it has been saved.
 * @param {Connection} [connection]
 */
export async function editScriptConnection(connection) {
  const scripts = await hooks.all("/api/scripts").catch(report);
  if (!scripts) return false;
  const options = scripts
    .filter(({ functions }) => functions?.includes("book"))
    .map(({ id, name }) => [id, name]);
  const statuses = statusNames("The ERP", connection?.containerStatuses ?? USUAL_STATUSES);
  const showsHolds = field("showsHolds", "Send the script each held container's status", {
    type: "checkbox",
    value: Boolean(connection?.containerStatuses),
    onchange: showStatuses,
  });
  function showStatuses() {
    statuses.hidden = !showsHolds.read();
  }
  showStatuses();
  const fields = [
    field("name", "The ERP's name", {
      value: connection?.name,
      required: true,
      hint: "Screens and messages will call it this, such as Tryton.",
    }),
    field("scriptId", "Script", {
      type: "select",
      value: connection?.scriptId,
      options: [[null, options.length > 0 ? "Choose one" : "No script has a book function yet"], ...options],
      required: true,
    }),
    h(
      "p",
      h("a", { href: "/scripts?id=new&example=tryton" }, "Start from the Tryton script"),
      ", and come back when it is saved.",
    ),
    limitFields(connection),
    showsHolds,
    statuses,
  ];
  /** @param {Schema<"outbox-sender", "NewScriptConnection"> & {showsHolds: boolean}} given */
  const save = ({ showsHolds: _, ...body }) => versioned(outbox, "/api/erp-script", connection).put(body);
  return edit(
    connection ? `The ${connection.name} connection` : "Connect another ERP",
    fields,
    "Save and check",
    save,
  );
}

/**
 * @param {string} name
 * @param {Schema<"outbox-sender", "ScriptCheck">} checked
 */
function verdict(name, { problems, hasCheck, hasFind }) {
  const good = hasCheck
    ? `${name} answers the script.`
    : `The script has no check function, so only a first write will show whether ${name} answers.`;
  return [
    problems.length > 0 ? problems.map((problem) => notice(problem, "bad")) : notice(good),
    !hasFind &&
      notice("The script has no find function, so a person must settle whatever is unconfirmed.", "warn"),
  ];
}

/**
 * @param {Connection} connection
 * @param {(saved?: boolean) => unknown} refresh Draws the whole tab again.
 * @param {boolean} isNew Whether to check it at once.
 * @param {HTMLElement | false | undefined} standing What to show until a check.
 */
export function scriptCard(connection, refresh, isNew, standing) {
  const results = h(".stack", { "aria-live": "polite" }, standing);
  const scriptLink = h("a", { href: `/scripts?id=${encodeURIComponent(connection.scriptId)}` }, "Open it");

  /** @param {boolean} afterSave */
  async function check(afterSave) {
    fill(results, notice("Checking…"));
    let checked;
    try {
      checked = await outbox.post("/api/erp-script/check", { afterSave });
    } finally {
      fill(results, checked && verdict(connection.name, checked));
    }
  }

  if (isNew) check(true).catch(report);
  const buttons = h(
    ".row",
    action("Check", () => check(false), "small"),
    button("Edit", async () => (await editScriptConnection(connection)) && refresh(true), "small"),
    removeButton("/api/erp-script", connection, refresh),
  );
  const about = facts({
    Script: scriptLink,
    Calls: limitsOf(connection),
    "What it gets":
      "Every write, status and move. Whatever the script refuses ends as Failed, and admins are told.",
    Holds: connection.containerStatuses
      ? `A held container gets the status ${connection.containerStatuses.hold}.`
      : `They stop moves through Floorline, but are not shown in ${connection.name}.`,
    "It cannot": "Look up who is clocked in, or what is on a master unit that Floorline did not build.",
  });
  return [card(null, h(".row.spread", h("h2", connection.name), buttons), about), results];
}
