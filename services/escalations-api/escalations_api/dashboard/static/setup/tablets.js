// The shared tablets, each at its station.

/** @import { Schema } from "../lib/api.js" */
import { gateway, Problem, rows } from "../lib/api.js";
import { action, button } from "../lib/buttons.js";
import { confirm } from "../lib/dialogs.js";
import { field } from "../lib/forms.js";
import { badge, empty } from "../lib/parts.js";
import { pagedTable } from "../lib/tables.js";
import { changes, edit } from "../office/editing.js";
import { intro, opener, showOnce, twoLines } from "../office/parts.js";
import { versioned, without } from "../office/versions.js";
import { stationsOf } from "../shell/account.js";
import { warningPanel } from "./warnings.js";

/** @typedef {Schema<"escalations-api", "Tablet">} Tablet */
/** @typedef {Pick<Tablet, "name" | "lockAfter"> & { roles?: string[] }} Settings */
/** @typedef {Pick<Tablet, "siteId" | "lineId" | "stationId">} Station */

/** @param {Station} station */
const nameOf = ({ siteId, lineId, stationId }) => `${siteId} / ${lineId} / ${stationId}`;

/** @param {Tablet} [tablet] */
const settingFields = (tablet) => [
  field("name", "Name", { value: tablet?.name, required: true }),
  field("lockAfter", "Locks after", {
    value: tablet?.lockAfter ?? "5m",
    required: true,
    hint: "Without a touch or a scan, such as 90s or 5m.",
  }),
  field("roles", "Also show the urgent work of", {
    type: "list",
    value: tablet?.roles,
    hint: "Roles, with commas. While it is locked, it always shows its own station's.",
  }),
];

/** @param {Schema<"escalations-api", "TabletWithCode">} tablet */
const showCode = ({ name, code }) =>
  showOnce(`Enrol ${name}`, "On the tablet, open this address and enter the code within an hour.", {
    Address: `${location.origin}/tablet`,
    Code: code,
  });

async function addTablet() {
  const stations = (await gateway.all("/api/lines")).flatMap(({ file }) =>
    stationsOf(file).map((/** @type {string} */ stationId) => ({
      siteId: file.siteId,
      lineId: file.lineId,
      stationId,
    })),
  );
  if (!stations.length) throw new Problem({ detail: "A tablet stands at a station. Add a line first." });
  const options = stations.map((station, index) => [index, nameOf(station)]);
  const fields = [field("station", "Station", { type: "select", options }), settingFields()];
  /** @param {Settings & { station: number }} body */
  const save = ({ station, ...settings }) => rows.post("/api/tablets", { ...stations[station], ...settings });
  return edit("Add a tablet", fields, "Make its code", save);
}

/** @param {Tablet} tablet */
const versionedTablet = (tablet) =>
  versioned(rows, `/api/tablets/${encodeURIComponent(tablet.id)}`, tablet, {
    editable: without("operator", "enrolledAt"),
  });

/** @param {Tablet} tablet */
function editTablet(tablet) {
  /** @param {Settings} settings */
  const save = (settings) => versionedTablet(tablet).patch(changes(tablet, { roles: [], ...settings }));
  return edit(tablet.name, settingFields(tablet), "Save", save);
}

export function tabletList() {
  const warnings = warningPanel("tablets");
  function refresh() {
    void warnings.afterSave();
    return list.refresh();
  }
  async function add() {
    const added = await addTablet();
    if (!added) return;
    showCode(added);
    await refresh();
  }
  /** @param {Tablet} tablet */
  const renew = async ({ id }) =>
    void showCode(await rows.post(`/api/tablets/${encodeURIComponent(id)}/code`));
  /** @param {Tablet} tablet */
  const revoke = (tablet) =>
    confirm(
      `Revoke ${tablet.name}?`,
      "Its operator is signed out, and badges stop working on it.",
      "Revoke",
      () => versionedTablet(tablet).delete().then(list.refresh),
    );
  /** @param {Tablet} tablet */
  const open = async (tablet) => (await editTablet(tablet)) && refresh();
  /** @type {[string, (tablet: Tablet) => unknown, string?][]} */
  const columns = [
    [
      "Tablet",
      (tablet) =>
        twoLines(
          opener(tablet.name, () => open(tablet)),
          nameOf(tablet),
        ),
    ],
    ["Locks after", ({ lockAfter }) => lockAfter],
    [
      "Operator",
      ({ enrolledAt, operator }) => (enrolledAt ? (operator ?? "Nobody") : badge("Code not entered", "warn")),
    ],
    [
      "Actions",
      (tablet) => [
        action("New code", () => renew(tablet), "quiet"),
        button("Revoke", () => revoke(tablet), "quiet"),
      ],
      "actions",
    ],
  ];
  /** @param {{ limit: number, cursor?: string }} paging */
  const load = (paging) => rows.get("/api/tablets", paging);
  const nothing = empty("No tablets yet", "Add one, and give people their badges under People.");
  const list = pagedTable(columns, load, nothing, { everyMs: 5000 });
  return [
    intro(
      "On an enrolled tablet, a badge changes the operator. It locks when nobody uses it.",
      action("Add a tablet", add, "primary"),
    ),
    warnings,
    list,
  ];
}
