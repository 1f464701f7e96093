import { gateway, path } from "../lib/api.js";
import { action, button } from "../lib/buttons.js";
import { ask, confirm } from "../lib/dialogs.js";
import { h } from "../lib/dom.js";
import { toJson } from "../lib/json.js";
import { view } from "../lib/loading.js";
import { badge, card, empty } from "../lib/parts.js";
import { table } from "../lib/tables.js";
import { deleteButton, intro, refreshInPlace, showOnce, twoLines } from "../office/parts.js";
import { connectorRow, loadConnector } from "../sources/connector.js";
import { trustedCertificates } from "../sources/trusted-certificates.js";
import { editLine, importLine, routeOf, versionedLine } from "./line-editor.js";
import { warningPanel } from "./warnings.js";

const REFRESH_MS = 3000;

export const boardOf = (line) => gateway.get(`${routeOf(line)}/board`);

/** Every role that a person of the line can have. */
export const peopleOf = ({ file: { roles, machines } }) =>
  [roles.operator, roles.exit, ...roles.receivers, ...machines.flatMap(({ manualRole, rework }) => [manualRole, rework?.role])].filter(
    Boolean,
  );

function download(file) {
  const href = URL.createObjectURL(new Blob([`${toJson(file, "  ")}\n`], { type: "application/json" }));
  h("a", { href, download: `${file.lineId}.json` }).click();
  URL.revokeObjectURL(href);
}

function credentialButtons(file, { machineId, hasCredentials, source }, refresh) {
  if (source) return h("span.muted", "Read by the connector");
  const route = routeOf(file) + path`/machines/${machineId}/credentials`;
  async function show(issued) {
    if (!issued) return;
    const advice = "Enter these in the machine's MQTT client. They let it use its own topics, and no others.";
    await showOnce(`Credentials of ${machineId}`, advice, {
      Broker: issued.broker,
      "User name": issued.username,
      Password: issued.password,
      Topic: issued.topic,
    });
    refresh();
  }
  const issue = () => gateway.post(route, {}, { headers: hasCredentials ? {} : { "If-None-Match": "*" } });
  if (!hasCredentials)
    return action("Issue credentials", async () => show(await issue()), "", {
      "aria-label": `Issue credentials: ${machineId}`,
    });
  const cutOff = `${machineId} is disconnected at once, and stays out until it has new credentials.`;
  return [
    button(
      "Replace credentials",
      async () =>
        show(
          await ask(`Replace the credentials of ${machineId}?`, h("p", cutOff), "Replace", issue, {
            kind: "danger.primary",
          }),
        ),
      "",
      { "aria-label": `Replace credentials: ${machineId}` },
    ),
    button(
      "Revoke",
      () =>
        confirm(`Revoke the credentials of ${machineId}?`, cutOff, "Revoke", () =>
          gateway.delete(route).then(refresh),
        ),
      "quiet",
      { "aria-label": `Revoke credentials: ${machineId}` },
    ),
  ];
}

const standing = ({ online, hasCredentials, source }) =>
  online ? badge("Online", "done") : badge(hasCredentials || source ? "Offline" : "No credentials", "warn");

async function load() {
  const boards = await Promise.all((await gateway.all("/api/lines")).map(boardOf));
  const connectors = await Promise.all(boards.map(({ line }) => loadConnector(line.file)));
  return boards.map(({ line: { file, etag }, machines }, index) => ({
    file,
    etag,
    connector: connectors[index],
    machines: machines.map(({ machineId, online, hasCredentials }) => ({
      ...file.machines.find((spec) => spec.machineId === machineId),
      online,
      hasCredentials,
    })),
  }));
}

export function lineList() {
  const warnings = warningPanel("lines");
  const refresh = () => (warnings.afterSave(), refreshInPlace(shown));
  const after = async (editing) => (await editing) && refresh();

  function drawLine({ file, etag, connector, machines }) {
    const name = `${file.lineId} at ${file.siteId}`;
    const columns = [
      [
        "Machine",
        ({ machineId, process, role }) => twoLines(h("strong", machineId), `${process} · ${role ? `role ${role}` : "only reports"}`),
      ],
      ["Workcenter", ({ workcenter }) => workcenter ?? h("span.muted", "None")],
      ["Connection", standing],
      ["Credentials", (machine) => credentialButtons(file, machine, refresh), "actions"],
    ];
    const buttons = h(
      ".row",
      button("Edit", () => after(editLine(file, etag)), "small", { "aria-label": `Edit ${name}` }),
      button("Download file", () => download(file), "small"),
      deleteButton(name, "Its machines lose their credentials. Its past routes stay.", () =>
        versionedLine(file, etag).delete().then(refresh),
      ),
    );
    return card(
      null,
      h(
        ".row.spread",
        h("div", h("h2", name), h("p.muted.small", `People: ${[...new Set(peopleOf({ file }))].join(", ")}`)),
        buttons,
      ),
      table(columns, machines, empty("It has no machines", "Edit the line to add one.")),
      connectorRow(file, connector, refresh),
    );
  }

  const none = () =>
    card(
      null,
      empty(
        "No lines yet",
        "Add one and name its machines, or import a line file. Then connect each machine's PLC, or issue it credentials.",
      ),
    );
  let listed = [];
  const shown = view(load, (lines) => ((listed = lines).length ? lines.map(drawLine) : none()), { everyMs: REFRESH_MS });
  const buttons = [
    button("Import a file", () => after(importLine(listed))),
    button("Add a line", () => after(editLine()), "primary"),
  ];
  return [intro("A change to a line takes effect at once, with no restart.", buttons), warnings, shown, trustedCertificates(REFRESH_MS)];
}
