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

/** The first key that one object of this valid JSON has twice. Parsing would silently keep only the last. */
export function repeatedKey(text) {
  const open = [];
  for (const [token, string, colon] of text.matchAll(/("(?:[^"\\]|\\.)*")(\s*:)?|[{}]/g)) {
    if (token === "{") open.push(new Set());
    else if (token === "}") open.pop();
    else if (colon) {
      const key = JSON.parse(string);
      if (open.at(-1).has(key)) return string;
      open.at(-1).add(key);
    }
  }
}

export function toJson(value, indent = "", margin = "\n") {
  if (value instanceof Exact) return value.toString();
  if (value === null || typeof value !== "object" || value instanceof Date)
    return JSON.stringify(value) ?? "null";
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
