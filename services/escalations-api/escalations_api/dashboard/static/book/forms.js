// The things that can be booked. Each gives its fields, and the call that its values make.

import { h } from "../lib/dom.js";
import { field, splitLines } from "../lib/forms.js";
import { t, tc } from "../lib/i18n.js";
import { me } from "../lib/me.js";

const MOST_BUTTONS = 9;

/** One of the options that an admin listed for the workcenter, or whatever is typed if there are none. */
function oneOf(...options) {
  const element = fieldFor(...options);
  element.classList.add("offered");
  return element;
}

function fieldFor(name, label, options, otherwise = {}) {
  if (!options.length) return field(name, label, { required: true, ...otherwise });
  if (options.length <= MOST_BUTTONS) return field(name, label, { type: "choice", options, required: true });
  return field(name, label, {
    type: "select",
    options: [[undefined, t("Choose…")], ...options],
    required: true,
  });
}

const optional = (name, label) => field(name, [label, h("span.hint", ` ${t("(optional)")}`)]);
const quantity = () => field("request.quantity", t("Quantity"), { type: "number", required: true });
const note = () => optional("request.description", t("Note"));
const write = (kind) => (values) => ["/api/writes", { kind, ...values }];

export const TAB_LABELS = { Status: t("Status"), Scrap: tc("noun", "Scrap"), Production: t("Production"), Move: t("Move"), Build: t("Build") };

export const FORMS = {
  Status: ({ statuses }) => ({
    label: t("Change status"),
    fields: [
      oneOf(
        "statusKey",
        t("New status"),
        statuses.map(({ key, name }) => [key, name]),
        {
          type: "number",
          hint: t("Its key in {erp}. An admin can name the statuses in Setup, and they become buttons.", { erp: me.erpName }),
        },
      ),
      note(),
    ],
    call: write("status"),
  }),
  Scrap: ({ scrapReasons }) => ({
    label: t("Book scrap"),
    fields: [
      h(
        ".fields",
        field("request.container", t("Container"), { required: true, placeholder: t("Scan its label") }),
        quantity(),
      ),
      oneOf("request.reason", t("Reason"), scrapReasons),
      note(),
    ],
    call: write("scrap"),
  }),
  Production: () => ({
    label: t("Book production"),
    fields: [h(".fields", quantity(), optional("request.containerStatus", t("Container status"))), note()],
    call: write("production"),
  }),
  Move: () => ({
    label: t("Request move"),
    fields: [
      field("what", t("What moves?"), {
        type: "choice",
        options: [
          ["container", t("A container")],
          ["masterUnit", t("A master unit")],
        ],
        value: "container",
      }),
      h(
        ".fields",
        field("serial", t("Its number"), { required: true, placeholder: t("Scan its label") }),
        field("request.location", t("To the location"), { required: true }),
      ),
      optional("materialRequest", t("Material request")),
    ],
    call: ({ what, serial, ...rest }) => ["/api/moves", { kind: "container_move", [what]: serial, ...rest }],
  }),
  Build: () => ({
    label: t("Build master unit"),
    fields: [
      field("containers", t("Containers"), {
        type: "textarea",
        rows: 4,
        required: true,
        autocapitalize: "none",
        spellcheck: "false",
        placeholder: t("Scan each label"),
        hint: t("One on each line."),
      }),
      optional("materialRequest", t("Material request")),
    ],
    call({ containers, ...rest }) {
      const scanned = new Set(splitLines(containers)); // a label may be scanned twice
      return ["/api/moves", { kind: "master_unit_build", containers: [...scanned], ...rest }];
    },
  }),
};
