// Forms whose fields are named by their place in the API's body, so that its errors land beside them.

import { Problem } from "./api.js";
import { action, once, report } from "./buttons.js";
import { h, uniqueId } from "./dom.js";
import { t } from "./i18n.js";
import { Exact, fromJson, repeatedKey, toJson } from "./json.js";

const fields = new WeakMap();

function readNumber(text) {
  const [, sign, whole, fraction] = text.match(/^([-+]?)(\d*)(?:[.,](\d+))?$/) ?? [];
  if (!whole && !fraction) throw new Error(t("Write a number, such as 12 or 0.5."));
  if (/^[-+]?[1-9]\d{0,2},\d{3}$/.test(text)) {
    throw new Error(
      t("Write {whole} or {decimal}: the comma could mean either.", { whole: text.replace(",", ""), decimal: text.replace(",", ".") }),
    );
  }
  return new Exact(`${sign.replace("+", "")}${BigInt(whole || 0)}${fraction ? `.${fraction}` : ""}`);
}

function readJson(text) {
  let value;
  try {
    value = fromJson(text);
  } catch (error) {
    throw new Error(t("This is not JSON: {message}", { message: error.message }));
  }
  const key = repeatedKey(text);
  if (key) throw new Error(t("The key {key} is given twice in one object. Remove one.", { key }));
  return value;
}

/** A list is typed with commas between its items, and quotes around an item that holds a comma. */
export const writeList = (items) =>
  items.map((item) => (/[,"]|^\s|\s$|^$/.test(item) ? `"${item.replaceAll('"', '""')}"` : item)).join(", ");

export const readList = (text) =>
  [...text.matchAll(/"((?:[^"]|"")*)"(?=\s*(?:,|$))|[^,\s][^,]*/g)].map(
    ([bare, quoted]) => quoted?.replaceAll('""', '"') ?? bare.trim(),
  );

/** The lines or tab-separated cells of pasted or scanned text. */
export const splitLines = (text) => text.trim().split(/\s*[\n\t]\s*/);

/** An input would join a spreadsheet's column with spaces, into one item. */
export function pasteAsList(event) {
  const cells = splitLines(event.clipboardData.getData("text/plain"));
  if (cells.length < 2) return;
  event.preventDefault();
  const input = event.target;
  input.setRangeText(writeList(cells), input.selectionStart, input.selectionEnd, "end");
  input.dispatchEvent(new Event("input", { bubbles: true }));
}

/** An option is a value, or `[value, label]`. */
const pairs = (options) =>
  options.map((option) => (Array.isArray(option) ? option : [option, String(option)]));

/** A control cannot hold every value: an input drops line breaks, for one. Untouched, it gives what it was given. */
function typed(element, value, { write = String, parse = (text) => text, trim = true } = {}) {
  element.value = value == null ? "" : write(value);
  const untouched = element.value;
  const read = () => {
    if (untouched && element.value === untouched) return value;
    const text = trim ? element.value.trim() : element.value;
    return text === "" ? undefined : parse(text);
  };
  return [element, read];
}

const line = (attributes) => h("input", { autocomplete: "off", autocapitalize: "none", ...attributes });
const source = (attributes) =>
  h("textarea.mono", { rows: 8, spellcheck: "false", autocapitalize: "none", ...attributes });

/** Each gives the control, and a function that reads it. An empty one reads as undefined. */
const CONTROLS = {
  text: (attributes, value) => typed(line(attributes), value),
  password: (attributes, value) =>
    typed(line({ type: "password", autocomplete: "new-password", ...attributes }), value, { trim: false }),
  number: (attributes, value) =>
    typed(line({ inputmode: "decimal", ...attributes }), value, { parse: readNumber }),
  list: (attributes, items) =>
    typed(line({ onpaste: pasteAsList, ...attributes }), items, { write: writeList, parse: readList }),
  textarea: (attributes, value) => typed(h("textarea", { rows: 3, ...attributes }), value),
  code: (attributes, value) => typed(source(attributes), value, { trim: false }),
  json: (attributes, value) =>
    typed(source(attributes), value, { write: (each) => toJson(each, "  "), parse: readJson }),
  checkbox(attributes, value) {
    const box = h("input", { type: "checkbox", checked: Boolean(value), ...attributes });
    return [box, () => box.checked];
  },
  select(attributes, value, options) {
    const shown = options.map(([each, label]) =>
      h("option", { value: each ?? "", selected: each === value }, label),
    );
    const select = h("select", attributes, shown);
    return [select, () => (select.value === "" ? undefined : options[select.selectedIndex][0])];
  },
  /** One of a few, as buttons. */
  choice(attributes, value, options) {
    const [group, read] = buttonGroup("radio", attributes, [value], options);
    return [group, () => read()[0]];
  },
  /** Any of a few, as buttons. It reads as a list. */
  choices: (attributes, values, options) => buttonGroup("checkbox", attributes, [values].flat(), options),
};

function buttonGroup(type, { id, onchange }, chosen, options) {
  const inputs = options.map(([value]) => h("input", { type, name: id, checked: chosen.includes(value) }));
  const group = h(
    ".row",
    { onchange },
    options.map(([, label], index) => h("label.button.choice", inputs[index], label)),
  );
  return [group, () => options.filter((_, index) => inputs[index].checked).map(([value]) => value)];
}

/**
 * field("request.quantity", "Quantity", {type: "number", required: true, hint: "…"}).
 * `type` is a key of CONTROLS; other options are the control's attributes. The result has `control` and
 * `read()`.
 */
export function field(
  name,
  label,
  { type = "text", value, options = [], hint, required, ...attributes } = {},
) {
  const [id, error] = [uniqueId(), h("p.error", { id: uniqueId() })];
  const help = hint && h("p.hint", { id: uniqueId() }, hint);
  const described = { "aria-describedby": [help?.id, error.id].join(" ").trim() };
  const common = { id, name, "aria-required": required || null, ...described, ...attributes };
  const [control, read] = CONTROLS[type](common, value, pairs(options));
  const element = type.startsWith("choice")
    ? h("fieldset.field", described, h("legend", label), control, help, error)
    : h(
        ".field",
        type === "checkbox" ? h("label.tick", control, label) : [h("label", { for: id }, label), control],
        help,
        error,
      );
  const complain = (message) => {
    error.textContent = message;
    control.ariaInvalid = message ? "true" : null;
    if (message) element.closest("details")?.setAttribute("open", "");
  };
  element.addEventListener("input", () => complain(""));
  fields.set(element, { name, required, read, complain });
  return Object.assign(element, { control, read });
}

const fieldsIn = (root) =>
  [...root.querySelectorAll(".field")].filter(
    (element) => fields.has(element) && !element.closest("[hidden]"),
  );

/**
 * The body that the fields under `root` make: "a.b[0]" nests, and a name given as a list is taken step by
 * step.
 */
export function values(root) {
  const body = {};
  const errors = [];
  for (const element of fieldsIn(root)) {
    const { name, required, read } = fields.get(element);
    try {
      const value = read();
      if (value !== undefined) put(body, steps(name), value);
      else if (required)
        throw new Error(element.matches("fieldset, :has(select)") ? t("Choose one.") : t("Fill this in."));
    } catch (error) {
      errors.push({ field: place(name), message: error.message });
    }
  }
  if (errors.length) throw new Problem({ detail: errors[0].message, status: 422, errors });
  return body;
}

const steps = (name) =>
  Array.isArray(name)
    ? name
    : name.match(/[^.[\]]+|\[\d+\]/g).map((step) => (step[0] === "[" ? Number(step.slice(1, -1)) : step));

const place = (name) =>
  steps(name)
    .map((step, index) => (typeof step === "number" ? `[${step}]` : index ? `.${step}` : step))
    .join("");

function put(target, [step, ...rest], value) {
  if (!Object.hasOwn(target, step) || !rest.length) {
    const member = rest.length ? (typeof rest[0] === "number" ? [] : {}) : value;
    Object.defineProperty(target, step, {
      value: member,
      enumerable: true,
      writable: true,
      configurable: true,
    });
  }
  if (rest.length) put(target[step], rest, value);
}

/** Puts each of a Problem's errors beside the nearest field, and gives the text of whatever has no field. */
export function showErrors(root, problem) {
  const shown = fieldsIn(root).map((element) => ({ element, ...fields.get(element) }));
  shown.forEach(({ complain }) => complain(""));
  if (!problem?.errors.length) return problem?.message ?? "";
  const homeless = [];
  const wrong = new Set();
  for (const { field: at, message } of problem.errors) {
    const within = ({ name }) => at.startsWith(`${place(name)}.`) || at.startsWith(`${place(name)}[`);
    const exact = shown.find(({ name }) => place(name) === at);
    const home = exact ?? shown.find(within);
    const placed = message.includes(at) ? message : `${at}: ${message}`;
    if (!home) homeless.push(placed);
    else if (!wrong.has(home)) home.complain(exact ? message.replace(`${at}: `, "") : placed);
    wrong.add(home);
  }
  shown
    .find((each) => wrong.has(each))
    ?.element.querySelector("input, select, textarea")
    ?.focus();
  return homeless.join(" ");
}

/** `submit(body, form)` may throw a Problem. `buttons` stand beside the one that submits. */
export function form(content, label, submit, { kind = "primary", buttons = [] } = {}) {
  const send = action(label, null, kind, { type: "submit" });
  const error = h("p.error", { role: "alert" });
  const show = (problem) => (error.textContent = showErrors(element, problem));
  const onsubmit = (event) => {
    event.preventDefault();
    once(send, async () => {
      show(null);
      try {
        await submit(values(element), element);
      } catch (failure) {
        report(failure, show);
      }
    });
  };
  const element = h(
    "form.stack",
    { novalidate: true, onsubmit, onreset: () => show(null) },
    content,
    h(".row", send, buttons),
    error,
  );
  return element;
}

/** A bar of fields that calls `changed(values)` as they change. */
export function filters(content, changed) {
  let timer;
  const apply = () => {
    try {
      changed(values(bar));
    } catch (failure) {
      report(failure, (problem) => showErrors(bar, problem));
    }
  };
  const oninput = ({ target }) => {
    clearTimeout(timer);
    timer = setTimeout(apply, target.type === "text" ? 300 : 0);
  };
  const bar = h(".filters", { oninput }, content);
  return bar;
}
