// Changes a set-up record only at the version that the person has seen, so that no save undoes a colleague's.

/** @import { Fields } from "./merging.js" */
import { Problem } from "../lib/api.js";
import { askToActAnyway, askToAddAgain, askToSave } from "./conflict-dialog.js";
import { lastChange } from "./last-change.js";
import { differences, merge, same } from "./merging.js";

/** @typedef {Fields & { etag?: string }} Stored */
/** @typedef {(route: never, body: never, options: { headers: Record<string, string> }) => Promise<unknown>} Change */
/** @typedef {{ get: (route: never) => Promise<unknown>, post: Change, put: Change, patch: Change, delete: Change }} Service */
/**
 * @typedef {object} Call
 * @property {"put" | "patch" | "delete" | "post"} method
 * @property {string} [verb] Names an action that has no draft to merge, such as "Delete".
 * @property {string} [suffix] What follows the record's route in the address.
 */

const WITH_SECRETS = /^\/api\/(lines|plex|sign-on|users|webhooks)(\/|$)/;
const READ_ONLY = ["id", "etag", "createdAt", "updatedAt"];

/**
 * Makes a function that gives a record without its read-only fields, among them `names`.
 * @param {string[]} names
 * @returns {(record: Stored) => Fields}
 */
export const without =
  (...names) =>
  (record) =>
    Object.fromEntries(Object.entries(record).filter(([name]) => ![...READ_ONLY, ...names].includes(name)));

/** @type {(failure: unknown, status: number) => boolean} */
const hasStatus = (failure, status) => failure instanceof Problem && failure.status === status;

/**
 * A PATCH names only what the person changed. So one of its fields that equals `base`, such as the source of
 * a restored script, is meant to undo a later change.
 * @type {(versions: { base: Fields, draft: Fields, theirs: Fields }, clashes: string[][]) => Fields}
 */
function mergePatch({ base, draft, theirs }, clashes) {
  const merged = Object.entries(draft).map(([name, value]) => {
    if (!same(value, base[name])) {
      return [name, merge({ base: base[name], draft: value, theirs: theirs[name] }, clashes, [name])];
    }
    if (!same(value, theirs[name])) clashes.push([name]);
    return [name, value];
  });
  return Object.fromEntries(merged);
}

/**
 * `put`, `patch`, `delete` and `post` for the record at `route`. After a 412 each shows who has changed what,
 * and either goes on or throws a Problem, which leaves the editor open.
 * @param {Service} service
 * @param {string} route
 * @param {Stored | undefined} opened The record as the person saw it. One without an `etag` is new.
 * @param {object} [options]
 * @param {(record: Stored) => Fields} [options.editable] Gives a record in the shape of a request's body.
 * @param {Problem} [options.taken] Thrown if a new record's name is in use.
 */
export function versioned(service, route, opened, { editable = without(), taken } = {}) {
  const address = /** @type {never} */ (route);
  const base = opened?.etag ? editable(opened) : {};

  async function readCurrent() {
    try {
      return /** @type {Stored} */ (await service.get(address));
    } catch (failure) {
      if (hasStatus(failure, 404)) return undefined;
      throw failure;
    }
  }

  /**
   * @param {Call} call
   * @param {Fields} draft
   * @param {Stored | undefined} current
   * @returns {Promise<unknown>} The body to send next, or nothing if the person declines.
   */
  async function settle({ method, verb }, draft, current) {
    // Any call but a PUT on a deleted record goes on to get the API's own 404.
    if (!current && method !== "put") return draft;
    const last = await lastChange(service, route);
    if (!current) return (await askToAddAgain(last)) && draft;
    const theirs = editable(current);
    const changed = differences(base, theirs);
    if (verb) return (await askToActAnyway(last, changed, verb)) && draft;
    /** @type {string[][]} */
    const clashes = [];
    const merged = (method === "put" ? merge : mergePatch)({ base, draft, theirs }, clashes);
    return (await askToSave(last, changed, clashes, WITH_SECRETS.test(route))) && merged;
  }

  /**
   * @param {Call} call
   * @param {Fields} draft
   */
  async function send(call, draft) {
    const target = /** @type {never} */ (route + (call.suffix ?? ""));
    let etag = opened?.etag;
    /** @type {unknown} */
    let body = draft;
    while (body) {
      /** @type {Record<string, string>} */
      const headers = etag ? { "If-Match": etag } : { "If-None-Match": "*" };
      try {
        return await service[call.method](target, /** @type {never} */ (body), { headers });
      } catch (failure) {
        if (!hasStatus(failure, 412)) throw failure;
      }
      if (taken && !opened?.etag) throw taken;
      const current = await readCurrent();
      etag = current?.etag;
      body = await settle(call, draft, current);
    }
    const outcome = { put: "Not saved", patch: "Not saved", delete: "Not deleted", post: "Not done" }[
      call.method
    ];
    throw new Problem({ status: 412, detail: `${outcome}, because somebody else has changed this.` });
  }

  return {
    /** @param {Fields} body */
    put: (body) => send({ method: "put" }, body),
    /** @param {Fields} changes */
    patch: (changes) => send({ method: "patch" }, changes),
    delete: () => send({ method: "delete", verb: "Delete" }, {}),
    /** @type {(step: string, verb: string, body?: Fields) => Promise<unknown>} */
    post: (step, verb, body = {}) => send({ method: "post", verb, suffix: `/${step}` }, body),
  };
}

/** @type {(field: string, name: string) => Problem} */
export const nameTaken = (field, name) =>
  Problem.at(field, `${name} already exists. Choose another name, or edit that one.`);
