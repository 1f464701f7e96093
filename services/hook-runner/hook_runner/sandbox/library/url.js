// A script's `URL` and `URLSearchParams`. hook-runner does the parsing.

/** @import { Host } from "./http.js" */
/** @typedef {[string, string]} Pair */

const SETTABLE = [
  "protocol",
  "username",
  "password",
  "host",
  "hostname",
  "port",
  "pathname",
  "search",
  "hash",
];

/** @param {unknown} value */
const asText = (value) => String(value).toWellFormed();

/** @param {string} text */
const formEncoded = (text) =>
  encodeURIComponent(text)
    .replace(/[!'()~]/g, (found) => `%${found.charCodeAt(0).toString(16).toUpperCase()}`)
    .replaceAll("%20", "+");

/** @param {Host} host */
export default ({ call, refuse }) => {
  /** @type {WeakMap<object, Pair[]>} */
  const pairsOf = new WeakMap();
  /** @type {WeakMap<object, Record<string, string>>} */
  const partsOf = new WeakMap();
  /** @type {WeakMap<object, object>} The URL that each `searchParams` belongs to. */
  const ownerOf = new WeakMap();

  /** @type {(query: string, called: Function) => Pair[]} */
  const parseQuery = (query, called) => (query ? call("URLSearchParams", { query }, called) : []);

  /** @type {(url: unknown, base: unknown, called: Function, changes?: object) => Record<string, string> | null} */
  const parse = (url, base, called, changes = {}) =>
    call("URL", { url: asText(url), base: base === undefined ? base : asText(base), changes }, called);

  /** @type {(params: object) => Pair[]} */
  const pairs = (params) => pairsOf.get(params) ?? [];

  /** @type {(url: object, changes: object, called: Function) => void} */
  function change(url, changes, called) {
    partsOf.set(url, parse(partsOf.get(url)?.href, undefined, called, changes) ?? {});
  }

  /** @type {(params: object, replacement: Pair[], called: Function) => void} */
  function replacePairs(params, replacement, called) {
    pairsOf.set(params, replacement);
    const owner = ownerOf.get(params);
    if (owner) change(owner, { search: String(params) }, called);
  }

  /** @type {(name: unknown, value?: unknown) => (pair: Pair) => boolean} */
  const matcher = (name, value) => (pair) =>
    pair[0] === asText(name) && (value === undefined || pair[1] === asText(value));

  class URLSearchParams {
    /** @param {any} [given] */
    constructor(given = "") {
      if (typeof given !== "object" || given === null) {
        pairsOf.set(this, parseQuery(asText(given ?? ""), URLSearchParams));
        return;
      }
      const listed = Array.from(given[Symbol.iterator] ? given : Object.entries(given));
      if (listed.some((pair) => !Array.isArray(pair) || pair.length !== 2)) {
        refuse(new TypeError("URLSearchParams: each member must be a name and a value"), URLSearchParams);
      }
      pairsOf.set(
        this,
        listed.map(([name, value]) => [asText(name), asText(value)]),
      );
    }
    get size() {
      return pairs(this).length;
    }
    /** @type {(name: unknown, value: unknown) => void} */
    append(name, value) {
      replacePairs(this, [...pairs(this), [asText(name), asText(value)]], this.append);
    }
    /** @type {(name: unknown, value: unknown) => void} */
    set(name, value) {
      const first = pairs(this).findIndex(matcher(name));
      const others = pairs(this).filter((pair) => !matcher(name)(pair));
      const at = first < 0 ? others.length : first;
      replacePairs(this, others.toSpliced(at, 0, [asText(name), asText(value)]), this.set);
    }
    /** @type {(name: unknown, value?: unknown) => void} */
    delete(name, value) {
      const kept = pairs(this).filter((pair) => !matcher(name, value)(pair));
      replacePairs(this, kept, this.delete);
    }
    sort() {
      const sorted = pairs(this).toSorted(([a], [b]) => Number(a > b) - Number(a < b));
      replacePairs(this, sorted, this.sort);
    }
    /** @param {unknown} name */
    get(name) {
      return this.getAll(name)[0] ?? null;
    }
    /** @param {unknown} name */
    getAll(name) {
      const matching = pairs(this).filter(matcher(name));
      return matching.map(([, value]) => value);
    }
    /** @type {(name: unknown, value?: unknown) => boolean} */
    has(name, value) {
      return pairs(this).some(matcher(name, value));
    }
    /** @type {(visit: Function, self?: unknown) => void} */
    forEach(visit, self) {
      for (const [name, value] of this) visit.call(self, value, name, this);
    }
    *entries() {
      for (let index = 0; index < this.size; index += 1) yield [...pairs(this)[index]];
    }
    *keys() {
      for (const [name] of this) yield name;
    }
    *values() {
      for (const [, value] of this) yield value;
    }
    [Symbol.iterator]() {
      return this.entries();
    }
    get [Symbol.toStringTag]() {
      return "URLSearchParams";
    }
    toString() {
      return Array.from(this, (pair) => pair.map(formEncoded).join("=")).join("&");
    }
  }

  class URL {
    #params = new URLSearchParams();

    /**
     * @param {unknown} url
     * @param {unknown} [base]
     */
    constructor(url, base) {
      ownerOf.set(this.#params, this);
      this.#become(url, base, URL);
    }
    /** @type {(url: unknown, base?: unknown) => boolean} */
    static canParse(url, base) {
      return parse(url, base, URL.canParse) !== null;
    }
    /** @type {(url: unknown, base?: unknown) => URL | null} */
    static parse(url, base) {
      return URL.canParse(url, base) ? new URL(url, base) : null;
    }
    get searchParams() {
      return this.#params;
    }
    toString() {
      return partsOf.get(this)?.href;
    }
    toJSON() {
      return this.toString();
    }
    /** @type {(url: unknown, base: unknown, called: Function) => void} */
    #become(url, base, called) {
      const parts = parse(url, base, called) ?? refuse(new TypeError(`Invalid URL: ${asText(url)}`), called);
      partsOf.set(this, parts);
      pairsOf.set(this.#params, parseQuery(parts.search, called));
    }
    static {
      for (const part of ["href", "origin", ...SETTABLE]) {
        /** @type {(this: URL, value: unknown) => void} */
        function set(value) {
          if (part !== "href") change(this, { [part]: asText(value) }, set);
          this.#become(part === "href" ? value : this, undefined, set);
        }
        Object.defineProperty(URL.prototype, part, {
          get() {
            return partsOf.get(this)?.[part];
          },
          set: part === "origin" ? undefined : set,
        });
      }
    }
  }

  return { URL, URLSearchParams };
};
