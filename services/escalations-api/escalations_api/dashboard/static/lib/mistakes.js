// Validators' messages in plain words. The APIs' own wording is documented, so the pages reword it.

import { t, tn } from "./i18n.js";

/** @typedef {[RegExp, (...found: string[]) => string]} Rewording */

/** @param {string} count */
const leastCharacters = (count) =>
  Number(count) > 1 ? t("Use at least {count} characters.", { count }) : t("Fill this in.");
const wholeNumber = () => t("Write a whole number.");
const tooBig = () => t("This number has too many digits.");
/** @param {string} listed Each value is in quotes. */
const oneOf = (listed) =>
  t("Choose one of these: {values}.", { values: listed.replace(/'/g, "").replace(" or ", ", ") });

/** @type {Rewording[]} */
const PYDANTIC = [
  [/^Field required$/, () => t("Fill this in.")],
  [/^Input should be greater than or equal to (\S+)$/, (limit) => t("Use {limit} or more.", { limit })],
  [/^Input should be greater than (\S+)$/, (limit) => t("Use a number greater than {limit}.", { limit })],
  [/^Input should be less than or equal to (\S+)$/, (limit) => t("Use {limit} or less.", { limit })],
  [/^Input should be less than (\S+)$/, (limit) => t("Use a number less than {limit}.", { limit })],
  [/^Input should be a valid integer/, wholeNumber],
  [
    /^(?:Decimal i|I)nput should be (?:a valid number|a valid decimal|a finite|an integer, float)/,
    () => t("Write a number, such as 12 or 0.5."),
  ],
  [
    /^Decimal input should have no more than (\d+) decimal/,
    (count) => t("Use at most {count} decimals.", { count }),
  ],
  [/^Decimal input should have no more than/, tooBig],
  [/^Unable to parse input string as an integer/, tooBig],
  [/^Input should be a valid (?:date|time)/, () => t("This is not a valid date or time.")],
  [
    /^(?:Input should be a valid URL|URL scheme should be)/,
    () => t("Write a whole address, such as https://example.com."),
  ],
  [/^Input should be ('.*')$/, oneOf],
  [/^(?:String|Value) should have at least (\d+)/, leastCharacters],
  [/^(?:String|Value) should have at most (\d+)/, (count) => t("Use at most {count} characters.", { count })],
  [
    /^\w+ should have at least (\d+) item/,
    (count) => tn("Add at least one.", "Add at least {count}.", Number(count)),
  ],
  [/^\w+ should have at most (\d+) item/, (count) => t("There can be at most {count}.", { count })],
  [
    /^String should match pattern '\^\[A-Za-z0-9\]\[A-Za-z0-9\._-\]/,
    () =>
      t(
        "Use up to 64 letters without accents, digits, dots, dashes or underscores. Begin with a letter or a digit.",
      ),
  ],
  [/^String should match pattern '\\S'/, () => t("Fill this in.")],
  [/^String should match pattern/, () => t("This is not written in the expected form.")],
  [/^Extra inputs are not permitted$/, () => t("Floorline does not know this field.")],
  [/^Input (?:should|tag) /, () => t("This is not the right kind of value.")],
];

/** @type {Rewording[]} */
const JSON_SCHEMA = [
  [/^'.*' is a required property$/, () => t("Fill this in.")],
  [/ should be non-empty$/, () => t("Fill this in.")],
  [/ is less than the minimum of (\S+)$/, (limit) => t("Use {limit} or more.", { limit })],
  [/ is greater than the maximum of (\S+)$/, (limit) => t("Use {limit} or less.", { limit })],
  [
    / is less than or equal to the minimum of (\S+)$/,
    (limit) => t("Use a number greater than {limit}.", { limit }),
  ],
  [
    / is greater than or equal to the maximum of (\S+)$/,
    (limit) => t("Use a number less than {limit}.", { limit }),
  ],
  [/ is not a multiple of (\S+)$/, (step) => t("Use a multiple of {step}.", { step })],
  [/ is too short$/, () => t("This is too short.")],
  [/ is too long$/, () => t("This is too long.")],
  [/ is not one of \[(.*)\]$/, oneOf],
  [/ is not of type 'integer'$/, wholeNumber],
  [/ is not of type '| is not valid under any /, () => t("This is not the right kind of value.")],
  [/^['"].*['"] does not match ['"]/s, () => t("This is not written in the expected form.")],
];

/**
 * @param {Rewording[]} rewordings
 * @param {string} message
 */
function reworded(rewordings, message) {
  for (const [pattern, reword] of rewordings) {
    const found = pattern.exec(message);
    if (found) return reword(...found.slice(1));
  }
}

/**
 * Undefined if the message is not a validator's.
 * @param {string} message One field's
 * @param {string} [code] The problem's
 */
export const plainMistake = (message, code) =>
  reworded(PYDANTIC, message) ?? (code === "form-mismatch" ? reworded(JSON_SCHEMA, message) : undefined);

const QUOTED_MISTAKE =
  /(?<=: )(?:Field required|Extra inputs are not permitted|(?:Input|Decimal input|String|List|Dictionary|Value) should (?:'[^']*'|[^;.']|\.\d)+)\.?/g;

/**
 * Rewords the mistakes that a longer text of Floorline's lists, as in "quantity: Field required".
 * @param {string} text
 */
export const withPlainMistakes = (text) =>
  text.replace(QUOTED_MISTAKE, (message) => reworded(PYDANTIC, message.replace(/\.$/, "")) ?? message);
