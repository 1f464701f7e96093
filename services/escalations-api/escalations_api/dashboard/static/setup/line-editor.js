// Describes a line: in a form, or as the line file itself.

import { gateway, outbox, path, Problem } from "../lib/api.js";
import { nameOfCode } from "../lib/codes.js";
import { h } from "../lib/dom.js";
import { field } from "../lib/forms.js";
import { me } from "../lib/me.js";
import { words } from "../lib/parts.js";
import { codeField } from "../office/code-field.js";
import { byKey, edit, mayReplace, placing, repeated, suggestions, under } from "../office/editing.js";
import { more, section } from "../office/parts.js";
import { versioned } from "../office/versions.js";
import { countingFields, kindField, savePasswords, sourceField, withoutFormFields } from "../sources/machine-fields.js";
import { downtimeFields } from "./downtime-fields.js";
import { ladderFields } from "./ladder-fields.js";

const MODES = ["idle", "running", "changeover", "faulted", "emergency-stop", "maintenance"];
const CAUSES = [
  "jam",
  "incomplete-handshake",
  "carrier-mismatch",
  "unreadable-id",
  "dispatch-refused",
  "withdrawn",
  "no-reply",
  "software-unsupported",
  "handoff-timeout",
  "cancelled",
  "sender-rejected",
  "unreadable-result",
];
const CARRIERS = [
  ["none", "Leaves it as it is"],
  ["bind", "Puts units on one"],
  ["release", "Takes units off"],
];
const NEW_MACHINE = { queueDepth: 1, recipes: { "": [] } };
const NEW_LINE = {
  roles: { operator: "line-operator", exit: "packer" },
  machines: [NEW_MACHINE],
  hopTimeout: "30m",
  decisionTimeout: "7d",
};
const MAX_FILE_BYTES = 1024 * 1024;

export const routeOf = ({ siteId, lineId }) => path`/api/lines/${siteId}/${lineId}`;

/** A line's `put` and `delete`, at the version `etag`. */
export const versionedLine = (file, etag, taken) =>
  versioned(gateway, routeOf(file), { file, etag }, { editable: (line) => line.file, taken });

function machineFields(at, machine, workcenters, line) {
  const one = (name, label, options) =>
    field(at(name), label, { value: machine[name], required: true, ...options });
  const recipe = (within, [id, versions]) => [
    field(within("id"), "Recipe", { value: id, required: true }),
    field(within("versions"), "Recipe versions", {
      type: "list",
      value: versions,
      required: true,
      placeholder: "1, 2",
    }),
  ];
  const limit = (within, [name, { min, max, unit } = {}]) => [
    field(within("name"), "Measurement", { value: name, required: true, placeholder: "leakRate" }),
    field(within("min"), "Lowest", { type: "number", value: min }),
    field(within("max"), "Highest", { type: "number", value: max }),
    field(within("unit"), "Measured in", { value: unit }),
  ];
  const cycle = one("cycleSec", "Seconds for a job", { type: "number", value: machine.cycleSec?.valueOf() });
  const keepsCycle = machine.role === null && machine.cycleSec > 0;
  const jobs = h(
    ".stack",
    h(
      ".fields",
      one("role", "Machine's role", { placeholder: "cut-cell" }),
      !keepsCycle && cycle,
      one("queueDepth", "Jobs at once", { type: "number" }),
      one("allowedSoftware", "Allowed software", { type: "list", placeholder: "1.4.0, 1.5.0" }),
      one("manualRole", "By hand, it goes to", { required: false, placeholder: "No role" }),
    ),
    repeated((...steps) => at("recipes", ...steps), Object.entries(machine.recipes), recipe, {
      noun: "recipe",
      fresh: [],
    }),
  );
  const rework = h(
    ".fields",
    field(at("rework", "role"), "Rejects can be reworked by", {
      value: machine.rework?.role,
      placeholder: "No role",
      hint: "They then go through this machine again.",
    }),
    field(at("rework", "maxTries"), "Most reworks of one unit", {
      type: "number",
      value: machine.rework?.maxTries,
      placeholder: "2",
    }),
  );
  return h(
    ".stack",
    h(
      ".fields",
      one("machineId", "Machine id", { placeholder: "cut-01" }),
      one("process", "Process", { placeholder: "cut" }),
      one("workcenter", "Workcenter", { required: false, list: workcenters.id, placeholder: "None" }),
      kindField(at, machine, [jobs, rework]),
      keepsCycle && cycle,
    ),
    jobs,
    countingFields(at, machine),
    sourceField(at, machine, line),
    more("Limits and rework", [
      h("p.hint", "A unit is a reject if one of these measurements is outside its limits, or missing."),
      repeated((...steps) => at("limits", ...steps), Object.entries(machine.limits ?? {}), limit, {
        noun: "limit",
        fresh: [],
      }),
      rework,
    ]),
    more(`Carriers, production and status in ${me.erpName}`, [
      h(".fields", one("carrier", "With a carrier, it", { type: "select", options: CARRIERS })),
      one("bookProduction", `Book its production in ${me.erpName}`, { type: "checkbox" }),
      h("p.hint", `To write the machine's mode back to ${me.erpName}, give that mode's status key.`),
      h(
        ".fields",
        MODES.map((mode) =>
          field(at("statusKeys", mode), words(mode), { type: "number", value: machine.statusKeys?.[mode] }),
        ),
      ),
    ]),
  );
}

function limitsOf({ limits = [] }, index) {
  const rows = limits.map(({ name, ...limit }) => ({ name, limit }));
  return byKey(`machines[${index}].limits`, rows, "name", "limit");
}

/** The form's field for an error in a limit, which the line file keeps by name and the form by position. */
function limitField(machines, place) {
  for (const [machine, { limits = [] }] of machines.entries()) {
    for (const [index, { name }] of limits.entries()) {
      const inFile = `machines[${machine}].limits.${name}`;
      const part = place === inFile ? "min" : ["min", "max", "unit"].find((each) => place === `${inFile}.${each}`);
      if (part) return `machines[${machine}].limits[${index}].${part}`;
    }
  }
}

export function editLine(stored, etag) {
  const file = stored ?? NEW_LINE;
  const line = { siteId: file.siteId, lineId: file.lineId };
  const workcenters = suggestions(async () => (await outbox.all("/api/workcenters")).map(({ id }) => id));
  const fields = [
    !stored &&
      h(
        ".fields",
        field("siteId", "Site", { required: true, hint: "The same as its workcenters', such as site-1." }),
        field("lineId", "Line", { required: true, hint: "A short name, such as line-1." }),
      ),
    h(
      ".fields",
      field("roles.operator", "Operator's role", {
        value: file.roles.operator,
        required: true,
        hint: "Gets the decisions and alarms.",
      }),
      field("roles.exit", "Role at the end", {
        value: file.roles.exit,
        required: true,
        hint: "Takes the finished units.",
      }),
      field("roles.receivers", "Other people's roles", {
        type: "list",
        value: file.roles.receivers,
        hint: "Where a route may also stop.",
      }),
    ),
    section("Machines", stored && h("p.hint", "A machine that you remove or rename loses its credentials.")),
    repeated(under("machines"), file.machines, (at, machine) => machineFields(at, machine, workcenters, line), {
      noun: "machine",
      fresh: NEW_MACHINE,
      kind: "boxed",
    }),
    ladderFields(file),
    downtimeFields(file),
    more("Timeouts and scrap reasons", [
      h(
        ".fields",
        field("hopTimeout", "A handoff may take", {
          value: file.hopTimeout,
          required: true,
          hint: "Such as 90s, 30m or 12h.",
        }),
        field("decisionTimeout", "A decision is asked again after", {
          value: file.decisionTimeout,
          required: true,
        }),
      ),
      h(
        "p.hint",
        `The scrap reason that ${me.erpName} gets for each cause of a stop. Without one it gets the cause's own name.`,
      ),
      h(
        ".fields",
        [...new Set([...CAUSES, "quality-hold", ...Object.keys(file.scrapReasons ?? {})])].map((cause) =>
          field(["scrapReasons", cause], nameOfCode(cause), {
            value: file.scrapReasons?.[cause],
            placeholder: cause,
          }),
        ),
      ),
    ]),
    workcenters,
  ];

  async function save({ siteId = file.siteId, lineId = file.lineId, machines = [], ...rest }) {
    const taken = Problem.at("lineId", `${lineId} already exists at ${siteId}. Choose another name, or edit that one.`);
    const specs = machines.map((machine, index) => ({
      ...withoutFormFields(machine),
      recipes: byKey(`machines[${index}].recipes`, machine.recipes, "id", "versions"),
      limits: limitsOf(machine, index),
      rework: machine.rework?.role ? machine.rework : null,
    }));
    const saved = await versionedLine({ ...stored, siteId, lineId }, etag, taken).put({ siteId, lineId, ...rest, machines: specs }).catch(placing((error) => limitField(machines, error.field)));
    await savePasswords(saved, machines);
    return saved;
  }
  return edit(stored ? `${stored.lineId} at ${stored.siteId}` : "Add a line", fields, "Save", save, {
    wide: true,
  });
}

/** `listed` are the lines on the page. One of them is replaced only at the version that was shown. */
export function importLine(listed) {
  const text = codeField("file", "Line file", {
    type: "json",
    rows: 14,
    required: true,
    hint: "Choose a file above, or paste it here.",
  });
  const problem = h("p.error", { role: "alert" });
  let loaded;
  function onchange({
    target: {
      files: [chosen],
    },
  }) {
    if (!chosen) return;
    problem.textContent = chosen.size > MAX_FILE_BYTES ? "A line file has at most 1 MB." : "";
    if (problem.textContent) return;
    const reader = new FileReader();
    reader.onload = async () => {
      if (reader.result.includes("\ufffd"))
        return (problem.textContent = "That file is not UTF-8. Save it as UTF-8.");
      if (!(await mayReplace(!["", loaded].includes(text.control.value)))) return;
      text.control.select();
      text.write(reader.result);
      loaded = text.control.value;
    };
    reader.readAsText(chosen);
  }
  const chooser = h(
    ".field",
    h("input", { type: "file", accept: ".json,application/json", "aria-label": "Choose a file", onchange }),
    problem,
  );

  async function save({ file, replace }) {
    if (typeof file?.siteId !== "string" || typeof file.lineId !== "string")
      throw Problem.at("file", "A line file is an object with a siteId and a lineId.");
    const shown = replace && listed.find((line) => routeOf(line.file) === routeOf(file));
    const taken = !replace && Problem.at("replace", `${file.lineId} already exists at ${file.siteId}. Tick this to replace it.`);
    return versionedLine(shown?.file ?? file, shown?.etag, taken).put(file).catch((error) => {
      throw error !== taken && error.errors?.length ? Problem.at("file", error.message) : error;
    });
  }
  return edit(
    "Import a line file",
    [chooser, text, field("replace", "Replace the line if it exists", { type: "checkbox" })],
    "Save",
    save,
    { wide: true },
  );
}
