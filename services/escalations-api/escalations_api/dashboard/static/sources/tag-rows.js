// Converts between a source's `tags`, which are keyed by purpose, and the form's list of rows.

/** @import { Schema } from "../lib/api.js" */
import { Problem } from "../lib/api.js";

/** @typedef {NonNullable<Schema<"line-gateway", "Line">["file"]["machines"][number]["source"]>} Source */
/** @typedef {Source["tags"]} Tags */
/** @typedef {keyof NonNullable<Tags["handshake"]>} HandshakeTag */

/**
 * @typedef {object} TagRow
 * @property {string} purpose A key of PURPOSES.
 * @property {string} [name] A measurement's.
 * @property {string} [address]
 * @property {string | null} [type]
 * @property {string | null} [wordOrder]
 * @property {string | null} [byteOrder]
 * @property {number | null} [length]
 * @property {string} [material]
 * @property {number} [scale]
 * @property {string} [codes] One code on each line.
 */

export const MEASUREMENT = "measurements";

/** @type {Record<Exclude<keyof Tags, "handshake"> | `handshake.${HandshakeTag}`, string>} */
export const PURPOSES = {
  good: "Good parts counter",
  reject: "Rejects counter",
  running: "Running bit",
  state: "State code",
  fault: "Fault code",
  lot: "Loaded lot",
  measurements: "Measurement",
  "handshake.serial": "Handshake: serial",
  "handshake.request": "Handshake: request number",
  "handshake.answer": "Handshake: answer",
  "handshake.requestAck": "Handshake: request ack",
  "handshake.result": "Handshake: result",
  "handshake.resultNumber": "Handshake: result number",
  "handshake.resultAck": "Handshake: result ack",
};

/**
 * A tag's label, from its path under `tags`.
 * @param {string} path
 */
export const labelOf = (path) =>
  Object.entries(PURPOSES).find(([purpose]) => purpose === path)?.[1] ?? path.replace(`${MEASUREMENT}.`, "");

/** @param {TagRow} row */
const pathOf = ({ purpose, name }) => (purpose === MEASUREMENT ? `${purpose}.${name}` : purpose);

/** @param {string | Record<string, string> | undefined} codes */
const writeCodes = (codes) =>
  typeof codes === "object"
    ? Object.entries(codes)
        .map(([code, meaning]) => `${code} ${meaning}`)
        .join("\n")
    : codes;

/**
 * Takes a spreadsheet's two columns too.
 * @param {string} text
 * @param {string} field Where to show a mistake.
 */
function readCodes(text, field) {
  if (text.toLowerCase() === "packml") return "packml";
  /** @type {Record<string, string>} */
  const codes = {};
  for (const line of text.split("\n").filter((each) => each.trim())) {
    const [, digits, meaning] = line.trim().match(/^(-?\d+)\s+(.+)$/) ?? [];
    if (!digits || !meaning)
      throw Problem.at(field, `Write a number, a space and its meaning, not "${line}".`);
    const code = String(BigInt(digits));
    if (code in codes) throw Problem.at(field, `The code ${code} is given twice. Remove one.`);
    codes[code] = meaning;
  }
  return codes;
}

/**
 * @param {Partial<Tags>} tags
 * @returns {TagRow[]}
 */
export function rowsOf({ measurements, handshake, ...single }) {
  const byPurpose = [
    ...Object.entries(single),
    ...Object.entries(handshake ?? {}).map(
      ([name, tag]) => /** @type {const} */ ([`handshake.${name}`, tag]),
    ),
  ];
  return [
    ...byPurpose.flatMap(([purpose, tag]) =>
      tag ? [{ ...tag, purpose, codes: writeCodes("codes" in tag ? tag.codes : undefined) }] : [],
    ),
    ...Object.entries(measurements ?? {}).map(([name, tag]) => ({ ...tag, purpose: MEASUREMENT, name })),
  ];
}

/**
 * A row with no address is left out. line-gateway checks the rest.
 * @param {TagRow[]} rows
 */
export function tagsOf(rows) {
  /** @type {Record<string, object>} */
  const tags = {};
  const paths = new Set();
  for (const [index, row] of rows.entries()) {
    if (!row.address) continue;
    const { purpose, name, codes, ...fields } = row;
    if (purpose === MEASUREMENT && !name) throw Problem.at(`tags[${index}].name`, "Fill this in.");
    if (paths.has(pathOf(row)))
      throw Problem.at(`tags[${index}].${name ? "name" : "purpose"}`, "This is given twice. Remove one.");
    paths.add(pathOf(row));
    const tag = { ...fields, codes: codes && readCodes(codes, `tags[${index}].codes`) };
    const [group = purpose, member = name] = purpose.split(".");
    tags[group] = member ? { ...tags[group], [member]: tag } : tag;
  }
  return /** @type {Tags} */ (tags);
}

/**
 * The form's field for an error's place in the request, such as `source.tags.good.wordOrder`.
 * @param {TagRow[]} rows
 * @param {string} place
 */
export function rowFieldOf(rows, place) {
  for (const [index, row] of rows.entries()) {
    const tag = `source.tags.${pathOf(row)}`;
    if (row.address && `${place}.`.startsWith(`${tag}.`))
      return `tags[${index}].${place.slice(tag.length + 1).split(/[.[]/)[0] || "address"}`;
  }
}
