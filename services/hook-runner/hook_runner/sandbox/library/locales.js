// The built-in methods that take a locale. Each gives what a browser on UTC in en-US would, or throws.

/** @import { Host } from "./http.js" */

/** Printable ASCII in the order of English collation. */
const ORDER = " _-,;:!?.'\"()[]{}@*/\\&#%`^+<=>|~$0123456789abcdefghijklmnopqrstuvwxyz";

/** @param {unknown} locales */
const firstLocale = (locales) => String((Array.isArray(locales) ? locales[0] : locales) ?? "en-US");

/**
 * Compares letters regardless of case, and then puts lower case first.
 * @param {string} left
 * @param {string} right
 */
function collate(left, right) {
  const [a, b] = [left.toLowerCase(), right.toLowerCase()];
  if (a === b) return left === right ? 0 : left > right ? -1 : 1;
  let index = 0;
  while (a[index] === b[index]) index += 1;
  if (index === a.length || index === b.length) return Math.sign(a.length - b.length);
  return Math.sign(ORDER.indexOf(a[index]) - ORDER.indexOf(b[index]));
}

/** @param {Host} host */
export default ({ call, refuse }) => {
  /** @type {(name: string, part: string) => Function} */
  const dateFormat = (name, part) =>
    /** @type {(this: Date, locales?: unknown, options?: object) => string} */
    function format(locales, options = {}) {
      if (Number.isNaN(this.getTime())) return "Invalid Date";
      const fields = { epoch_ms: this.getTime(), part, tag: firstLocale(locales), options };
      return call("Date.toLocaleString", fields, format, name);
    };

  /** @type {(name: string, method: "toLowerCase" | "toUpperCase") => Function} */
  const caseMapping = (name, method) =>
    /** @type {(this: string, locales?: unknown) => string} */
    function convert(locales) {
      const locale = firstLocale(locales);
      if (/^(az|el|hy|lt|tr)\b/i.test(locale)) {
        refuse(new RangeError(`${name}: the locale ${locale} has rules that are not supported`), convert);
      }
      return String(this)[method]();
    };

  /** @type {(this: number | bigint, locales?: unknown, options?: object) => string} */
  function number(locales, options = {}) {
    const text = Object.is(this.valueOf(), -0) ? "-0" : String(this);
    return call(
      "Number.toLocaleString",
      { text, tag: firstLocale(locales), options },
      number,
      "toLocaleString",
    );
  }

  /** @type {(this: any[], locales?: unknown, options?: object) => string} */
  function list(locales, options) {
    try {
      return Array.from(this, (member) => member?.toLocaleString(locales, options)).join(",");
    } catch (error) {
      return refuse(/** @type {Error} */ (error), list);
    }
  }

  /** @type {(this: string, other: unknown, locales?: unknown, options?: object) => number} */
  function localeCompare(other, locales, options = {}) {
    const [left, right] = [String(this), String(other)];
    if (left === right) return 0;
    if (!/^en\b/i.test(firstLocale(locales)) || Object.keys(options).length || /[^ -~]/.test(left + right)) {
      const message =
        "localeCompare: only plain ASCII, in English and with no options, is supported. Use < and >";
      refuse(new RangeError(message), localeCompare);
    }
    return collate(left, right);
  }

  return {
    toLocaleString: dateFormat("toLocaleString", "both"),
    toLocaleDateString: dateFormat("toLocaleDateString", "date"),
    toLocaleTimeString: dateFormat("toLocaleTimeString", "time"),
    toLocaleLowerCase: caseMapping("toLocaleLowerCase", "toLowerCase"),
    toLocaleUpperCase: caseMapping("toLocaleUpperCase", "toUpperCase"),
    localeCompare,
    number,
    list,
  };
};
