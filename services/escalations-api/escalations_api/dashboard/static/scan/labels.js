// Parses GS1 and ANSI MH10 (automotive) labels. Many plain ids would parse by accident, so text is parsed only
// on evidence: an AIM prefix, a separator, an envelope or a valid check digit.

import { t } from "../lib/i18n.js";

export const GS = "\x1d";
export const RS = "\x1e";
export const EOT = "\x04";

/** @typedef {"part" | "lot" | "serial" | "quantity"} FieldName */
/** @typedef {Partial<Record<FieldName, string>>} Fields */
/**
 * @typedef {object} Label
 * @property {string} text All of it, without the scanner's prefix and the separators
 * @property {Fields} [fields] Only for a GS1 or MH10 label
 * @property {string} [problem] Why such a label cannot be trusted, in which case `fields` is empty
 */
/** @typedef {[identifier: string, value: string][]} Elements */

const AIM_PREFIX = /^\][A-Za-z][0-9A-Za-z]/;
const GS1_AIM_PREFIXES = ["]C1", "]e0", "]d2", "]Q3", "]J1"];

/** What scanners type in place of a control character. */
const STAND_INS = /** @type {const} */ ([
  [/[<{[]GS[>}\]]|[␝↔]/g, GS],
  [/[<{[]RS[>}\]]|[␞▲]/g, RS],
  [/[<{[]EOT[>}\]]|[␄♦]/g, EOT],
]);

/** The GS1 elements that need no separator after them, because their first two digits fix their length. */
const PREDEFINED_LENGTH = /^(00\d{18}|0[1-3]\d{14}|04\d{16}|1[1-9]\d{6}|20\d\d|3[1-6]\d{8}|41\d{14})/;
const VARIABLE_LENGTH = /^(?!0|1[1-9]|20|3[1-6]|41)(24[01]|\d\d)(.+)/;
const LONGEST_LOT_OR_SERIAL = 20;

/** The identifiers that give each field, the preferred one first. */
const GS1_FIELDS = {
  part: ["01", "02", "241", "240"],
  lot: ["10"],
  serial: ["21", "00"],
  quantity: ["30", "37"],
};
const MH10_FIELDS = {
  part: ["P", "1P"],
  lot: ["1T", "T"],
  serial: ["S", "3S", "4S", "5S", "1J", "5J", "6J"],
  quantity: ["Q"],
};

const MISREAD = t("This label was not read correctly. Scan it again, or type what it says.");
const NO_SEPARATORS = t(
  "The scanner left out this label's separators. Type what it says, and tell an admin.",
);
const MIXED = t("This label lists several items. Scan the label of one.");

/** @param {string} digits */
function hasValidCheckDigit(digits) {
  const sum = [...digits].reverse().reduce((total, digit, at) => total + Number(digit) * (at % 2 ? 3 : 1), 0);
  return /^\d+$/.test(digits) && sum % 10 === 0;
}

/**
 * @param {Elements} elements
 * @param {Record<FieldName, string[]>} identifiers
 * @returns {Omit<Label, "text">}
 */
function fieldsOf(elements, identifiers) {
  const values = new Map(elements);
  /** @type {Record<string, string>} */
  const fields = {};
  for (const [name, candidates] of Object.entries(identifiers)) {
    const identifier = candidates.find((each) => values.get(each));
    const given = new Set(elements.filter(([each]) => each === identifier).map(([, value]) => value));
    if (given.size > 1) return { fields: {}, problem: MIXED };
    for (const value of given) fields[name] = value;
  }
  if (/^\d+(\.\d+)?$/.test(fields.quantity)) fields.quantity = fields.quantity.replace(/^0+(?=\d)/, "");
  else delete fields.quantity;
  return { fields };
}

/**
 * Undefined unless all of the text is GS1 elements.
 * @param {string} text
 * @returns {Elements | undefined}
 */
function splitElementString(text) {
  /** @type {Elements} */
  const elements = [];
  for (let rest of text.replaceAll(" ", "").split(GS)) {
    while (rest) {
      const fixed = rest.match(PREDEFINED_LENGTH)?.[0];
      const variable = rest.match(VARIABLE_LENGTH);
      if (fixed) elements.push([fixed.slice(0, 2), fixed.slice(2)]);
      else if (variable) elements.push([variable[1], variable[2]]);
      else return undefined;
      rest = fixed ? rest.slice(fixed.length) : "";
    }
  }
  return elements.length ? elements : undefined;
}

/**
 * @param {string} text
 * @returns {Elements | undefined}
 */
function splitDigitalLink(text) {
  const link = text.match(
    /^https?:\/\/[^?#]*?(\/(?:01\/(?:\d{8}|\d{12,14})|00\/\d{18})(?:\/[^?#]*)?)(?:\?([^#]*))?(?:#|$)/i,
  );
  if (!link) return undefined;
  const pairs = [
    ...link[1].matchAll(/\/(\d+)\/([^/]+)/g),
    ...(link[2] ?? "").matchAll(/(?:^|&)(\d+)=([^&]+)/g),
  ];
  try {
    return pairs.map(([, id, value]) => [id, decodeURIComponent(value).padStart(id === "01" ? 14 : 0, "0")]);
  } catch {
    return undefined; // a percent sign that escapes nothing
  }
}

/**
 * @param {Elements | undefined} elements
 * @returns {Omit<Label, "text">}
 */
function readGs1(elements) {
  if (!elements || elements.some(([id, value]) => /^0[0-2]$/.test(id) && !hasValidCheckDigit(value)))
    return { fields: {}, problem: MISREAD };
  if (elements.some(([id, value]) => /^(10|21)$/.test(id) && value.length > LONGEST_LOT_OR_SERIAL))
    return { fields: {}, problem: NO_SEPARATORS };
  return fieldsOf(elements, GS1_FIELDS);
}

/**
 * An ISO/IEC 15434 message. Its format 06 has MH10 data identifiers, and its format 05 has GS1 elements.
 * @param {string} message Without its opening "[)>"
 * @returns {Omit<Label, "text">}
 */
function readEnvelope(message) {
  if (!message.includes(GS)) return { fields: {}, problem: NO_SEPARATORS };
  const [format, ...items] = message.replaceAll(EOT, "").replaceAll(RS, GS).split(GS).filter(Boolean);
  if (format === "05") return readGs1(splitElementString(items.join(GS)));
  const matches = items.flatMap((item) => [...item.trim().matchAll(/^(\d{0,3}[A-Z])\s*(.+)/g)]);
  return fieldsOf(
    matches.map(([, identifier, value]) => [identifier, value]),
    MH10_FIELDS,
  );
}

/**
 * @param {string} scanned As the scanner sent it, without the final Enter or Tab
 * @returns {Label}
 */
export function readLabel(scanned) {
  const prefix = scanned.trim().match(AIM_PREFIX)?.[0] ?? "";
  const bare = scanned.trim().slice(prefix.length);
  const data = STAND_INS.reduce((text, [standIn, control]) => text.replace(standIn, control), bare);
  const text = bare.replace(/\p{Cc}/gu, "").trim();
  if (data.startsWith("[)>")) return { text, ...readEnvelope(data.slice(3)) };

  const link = splitDigitalLink(data);
  const isBracketed = /^\(0[0-2]\) ?\d{14}/.test(data);
  const elements = link ?? splitElementString(isBracketed ? data.replace(/\((\d{2,4})\)/g, `${GS}$1`) : data);
  const isDeclared = GS1_AIM_PREFIXES.includes(prefix) || link || isBracketed;
  const [id, key] = elements?.[0] ?? ["", ""];
  const hasKey = /^0[0-2]$/.test(id) && hasValidCheckDigit(key);
  return isDeclared || hasKey || (elements && data.includes(GS)) ? { text, ...readGs1(elements) } : { text };
}

/**
 * The label's quantity field. An automotive label also prints it as a barcode of its own, such as "Q40".
 * @param {Label} label
 */
export const quantityOn = ({ text, fields }) =>
  fields ? fields.quantity : text.match(/^Q0*(\d{1,7}(?:\.\d+)?)$/)?.[1];

/**
 * The names that a label may stand for, in the order in which to try them: an exact match comes first.
 * @param {Label} label
 * @returns {string[]}
 */
export function namesOn({ text, fields }) {
  const parts = fields ? [fields.serial, fields.lot] : [text.match(/^(?:[345]S|1T)(.+)/)?.[1]];
  return [text, ...parts.flatMap((part) => part ?? [])];
}
