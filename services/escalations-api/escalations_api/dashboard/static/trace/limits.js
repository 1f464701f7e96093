// A measured value and its limits, in words.

/** @import { Schema } from "../lib/api.js" */

/** @typedef {Schema<"escalations-api", "Limit">} Limit */

/**
 * A number, or text that is one. Anything else gives NaN.
 * @param {unknown} value
 */
export function numberOf(value) {
  const isNumeric = typeof value === "number" || value instanceof Number;
  const number = isNumeric || (typeof value === "string" && value.trim()) ? Number(value) : Number.NaN;
  return Number.isFinite(number) ? number : Number.NaN;
}

/**
 * @param {unknown} value
 * @returns {string}
 */
export function valueText(value) {
  if (value == null) return "no value";
  if (typeof value === "boolean") return value ? "yes" : "no";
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
  if (min != null && max != null) return `${min} to ${withUnit(max, limit)}`;
  if (max != null) return `at most ${withUnit(max, limit)}`;
  return min != null ? `at least ${withUnit(min, limit)}` : "any number";
}

/**
 * How a value fails its limit, or null if it does not. Like the gateway, it compares at a PLC's single
 * precision, so that a REAL which is on its limit passes.
 * @param {unknown} value
 * @param {Limit | null} [limit]
 */
export function breachOf(value, limit) {
  if (!limit) return null;
  const number = Math.fround(numberOf(value));
  if (Number.isNaN(number)) return value == null ? "Missing" : "Not a number";
  if (limit.max != null && number > Math.fround(Number(limit.max))) return "Too high";
  return limit.min != null && number < Math.fround(Number(limit.min)) ? "Too low" : null;
}
