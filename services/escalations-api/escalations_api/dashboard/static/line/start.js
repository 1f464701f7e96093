// The form that starts a route.

import { gateway, Problem } from "../lib/api.js";
import { button } from "../lib/buttons.js";
import { ask } from "../lib/dialogs.js";
import { h } from "../lib/dom.js";
import { field } from "../lib/forms.js";
import { t } from "../lib/i18n.js";
import { toast, unitCount } from "../lib/parts.js";
import { setValue } from "../scan/fields.js";
import { alternativeFields } from "./alternatives.js";
import { recipesOf } from "./machine.js";

const COLUMNS = [
  ["unitId", t("Unit")],
  ["container", t("Container")],
  ["carrierId", t("Carrier")],
  ["quantity", t("Quantity"), { type: "number", placeholder: "1" }],
];

/** A scan moves down its column, and adds a line when it needs one. */
function unitLines() {
  const element = h(".stack.units");
  const lines = [];

  function add() {
    const index = lines.length;
    const cells = COLUMNS.map(([name, label, options], column) => {
      const onscanned = ({ target, detail: { fields } }) => {
        if (name === "unitId") {
          const listed = lines.filter(([unit]) => unit.control.value === target.value);
          if (listed.length > 1) return setValue(target, "");
          if (fields?.quantity) setValue(cells.at(-1).control, fields.quantity);
        }
        (lines[index + 1] ?? add())[column].control.focus();
      };
      return field(`units[${index}].${name}`, [label, h("span.unseen", ` ${index + 1}`)], {
        onscanned,
        "data-repeats": name !== "unitId",
        ...options,
      });
    });
    element.append(h(".unit", cells));
    lines.push(cells);
    return cells;
  }

  add();
  return Object.assign(element, { add });
}

function stationsEditor(line, defaultStations, changed) {
  const chosen = [...defaultStations];
  const machines = line.machines.filter(({ role }) => role).map(({ machineId }) => machineId);
  const offered = [...new Set([...machines, line.roles.exit, ...line.roles.receivers])];
  const summary = h("p");
  const edit = (change) => () => {
    change();
    summary.textContent = chosen.join(" → ") || t("Tap the stations, in order.");
    changed(chosen);
  };
  const pad = h(
    ".row",
    { hidden: true },
    offered.map((name) =>
      button(
        name,
        edit(() => chosen.push(name)),
      ),
    ),
    button(
      t("Undo"),
      edit(() => chosen.pop()),
      "quiet",
    ),
  );
  const alternatives = alternativeFields(line, defaultStations, (step, machineId) =>
    edit(() => (chosen[step] = machineId))(),
  );
  const change = button(
    t("Change"),
    edit(() => {
      [pad.hidden, change.hidden, alternatives.hidden, chosen.length] = [false, true, true, 0];
      pad.firstChild.focus();
    }),
  );
  edit(() => {})();
  return {
    chosen,
    element: h(".stack.tight", h(".row.spread", h("div", h("strong", t("Stations")), summary), change), alternatives, pad),
  };
}

export function startRoute(line, defaultStations) {
  const key = crypto.randomUUID(); // so that a repeat, after an answer was lost, starts no second route
  const recipes = line.machines
    .filter((machine) => recipesOf(machine).length > 1)
    .map((machine) => {
      const options = recipesOf(machine);
      // With one recipe, its last version is the default. With several, somebody has to choose.
      const usual =
        Object.keys(machine.recipes).length === 1
          ? { value: options.at(-1)[0], options }
          : { options: [[undefined, t("Choose…")], ...options] };
      return [
        machine.machineId,
        field(["recipes", machine.machineId], t("Recipe on {machine}", { machine: machine.machineId }), {
          type: "select",
          required: true,
          ...usual,
        }),
      ];
    });
  const stations = stationsEditor(line, defaultStations, (chosen) =>
    recipes.forEach(([machineId, element]) => (element.hidden = !chosen.includes(machineId))),
  );
  const units = unitLines();

  async function submit({ units: typed = [{}], alternatives, ...rest }) {
    const unnamed = Array.from(typed).findIndex((unit) => !unit?.unitId);
    if (unnamed >= 0) throw Problem.at(`units[${unnamed}].unitId`, t("Scan or type the unit."));
    await gateway.post("/api/routes", {
      key,
      siteId: line.siteId,
      lineId: line.lineId,
      stations: stations.chosen,
      units: typed,
      ...rest,
    }).catch((error) => {
      // Its field is the whole list of units, whose name would be put in front of the message.
      throw error.code === "unit-not-available" ? new Problem({ detail: error.message }) : error;
    });
    toast(t("Started a route for {units}.", { units: unitCount(typed.length) }));
  }

  const content = [
    stations.element,
    h(
      ".fields",
      field("orderRef", [t("Order"), h("span.hint", ` ${t("(optional)")}`)]),
      recipes.map(([, element]) => element),
    ),
    units,
    h("p.hint", t("Only the unit is needed. Scrap is booked on its container.")),
  ];
  const another = button(t("Another unit"), () => units.add()[0].control.focus());
  ask(t("Start a route"), content, t("Start the route"), submit, { wide: true, buttons: another });
  units.querySelector("input").focus();
}
