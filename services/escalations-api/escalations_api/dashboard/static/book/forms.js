// The things that can be booked. Each gives its fields, and the call that its values make.

import { h } from "../lib/dom.js";
import { field, splitLines } from "../lib/forms.js";
import { me } from "../lib/me.js";

const MOST_BUTTONS = 9;

/** One of the options that an admin listed for the workcenter, or whatever is typed if there are none. */
function oneOf(name, label, options, otherwise = {}) {
  if (!options.length) return field(name, label, { required: true, ...otherwise });
  if (options.length <= MOST_BUTTONS) return field(name, label, { type: "choice", options, required: true });
  return field(name, label, {
    type: "select",
    options: [[undefined, "Choose…"], ...options],
    required: true,
  });
}

const optional = (name, label) => field(name, [label, h("span.hint", " (optional)")]);
const quantity = () => field("request.quantity", "Quantity", { type: "number", required: true });
const note = () => optional("request.description", "Note");
const write = (kind) => (values) => ["/api/writes", { kind, ...values }];

export const FORMS = {
  Status: ({ statuses }) => ({
    label: "Change status",
    fields: [
      oneOf(
        "statusKey",
        "New status",
        statuses.map(({ key, name }) => [key, name]),
        {
          type: "number",
          hint: `Its key in ${me.erpName}. An admin can name the statuses in Setup, and they become buttons.`,
        },
      ),
      note(),
    ],
    call: write("status"),
  }),
  Scrap: ({ scrapReasons }) => ({
    label: "Book scrap",
    fields: [
      h(
        ".fields",
        field("request.container", "Container", { required: true, placeholder: "Scan its label" }),
        quantity(),
      ),
      oneOf("request.reason", "Reason", scrapReasons),
      note(),
    ],
    call: write("scrap"),
  }),
  Production: () => ({
    label: "Book production",
    fields: [h(".fields", quantity(), optional("request.containerStatus", "Container status")), note()],
    call: write("production"),
  }),
  Move: () => ({
    label: "Request move",
    fields: [
      field("what", "What moves?", {
        type: "choice",
        options: [
          ["container", "A container"],
          ["masterUnit", "A master unit"],
        ],
        value: "container",
      }),
      h(
        ".fields",
        field("serial", "Its number", { required: true, placeholder: "Scan its label" }),
        field("request.location", "To the location", { required: true }),
      ),
      optional("materialRequest", "Material request"),
    ],
    call: ({ what, serial, ...rest }) => ["/api/moves", { kind: "container_move", [what]: serial, ...rest }],
  }),
  Build: () => ({
    label: "Build master unit",
    fields: [
      field("containers", "Containers", {
        type: "textarea",
        rows: 4,
        required: true,
        autocapitalize: "none",
        spellcheck: "false",
        placeholder: "Scan each label",
        hint: "One on each line.",
      }),
      optional("materialRequest", "Material request"),
    ],
    call({ containers, ...rest }) {
      const scanned = new Set(splitLines(containers)); // a label may be scanned twice
      return ["/api/moves", { kind: "master_unit_build", containers: [...scanned], ...rest }];
    },
  }),
};
