// Fields for a JSON Schema. Whatever has no plain field is typed as JSON, and the API checks it all.

import { h } from "../lib/dom.js";
import { field } from "../lib/forms.js";
import { t } from "../lib/i18n.js";
import { toJson } from "../lib/json.js";
import { words } from "../lib/parts.js";

const MOST_BUTTONS = 6;
const LONG_TEXT = 200;

/** `[value, label]` for each value that the schema allows, if it lists them. */
function optionsOf(schema) {
  const listed = schema.enum?.map((value) => ({ const: value })) ?? schema.oneOf;
  if (!listed?.every((each) => Object.hasOwn(Object(each), "const"))) return null;
  return listed.map(({ const: value, title }) => [
    value,
    title ?? (typeof value === "string" ? value : toJson(value)),
  ]);
}

function controlFor(schema, required) {
  const type = [schema.type].flat().find((each) => each !== "null");
  const options = Object.hasOwn(schema, "const") ? optionsOf({ enum: [schema.const] }) : optionsOf(schema);
  if (options?.length > MOST_BUTTONS)
    return { type: "select", options: [[undefined, t("Choose…")], ...options] };
  if (options)
    return { type: "choice", options, ...(required && options.length === 1 && { value: options[0][0] }) };
  if (type === "boolean")
    return {
      type: "choice",
      options: [
        [true, t("Yes")],
        [false, t("No")],
      ],
    };
  if (type === "number" || type === "integer") return { type: "number" };
  if (type === "string") return { type: schema.maxLength > LONG_TEXT ? "textarea" : "text" };
  if (type === "array" && optionsOf(schema.items ?? {}))
    return { type: "choices", options: optionsOf(schema.items) };
  return { type: "json", rows: 3, placeholder: "JSON" };
}

/** Fields for an object's properties, named under `steps`. */
export function fieldsFor(schema, steps, needed = true) {
  const undescribed = Object.fromEntries((schema.required ?? []).map((name) => [name, {}]));
  return Object.entries({ ...schema.properties, ...undescribed, ...schema.properties }).map(
    ([name, property]) => {
      const required = needed && Boolean(schema.required?.includes(name));
      const label = property.title ?? words(name);
      if (property.properties) {
        return h("fieldset.group.stack", h("legend", label), fieldsFor(property, [...steps, name], required));
      }
      const options = {
        value: property.default,
        hint: property.description,
        required,
        ...controlFor(Object(property), required),
      };
      return field([...steps, name], required ? label : [label, h("span.hint", ` ${t("(optional)")}`)], options);
    },
  );
}
