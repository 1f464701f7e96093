// Translates the page's text, from the gettext catalog that the page loaded. English has none.
// A message is one plain string in the call itself, where `python -m tools.messages` finds it.

/**
 * `floorline_runtime.i18n.Catalog`.
 * @typedef {object} Catalog
 * @property {string} locale
 * @property {Record<string, string[]>} messages
 * @property {number[]} plural_forms
 * @property {[string, string][]} phrases
 */
/** @typedef {Record<string, unknown>} Values */

/** @type {Catalog} */
const catalog = Reflect.get(globalThis, "floorlineCatalog") ?? {
  locale: "en",
  messages: {},
  plural_forms: [],
  phrases: [],
};
const messages = new Map(Object.entries(catalog.messages));

export const language = document.documentElement.lang;

/** For dates and numbers: the browser's regional form of the person's language, if it has one. */
export const locale = navigator.languages.find((tag) => tag.startsWith(`${language}-`)) ?? catalog.locale;

/**
 * @template T
 * @param {string} template
 * @param {Record<string, T>} values
 */
const interpolate = (template, values) =>
  template.split(/\{(\w+)\}/).map((part, index) => (index % 2 ? values[part] : part));

/**
 * A message whose values may be elements, as a list of children.
 * @template T
 * @param {string} message
 * @param {Record<string, T>} values
 */
export const tParts = (message, values) => interpolate(messages.get(message)?.[0] ?? message, values);

/**
 * gettext: t("You left {station}.", { station }).
 * @param {string} message
 * @param {Values} values
 */
export const t = (message, values = {}) => tParts(message, values).join("");

/**
 * pgettext, for English that has two meanings: tc("verb", "Pack").
 * @param {string} context
 * @param {string} message
 * @param {Values} values
 */
export const tc = (context, message, values = {}) =>
  interpolate(messages.get(`${context}\x04${message}`)?.[0] ?? message, values).join("");

/**
 * ngettext: tn("{count} unit", "{count} units", 3).
 * @param {string} singular
 * @param {string} plural
 * @param {number} count
 * @param {Values} values
 */
export function tn(singular, plural, count, values = {}) {
  const whole = Number.isInteger(Number(count)) ? Math.abs(count) : 2;
  const form = catalog.plural_forms[whole < 100 ? whole : 100 + (whole % 100)] ?? 0;
  const template = messages.get(singular)?.[form] ?? (whole === 1 ? singular : plural);
  return interpolate(template, { count: count.toLocaleString(locale), ...values }).join("");
}

/**
 * Text that a service made of phrases, in the person's language. Never give it a user's own text.
 * @param {string} english
 */
export const translated = (english) => english;
