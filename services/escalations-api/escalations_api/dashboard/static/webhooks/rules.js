// The rule builder.

import { button } from "../lib/buttons.js";
import { h } from "../lib/dom.js";
import { field, pasteAsList, readList, values, writeList } from "../lib/forms.js";
import { repeated, under } from "../office/editing.js";

const COMPARERS = [
  ["=", "is"],
  ["!=", "is not"],
  ["<", "is less than"],
  [">", "is more than"],
  ["in", "is one of"],
  ["not in", "is none of"],
];

const COMPARE_AS = [
  [null, "Automatic"],
  ["text", "Text"],
  ["number", "Number"],
];

const isForList = (comparer) => comparer.endsWith("in");

/** One value needs quotes only to be empty, or to keep its outer spaces or quotes. */
const write = (value) =>
  Array.isArray(value) || /^["\s]|\s$|^$/.test(value) ? writeList([value].flat()) : String(value);

// What is typed goes as text. Against an event's number, "1001" is the number 1001, with all its digits.
const parse = (text, comparer) =>
  isForList(comparer) ? readList(text) : /^"([^"]|"")*"$/.test(text) ? readList(text)[0] : text;

export const ruleText = ({ variable, comparer, value, compareAs }) =>
  `${variable} ${comparer} ${write(value)}${compareAs ? ` (as ${compareAs})` : ""}`;

/** Gives `fields`, `read(given)` for the form's own `rules`, and `written()`, those that are complete so far. */
export function ruleBuilder(stored, pick) {
  function draw(at, { variable, comparer, value, compareAs }) {
    const name = field(at("variable"), "Variable", { value: variable, required: true, class: "mono" });
    const choose = async () => {
      name.control.value = (await pick()) ?? name.control.value;
      name.control.dispatchEvent(new Event("input", { bubbles: true }));
    };
    return [
      h(".picked", name, button("Pick", choose, "", { "aria-label": "Pick a variable" })),
      field(at("comparer"), "Comparer", { type: "select", options: COMPARERS, value: comparer }),
      field(at("value"), "Value", {
        value: value == null ? null : write(value),
        required: true,
        onpaste: pasteAsList,
      }),
      field(at("compareAs"), "Read as", { type: "select", options: COMPARE_AS, value: compareAs }),
    ];
  }
  const fields = repeated(under("rules"), stored, draw, { noun: "rule", kind: "rules" });

  // The rules are saved as one list, and a value that was left alone goes back as it came: as text, 1e3
  // would no longer be a number.
  function ruleOf({ variable, comparer, value: text, compareAs }) {
    const same = stored.find(
      (rule) => write(rule.value) === text && isForList(rule.comparer) === isForList(comparer),
    );
    return { variable, comparer, value: same ? same.value : parse(text, comparer), compareAs };
  }

  function isComplete(row) {
    const [variable, value] = row.querySelectorAll("input");
    return /[^.\s]\s*$/.test(variable.value) && value.value.trim() !== "";
  }

  return {
    fields,
    read: (given = []) => given.map(ruleOf),
    written: () =>
      [...fields.querySelectorAll(".item")].filter(isComplete).map((row) => ruleOf(values(row).rules.at(-1))),
  };
}
