import { outbox } from "../lib/api.js";
import { action, button, report } from "../lib/buttons.js";
import { fill, h } from "../lib/dom.js";
import { field, values } from "../lib/forms.js";
import { badge, card, facts, notice } from "../lib/parts.js";
import { table } from "../lib/tables.js";
import { byKey, changes, edit, placing, repeated, under } from "../office/editing.js";
import { more, opener, section, twoLines } from "../office/parts.js";
import { versioned, without } from "../office/versions.js";
import { limitFields, limitsOf, removeButton, statusNames } from "./connection-parts.js";

const SOURCES = {
  production: "Book production",
  scrap: "Book scrap",
  status: "Change a status",
  containerMove: "Move a container",
  masterUnitMove: "Move a master unit",
  masterUnitBuild: "Build a master unit",
  containerStatus: "Set a held container's status",
  containerRead: "Read a container",
  operators: "Read who is clocked in",
  masterUnitKey: "Find a master unit",
  masterUnitContents: "Read a master unit",
};

const editable = without("effectiveSources");

/** The API replaces the whole connection, so a change goes on top of the one that was opened. */
function store(plex, change) {
  const dataSources = { ...plex?.dataSources, ...change.dataSources };
  return versioned(outbox, "/api/plex", plex, { editable }).put({ ...(plex && editable(plex)), ...change, dataSources });
}

export function editConnection(plex) {
  const fields = [
    field("baseUrl", "Address", {
      value: plex?.baseUrl,
      required: true,
      inputmode: "url",
      hint: "Such as https://cloud.plex.com",
    }),
    h(
      ".fields",
      field("username", "Web service user", { value: plex?.username, required: true }),
      field("password", "Password", { type: "password", required: !plex, placeholder: plex && "Unchanged" }),
    ),
    limitFields(plex),
  ];
  return edit("The Plex connection", fields, "Save and check", (body) => store(plex, body));
}

function editSource(name, plex) {
  const [source, override = {}] = [plex.effectiveSources[name], plex.dataSources[name]];
  const pairs = (part, noun, label) =>
    repeated(
      under(part),
      Object.entries(source[part]).map(([theirs, ours]) => ({ theirs, ours })),
      (at, { theirs, ours }) => [
        field(at("theirs"), "Plex's name", { value: theirs, required: true, class: "mono" }),
        field(at("ours"), label, { value: ours, required: true, class: "mono" }),
      ],
      { noun },
    );
  const constants = Object.keys(source.constants).length > 0 ? source.constants : null;
  const fields = h(
    ".stack",
    field("id", "Data source id", {
      type: "number",
      value: source.id,
      hint: "Its number in your Plex tenant.",
    }),
    name === "containerStatus" && statusNames("Plex", plex.containerStatuses),
    section("Inputs", pairs("inputs", "input", "Filled with")),
    h(
      "div",
      more(
        "Inputs that never change",
        field("constants", "Constants", {
          type: "json",
          rows: 3,
          value: constants,
          hint: 'As JSON: {"Plexus_User_No": 4711}',
        }),
        Boolean(constants),
      ),
      more("Outputs", pairs("outputs", "output", "Gives")),
    ),
  );

  const renames = (part, given) => {
    const dropped = Object.keys({ ...source[part], ...override[part] }).map((theirs) => [theirs, null]);
    return { ...Object.fromEntries(dropped), ...byKey(part, given[part], "theirs", "ours") };
  };
  const overrideOf = (given) => ({
    id: given.id ?? null,
    constants: given.constants ?? {},
    inputs: renames("inputs", given),
    outputs: renames("outputs", given),
  });
  const opened = overrideOf(values(fields));

  function save(given) {
    function place({ field, message }) {
      for (const part of ["inputs", "outputs"]) {
        const index = given[part]?.findIndex(({ theirs }) =>
          message.startsWith(`${name}.${part}.${theirs}:`),
        );
        if (index >= 0) return `${part}[${index}].ours`;
      }
      return field.replace(`dataSources.${name}.`, "");
    }
    const dataSources = { [name]: { ...override, ...changes(opened, overrideOf(given)) } };
    const { containerStatuses } = given;
    return store(plex, { dataSources, ...(containerStatuses && { containerStatuses }) }).catch(placing(place));
  }
  return edit(SOURCES[name], fields, "Save and check", save);
}

function verdict({ ok, sources }) {
  const wrong = sources.filter(({ status }) => status === "problem");
  const problems = new Set(wrong.flatMap(({ problems }) => problems));
  if (ok) return notice("Plex answers, and agrees with every data source that has an id.");
  return notice(
    problems.size === 1 && wrong.length > 1
      ? [...problems][0]
      : `Plex does not agree with: ${wrong.map(({ name }) => SOURCES[name]).join(", ")}. The table says why.`,
    "bad",
  );
}

/** Checks the connection at once if it `isNew`. `refresh` draws the whole tab again, and `standing` shows until a check. */
export function plexCard(plex, refresh, isNew, standing) {
  const results = h(".stack", { "aria-live": "polite" });
  const sources = h("div");

  function drawSources(checked) {
    const found = (name) => checked?.sources.find((each) => each.name === name);
    function standing(name) {
      const { status, problems, plexName } = found(name) ?? {};
      if (plex.effectiveSources[name].id == null)
        return twoLines(badge("Not set"), "Give its id before you use it.");
      if (!status) return h("span.muted", "Not checked");
      return status === "ok"
        ? twoLines(badge("Agrees", "done"), plexName && `Plex calls it ${plexName}`)
        : twoLines(badge("Problem", "bad"), problems.join(" "));
    }
    const columns = [
      ["Data source", (name) => opener(SOURCES[name], () => change(editSource(name, plex))), "nowrap"],
      ["Id", (name) => plex.effectiveSources[name].id],
      [
        "Inputs",
        (name) =>
          h(
            "span.small.muted",
            Object.keys({
              ...plex.effectiveSources[name].inputs,
              ...plex.effectiveSources[name].constants,
            }).join(", "),
          ),
      ],
      ["Check", standing],
    ];
    fill(results, checked && verdict(checked));
    fill(sources, table(columns, Object.keys(SOURCES)));
  }

  async function check(afterSave) {
    drawSources();
    fill(results, notice("Checking…"));
    let checked;
    try {
      checked = await outbox.post("/api/plex/check", { afterSave });
    } finally {
      drawSources(checked);
    }
  }

  const change = async (editing) => (await editing) && refresh(true);

  drawSources();
  fill(results, standing);
  if (isNew) check(true).catch(report);
  const buttons = h(
    ".row",
    action("Check", () => check(false), "small"),
    button("Edit", () => change(editConnection(plex)), "small"),
    removeButton("/api/plex", plex, refresh),
  );
  const about = facts({ Address: plex.baseUrl, User: plex.username, Calls: limitsOf(plex) });
  return [card(null, h(".row.spread", h("h2", "Plex"), buttons), about), results, sources];
}
