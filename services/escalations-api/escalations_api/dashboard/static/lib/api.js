// Calls the public APIs, by way of the one address that the browser talks to.

import { t } from "./i18n.js";
import { fromJson, toJson } from "./json.js";
import { me } from "./me.js";
import { readableProblem } from "./problems.js";
import { session } from "./session.js";

const READ_MS = 20_000;
const CHANGE_MS = 10_000;
const SLOW_CHANGE_MS = 160_000; // the office's tests and checks wait for a script or for the ERP

const isOffice = document.body.matches(".office");
let connection = new AbortController();

function limitFor(method, url) {
  if (method === "GET") return READ_MS;
  return isOffice && !url.startsWith("/via/escalations-api/api/escalations") ? SLOW_CHANGE_MS : CHANGE_MS;
}

/** Gives up the requests that are under way. After a gap in the network, no answer will come for them. */
export function abandonRequests() {
  connection.abort();
  connection = new AbortController();
}

/** `message` is fit to show. `errors` lists `{field, message}`. `status` is 0 if nothing answered. */
export class Problem extends Error {
  constructor({ detail, status = 0, code = "invalid", errors = [] }) {
    super(detail);
    Object.assign(this, { status, code, errors });
  }

  /** A mistake that the page itself found in a field. */
  static at(field, message) {
    return new Problem({ detail: message, status: 422, errors: [{ field, message }] });
  }
}

/** path`/api/trace/units/${id}` escapes each value as one step of the path. */
export function path(parts, ...values) {
  return String.raw({ raw: parts }, ...values.map(encodeURIComponent));
}

export async function request(method, url, body, headers = {}) {
  if (session.locked) return new Promise(() => {});
  const { csrf } = me;
  let response, text;
  try {
    response = await fetch(url, {
      method,
      headers: { "Content-Type": "application/json", "X-CSRF-Token": csrf, ...headers },
      body: body === undefined ? undefined : toJson(body),
      signal: AbortSignal.any([connection.signal, AbortSignal.timeout(limitFor(method, url))]),
    });
    text = await response.text();
  } catch {
    const advice =
      method === "GET" ? t("Check the network.") : t("This may have gone through, so look before you repeat it.");
    throw new Problem({ code: "no-connection", detail: t("Floorline did not answer. {advice}", { advice }) });
  }
  const isJson = response.headers.get("Content-Type")?.includes("json");
  const answer = isJson && text ? fromJson(text) : text;
  if (response.ok) return answer;
  const resuming = (response.status === 401 || answer.code === "csrf") && session.keepDraft(method !== "GET");
  if (resuming) {
    if ((await resuming) && me.csrf !== csrf) return request(method, url, body, headers);
  } else if (response.status === 401) session.onEnd();
  else if (answer.code === "csrf" && !session.locked) location.reload();
  const detail = t("Floorline is not answering (HTTP {status}). Try again soon.", { status: response.status });
  throw new Problem({ detail, code: "no-connection", ...(isJson && readableProblem(answer)), status: response.status });
}

function service(name) {
  /** Empty parameters are left out, and a list repeats its name. Also the address for a download's link. */
  const url = (route, params = {}) => {
    const pairs = Object.entries(params).flatMap(([key, values]) =>
      [values].flat().map((value) => [key, value]),
    );
    const query = new URLSearchParams(pairs.filter(([, value]) => value != null && value !== "")).toString();
    return `/via/${name}${route}${query && `?${query}`}`;
  };
  const get = (route, params) => request("GET", url(route, params));
  const change =
    (method) =>
    (route, body = {}, { params, headers } = {}) =>
      request(method, url(route, params), body, headers);

  /** Every item of a list, through its pages, up to about `most`. */
  async function all(route, params = {}, most = Infinity) {
    const items = [];
    let cursor;
    do {
      const found = await get(route, { limit: Math.min(1000, most), ...params, cursor });
      items.push(...found.items);
      cursor = found.nextCursor;
    } while (cursor && items.length < most);
    return items;
  }

  return {
    url,
    get,
    all,
    post: change("POST"),
    put: change("PUT"),
    patch: change("PATCH"),
    delete: change("DELETE"),
  };
}

export const rows = service("escalations-api");
export const outbox = service("outbox-sender");
export const hooks = service("hook-runner");
export const webhooks = service("webhook-dispatcher");
export const gateway = service("line-gateway");
export const demo = service("demo");
