// The differences between two versions of a JSON record, and a three-way merge of a draft with a newer one.

/** @typedef {Record<string, unknown>} Fields */
/** @typedef {{ path: string[], before: unknown, after: unknown }} Difference */

/** A list whose items each have a value of their own for one of these is compared item by item. */
const ITEM_KEYS = ["machineId", "name"];
const ORDER = "order";

/** @type {(value: unknown) => value is Fields} */
const isObject = (value) => value != null && Object.getPrototypeOf(value) === Object.prototype;

/** @type {(...objects: Fields[]) => string[]} */
const namesIn = (...objects) => [...new Set(objects.flatMap(Object.keys))];

/** @type {(object: Fields, name: string) => unknown} */
const member = (object, name) => (Object.hasOwn(object, name) ? object[name] : undefined);

/**
 * A number from the API keeps every digit, and 8.0 is the same as a form's 8.
 * @param {unknown} value
 */
const exactText = (value) =>
  value instanceof Number ? String(value).replace(/\.0+$|(\.\d*[1-9])0+$/, "$1") : String(value);

/**
 * Each list's items by their key, or undefined unless all are lists with the same kind of key.
 * @param {unknown[]} lists
 */
function keyed(...lists) {
  if (!lists.every((list) => Array.isArray(list)) || lists.flat().length === 0) return undefined;
  const key = ITEM_KEYS.find((name) =>
    lists.every((list) => new Set(list.map((item) => item?.[name]).filter(Boolean)).size === list.length),
  );
  return key ? lists.map((list) => new Map(list.map((item) => [String(item[key]), item]))) : undefined;
}

/** @type {(items: Map<string, unknown>, others: Map<string, unknown>) => string[]} */
const sharedKeys = (items, others) => [...items.keys()].filter((key) => others.has(key));

/**
 * @param {unknown} before
 * @param {unknown} after
 * @param {string[]} path
 * @returns {Difference[]}
 */
export function differences(before, after, path = []) {
  if (isObject(before) && isObject(after)) {
    return namesIn(before, after).flatMap((name) =>
      differences(member(before, name), member(after, name), [...path, name]),
    );
  }
  const [old, now] = keyed(before, after) ?? [];
  if (old && now) {
    const keys = [...new Set([...old.keys(), ...now.keys()])];
    return [
      ...keys.flatMap((key) => differences(old.get(key), now.get(key), [...path, key])),
      ...differences(sharedKeys(old, now), sharedKeys(now, old), [...path, ORDER]),
    ];
  }
  const isSame =
    Array.isArray(before) && Array.isArray(after)
      ? before.length === after.length && before.every((item, index) => same(item, after[index]))
      : before?.valueOf() === after?.valueOf() && exactText(before) === exactText(after);
  return isSame ? [] : [{ path, before, after }];
}

/** @type {(one: unknown, other: unknown) => boolean} */
export const same = (one, other) => differences(one, other).length === 0;

/** @type {(value: unknown) => boolean} */
const isEmpty = (value) =>
  value == null || ((Array.isArray(value) || isObject(value)) && Object.values(value).every(isEmpty));

/**
 * A form leaves an empty field out, where the API gives null or an empty list.
 * @type {(stored: unknown, draft: unknown) => boolean}
 */
const isUntouched = (stored, draft) =>
  differences(stored, draft).every(({ before, after }) => isEmpty(before) && isEmpty(after));

/**
 * The draft with the changes from `base` to `theirs`. Where both changed one value the draft's stays, and
 * its path is added to `clashes`.
 * @param {{ base: unknown, draft: unknown, theirs: unknown }} versions
 * @param {string[][]} clashes
 * @param {string[]} path
 * @returns {unknown}
 */
export function merge({ base, draft, theirs }, clashes, path = []) {
  if (same(base, theirs) || same(draft, theirs)) return draft;
  if (isObject(draft) && isObject(theirs)) {
    const old = isObject(base) ? base : {};
    const merged = namesIn(draft, theirs).map((name) => {
      const versions = { base: member(old, name), draft: member(draft, name), theirs: member(theirs, name) };
      return [name, merge(versions, clashes, [...path, name])];
    });
    return Object.fromEntries(merged);
  }
  const [old, mine, now] = keyed(base ?? [], draft ?? [], theirs) ?? [];
  if (old && mine && now) {
    const isReordered = (items = mine) => !same(sharedKeys(old, items), sharedKeys(items, old));
    if (isReordered(mine) && isReordered(now)) clashes.push([...path, ORDER]);
    const [first, second] = isReordered(now) && !isReordered(mine) ? [now, mine] : [mine, now];
    return [...new Set([...first.keys(), ...second.keys()])]
      .map((key) =>
        merge({ base: old.get(key), draft: mine.get(key), theirs: now.get(key) }, clashes, [...path, key]),
      )
      .filter((item) => item !== undefined);
  }
  if (isUntouched(base, draft)) return theirs;
  clashes.push(path);
  return draft;
}
