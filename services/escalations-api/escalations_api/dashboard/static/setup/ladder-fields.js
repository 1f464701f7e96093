// The line editor's fields for its ladder, and for who answers calls for help.

/** @import { Schema } from "../lib/api.js" */
import { h } from "../lib/dom.js";
import { field } from "../lib/forms.js";
import { repeated, under } from "../office/editing.js";
import { more } from "../office/parts.js";

const HELP = /** @type {const} */ ([
  ["maintenance", "Calls for maintenance go to"],
  ["quality", "Calls for quality go to"],
  ["material", "Calls for material go to"],
]);

/**
 * @param {(name: string) => (string | number)[]} at
 * @param {{ after?: string, role?: string }} step
 */
const stepFields = (at, { after, role }) => [
  field(at("after"), "After", { value: after, required: true, placeholder: "5m" }),
  field(at("role"), "Also call the role", { value: role, required: true, placeholder: "supervisor" }),
];

/** @param {Partial<Schema<"line-gateway", "Line">["file"]>} file */
export const ladderFields = ({ ladder = [], help }) =>
  more("Ladder and calls for help", [
    h(
      "p.hint",
      "An urgent row that still waits goes to these roles too, and those with an email address get a mail. " +
        "Each time counts from the start.",
    ),
    repeated(under("ladder"), ladder, stepFields, { noun: "step" }),
    h(
      ".fields",
      HELP.map(([kind, label]) => field(`help.${kind}`, label, { value: help?.[kind], placeholder: kind })),
    ),
  ]);
