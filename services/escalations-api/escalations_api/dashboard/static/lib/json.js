// JSON that keeps every digit of a quantity, which a JavaScript number would round.

/** A number as it was written. It prints and is sent exactly, and does arithmetic like any other. */
export class Exact extends Number {
  #text;

  constructor(text) {
    super(text);
    this.#text = text;
  }

  toString() {
    return this.#text;
  }
}

export function fromJson(text) {
  return JSON.parse(text, (_key, value, context) =>
    typeof value === "number" && context && context.source !== String(value)
      ? new Exact(context.source)
      : value,
  );
}

export function toJson(value, indent = "", margin = "\n") {
  if (value instanceof Exact) return value.toString();
  if (value === null || typeof value !== "object" || value.toJSON) return JSON.stringify(value) ?? "null";
  const inner = indent && margin + indent;
  const [open, close, members] = Array.isArray(value)
    ? ["[", "]", value.map((member) => toJson(member, indent, inner))]
    : [
        "{",
        "}",
        Object.entries(value)
          .filter(([, member]) => member !== undefined)
          .map(([key, member]) => `${JSON.stringify(key)}:${indent && " "}${toJson(member, indent, inner)}`),
      ];
  return members.length
    ? open + inner + members.join(`,${inner}`) + (indent && margin) + close
    : open + close;
}
