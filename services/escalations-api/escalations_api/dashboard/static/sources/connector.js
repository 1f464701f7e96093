// A line's connector in Setup: where it runs, whether it works, and the credentials for a box.

/** @import { Schema } from "../lib/api.js" */
import { gateway } from "../lib/api.js";
import { button } from "../lib/buttons.js";
import { ask, confirm } from "../lib/dialogs.js";
import { h } from "../lib/dom.js";
import { badge, notice } from "../lib/parts.js";
import { showOnce } from "../office/parts.js";

/** @typedef {Schema<"line-gateway", "Line">["file"]} LineFile */

/** @param {LineFile} file */
const routeOf = ({ siteId, lineId }) =>
  /** @type {const} */ (`/api/lines/${encodeURIComponent(siteId)}/${encodeURIComponent(lineId)}/connector`);

/**
 * Leaves out the time of its last call, which would redraw the list on every poll.
 * @param {LineFile} file
 */
export const loadConnector = async (file) => ({ ...(await gateway.get(routeOf(file))), lastSeen: null });

/** Only a deployment serves line-gateway at the dashboard's address. The command finds a local stack itself. */
const command = () =>
  location.protocol === "https:" ? `floorline connect --url ${location.origin}` : "floorline connect";

/**
 * @param {LineFile} file
 * @param {Schema<"line-gateway", "ConnectorView">} connector
 * @param {() => unknown} refresh
 */
export function connectorRow(file, { kind, host, online, trouble, hasCredentials, passwords }, refresh) {
  const name = `${file.lineId} at ${file.siteId}`;
  const credentials = /** @type {const} */ (`${routeOf(file)}/credentials`);

  async function issue() {
    const consequence = hasCredentials
      ? "The box stops until it is given the new token. With the same state folder, it then loses no count."
      : "For PLCs that Floorline's own host cannot reach. The box takes the line over when it first connects.";
    const issued = await ask(
      `A token for the connector of ${name}`,
      h("p", consequence),
      "Make a token",
      () => gateway.post(credentials, {}, { headers: hasCredentials ? {} : { "If-None-Match": "*" } }),
    );
    if (!issued) return;
    const advice =
      "On the box, set FLOORLINE_TOKEN to this token and run the command. It reaches this line alone.";
    await showOnce(`Connector of ${name}`, advice, { Token: issued.token, Command: command() });
    refresh();
  }
  const revoke = () =>
    confirm(
      `Revoke the connector token of ${name}?`,
      "The box is cut off at once, with any counts that it has not sent, and the built-in connector takes over.",
      "Revoke",
      () => gateway.delete(credentials).then(refresh),
    );

  const sources = file.machines.filter(({ source }) => source);
  const lackPassword = sources.filter(
    ({ machineId, source }) => source?.user && !passwords.includes(machineId),
  );
  const where = kind === "box" ? `on ${host}` : "built in";
  const label = hasCredentials ? "Replace the box's token" : "Run it on a box";
  return [
    h(
      ".row",
      h("span.muted.small", `Connector for PLCs: ${where}`),
      (kind === "box" || sources.length > 0) &&
        (online ? badge("Running", "done") : badge("Not running", "warn")),
      button(label, issue, "quiet", { "aria-label": `${label}: ${name}` }),
      hasCredentials &&
        button("Revoke it", revoke, "quiet", { "aria-label": `Revoke the box's token: ${name}` }),
    ),
    trouble && notice(trouble, "bad"),
    lackPassword.length > 0 &&
      notice(
        `No password is stored for the PLC of ${lackPassword.map(({ machineId }) => machineId).join(", ")}.` +
          " It must be typed again after a change of address, security or user.",
        "warn",
      ),
  ];
}
