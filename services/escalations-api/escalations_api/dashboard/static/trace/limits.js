// A measured value and its limits, in words.

/** @import { Schema } from "../lib/api.js" */
import { t } from "../lib/i18n.js";

/** @typedef {Schema<"escalations-api", "Limit">} Limit */

const NUMBER = /^[+-]?(?=\.?\d)\d*(?:\.(\d*))?(?:e([+-]?\d+))?$/i;
/** The relative error of a few operations on 64-bit floats. */
const DOUBLE_ERROR = 1e-15;

/**
 * A number, or text that is one. Anything else gives NaN.
 * @param {unknown} value
 */
export function numberOf(value) {
  const text = Array.isArray(value) ? "" : valueText(value).trim();
  return NUMBER.test(text) && Number.isFinite(Number(text)) ? Number(text) : Number.NaN;
}

/**
 * @param {unknown} value
 * @returns {string}
 */
export function valueText(value) {
  if (value == null) return t("no value");
  if (typeof value === "boolean") return value ? t("yes") : t("no");
  if (Array.isArray(value)) return value.map(valueText).join(", ");
  if (typeof value !== "object" || value instanceof Number) return String(value);
  const members = Object.entries(value).map(([name, member]) => `${name} ${valueText(member)}`);
  return `(${members.join(", ")})`;
}

/**
 * @param {unknown} value
 * @param {Limit | null} [limit]
 */
export const withUnit = (value, limit) =>
  limit?.unit && !Number.isNaN(numberOf(value)) ? `${value} ${limit.unit}` : valueText(value);

/** @param {Limit} limit */
export function limitText(limit) {
  const { min, max } = limit;
  if (min != null && max != null) return t("{min} to {max}", { min, max: withUnit(max, limit) });
  if (max != null) return t("at most {max}", { max: withUnit(max, limit) });
  return min != null ? t("at least {min}", { min: withUnit(min, limit) }) : t("any number");
}

/**
 * Whether a value is the bound itself as a PLC's REAL holds it, to the digits that were written. This is the
 * rule of line-gateway's domain/limits.py, so that the page agrees with the step's result.
 * @param {unknown} value
 * @param {number} bound
 */
function isFloatForm(value, bound) {
  const [, fraction = "", exponent = "0"] = String(value).trim().match(NUMBER) ?? [];
  const [number, real, error] = [numberOf(value), Math.fround(bound), Math.abs(bound) * DOUBLE_ERROR];
  const lastDigit = 10 ** (Number(exponent) - fraction.length);
  return (
    Math.abs(number - bound) <= error ||
    (Math.fround(number) === real && Math.abs(number - real) < Math.max(lastDigit - error, error))
  );
}

/**
 * How a value fails its limit, or null if it does not.
 * @param {unknown} value
 * @param {Limit | null} [limit]
 */
export function breachOf(value, limit) {
  if (!limit) return null;
  const [number, min, max] = [numberOf(value), numberOf(limit.min), numberOf(limit.max)];
  if (Number.isNaN(number)) return value == null ? t("Missing") : t("Not a number");
  if (number > max && !isFloatForm(value, max)) return t("Too high");
  return number < min && !isFloatForm(value, min) ? t("Too low") : null;
}
