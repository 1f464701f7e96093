// Translates the page's text, from the gettext catalog that the page loaded.
// A message is one plain string in the call itself, where `python -m tools.messages` finds it.

/**
 * `floorline_runtime.i18n.Catalog`.
 * @typedef {object} Catalog
 * @property {string} locale
 * @property {Record<string, string[]>} messages
 * @property {number[]} plural_forms
 * @property {[regex: string, names: string[], msgid: string, english: string][]} phrases
 * @property {Record<string, string>} codes
 */
/** @typedef {Record<string, unknown>} Values */

/** @type {Catalog} */
const catalog = Reflect.get(globalThis, "floorlineCatalog") ?? {
  locale: "en",
  messages: {},
  plural_forms: [],
  phrases: [],
  codes: {},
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
 * @param {string} msgid
 * @param {number} count A fraction takes the form of two.
 */
function formOf(msgid, count) {
  const forms = messages.get(msgid) ?? [];
  const whole = Number.isInteger(Number(count)) ? Math.abs(count) : 2;
  return forms[forms.length > 1 ? (catalog.plural_forms[whole < 100 ? whole : 100 + (whole % 100)] ?? 0) : 0];
}

/**
 * ngettext: tn("{count} unit", "{count} units", 3).
 * @param {string} singular
 * @param {string} plural
 * @param {number} count
 * @param {Values} values
 */
export function tn(singular, plural, count, values = {}) {
  const template = formOf(singular, count) ?? (Number(count) === 1 ? singular : plural);
  return interpolate(template, { count: count.toLocaleString(locale), ...values }).join("");
}

/** @param {string} code One of Floorline's own. Any other gives undefined. */
export const codeName = (code) => (Object.hasOwn(catalog.codes, code) ? catalog.codes[code] : undefined);

const phrases = catalog.phrases.map(([regex, names, msgid, english]) => ({
  regex: new RegExp(regex, "s"),
  names,
  msgid,
  english,
}));
const lists = phrases.filter(({ msgid }) => msgid === "{names} and {count} more");

/**
 * @param {string} placeholder
 * @param {string} value
 * @returns {string}
 */
function shown(placeholder, value) {
  if (placeholder.endsWith("_phrase")) return translated(value);
  if (placeholder.endsWith("_list")) return translatedBy(lists, value);
  if (!placeholder.endsWith("_code")) return value;
  return value.replace(/[^,\s][^,]*/g, (code) => codeName(code) ?? code);
}

/**
 * @param {typeof phrases} patterns
 * @param {string} text
 * @returns {string}
 */
function translatedBy(patterns, text) {
  for (const { regex, names, msgid, english } of text ? patterns : []) {
    const found = regex.exec(text);
    if (!found) continue;
    const values = Object.fromEntries(
      names.map((name, index) => [name, shown(name, found[index + 1] ?? "")]),
    );
    const count = Number(values.count?.replace(/\D/g, "").slice(-9) || (english === msgid ? 1 : 2));
    const rest = text.slice(found[0].length);
    const first = interpolate(formOf(msgid, count) ?? english, { count: String(count), ...values }).join("");
    return first + rest.slice(0, 1) + translatedBy(patterns, rest.slice(1));
  }
  return text;
}

/**
 * A service's text, with each time in the viewer's zone. Services write them with `time_in_text`.
 * @param {string} text
 */
export const withLocalTimes = (text) =>
  text?.replace(/(\d{4}-\d\d-\d\d) (?:at )?(\d\d:\d\d(?::\d\d)?) UTC/g, (whole, date, time) => {
    const moment = new Date(`${date}T${time}Z`);
    if (Number.isNaN(moment.getTime())) return whole;
    return moment.toLocaleString(locale, { dateStyle: "medium", timeStyle: "medium" });
  });

/**
 * Text that a service made of phrases, in the person's language and with its codes in words. Never give it a
 * user's own text. It is the twin of `Catalog.translated`, and a test holds the two to the same results.
 * @param {string} english
 */
export const translated = (english) => withLocalTimes(translatedBy(phrases, english));

/**
 * A reject's reason is the machine's or the person's own, unless it has the form of a breach of limits.
 * @param {string} reason
 */
export const translatedReason = (reason) =>
  reason.replace(
    /(?<=^|; )\S+ (was not measured|is not a number|[-\d.]+ is (over|under) [-\d][^;]*)(?=; |$)/g,
    translated,
  );
