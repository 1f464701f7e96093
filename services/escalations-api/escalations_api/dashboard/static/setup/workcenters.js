import { outbox, path } from "../lib/api.js";
import { button, report } from "../lib/buttons.js";
import { h } from "../lib/dom.js";
import { field } from "../lib/forms.js";
import { me } from "../lib/me.js";
import { badge, empty, words } from "../lib/parts.js";
import { pagedTable } from "../lib/tables.js";
import { edit, repeated, under } from "../office/editing.js";
import { deleteButton, intro, opener, twoLines } from "../office/parts.js";
import { nameTaken, versioned } from "../office/versions.js";
import { importWorkcenters } from "./sheet-import.js";
import { warningPanel } from "./warnings.js";

const KINDS = ["status", "scrap", "production"].map((kind) => [kind, words(kind)]);

function editWorkcenter(given, erp) {
  const [isPlex, isScript] = ["plex", "script"].map((kind) => erp?.kind === kind);
  const status = (at, { name, key }) => [
    field(at("name"), "Status", { value: name, required: true }),
    field(at("key"), `Status key in ${me.erpName}`, { type: "number", value: key, required: true }),
  ];
  const fields = [
    h(
      ".fields",
      !given.id && field("workcenter", "Name", { required: true, hint: "As writes and lines will give it." }),
      field("siteId", "Site", { value: given.siteId, required: true, hint: "A short name, such as site-1." }),
      !isScript &&
        field("plexKey", "Plex key", {
          type: "number",
          value: given.plexKey,
          required: isPlex,
          hint: isPlex ? "Its Workcenter_Key." : "Only Plex needs it.",
        }),
      field("plexCode", `${me.erpName} code`, {
        value: given.plexCode,
        required: isPlex,
        hint: isScript ? "Only if the script asks for one." : "Its Workcenter_Code.",
      }),
    ),
    h(
      ".columns",
      h(
        ".stack",
        h("h3", "Plant rules"),
        h(
          "div",
          field("active", "Active: its writes are sent", { type: "checkbox", value: given.active ?? true }),
          (!isScript || given.requireOperator) &&
            field("requireOperator", `An operator must be clocked in, in ${me.erpName}`, {
              type: "checkbox",
              value: given.requireOperator,
            }),
        ),
        field("maxQuantity", "Most that one write may book", {
          type: "number",
          value: given.maxQuantity,
          placeholder: "No limit",
        }),
        field("approve", "Writes that wait for approval", {
          type: "choices",
          options: KINDS,
          value: given.approve,
        }),
      ),
      h(
        ".stack",
        h("h3", "Offered on the Book page"),
        field("scrapReasons", "Scrap reasons", {
          type: "list",
          value: given.scrapReasons,
          hint: `As ${me.erpName} spells them, with commas between.`,
        }),
        repeated(under("statuses"), given.statuses ?? [], status, { noun: "status" }),
      ),
    ),
  ];
  async function save({ workcenter = given.id, ...body }) {
    const taken = nameTaken("workcenter", workcenter);
    return versioned(outbox, path`/api/workcenters/${workcenter}`, given, { taken }).put({ ...(isScript && { plexKey: given.plexKey }), ...body });
  }
  return edit(given.id ?? "Add a workcenter", fields, "Save", save, { wide: true });
}

const rulesOf = ({ active, requireOperator, maxQuantity, approve }) =>
  h(
    ".badges",
    !active && badge("Inactive", "warn"),
    requireOperator && badge("Needs an operator"),
    maxQuantity != null && badge(`At most ${maxQuantity}`),
    approve.map((kind) => badge(`${words(kind)} needs approval`)),
  );

export function workcenterList() {
  const warnings = warningPanel("workcenters");
  const refresh = () => (warnings.afterSave(), list.refresh());
  async function open(workcenter) {
    const { erp } = await outbox.get("/api/sender");
    // The list may be hours old.
    const latest = workcenter.id ? await outbox.get(path`/api/workcenters/${workcenter.id}`) : workcenter;
    if (await editWorkcenter(latest, erp)) await refresh();
  }
  const withoutIt =
    "Its writes are kept. Those still queued are refused, and can be retried if you add it again.";
  const columns = [
    ["Workcenter", (workcenter) => opener(workcenter.id, () => open(workcenter))],
    ["Site", ({ siteId }) => siteId],
    [`In ${me.erpName}`, ({ plexCode, plexKey }) => twoLines(plexCode, plexKey != null && `Key ${plexKey}`)],
    ["Plant rules", rulesOf],
    [
      "Actions",
      (each) =>
        deleteButton(each.id, withoutIt, () => versioned(outbox, path`/api/workcenters/${each.id}`, each).delete().then(refresh)),
      "actions",
    ],
  ];
  const nothing = empty(
    "No workcenters yet",
    "Add one for each place that books status, scrap or production.",
  );
  const list = pagedTable(columns, (paging) => outbox.get("/api/workcenters", paging), nothing);
  const add = button("Add a workcenter", () => open({ siteId: list.items[0]?.siteId }).catch(report), "primary");
  const importing = button("Import a spreadsheet", async () => (await importWorkcenters()) && refresh());
  return [intro(`A workcenter ties a place on your floor to ${me.erpName}, and holds its plant rules.`, importing, add), warnings, list];
}
