// A script's `http`. It takes what `fetch` takes, and its answer has the same members.

/**
 * What prelude.js gives each file of this folder. `called` is the function that the script called.
 * @typedef {object} Host
 * @property {(name: string, fields: object, called: Function, label?: string) => any} call
 * @property {(error: Error, called: Function) => never} refuse
 */

/** @param {any} headers An object, or a list or Map of pairs. */
function headerFields(headers = {}) {
  /** @type {[string, unknown][]} */
  const pairs = headers?.[Symbol.iterator] ? [...headers] : Object.entries(headers ?? {});
  const given = pairs.filter(([, value]) => value !== undefined);
  return Object.fromEntries(
    given.map(([name, value]) => [name, typeof value === "object" ? value : String(value).trim()]),
  );
}

/** @param {any} body */
function bodyFields(body) {
  if (typeof body === "string") return { body, bodyKind: "text" };
  if (body?.[Symbol.toStringTag] === "URLSearchParams") return { body: String(body), bodyKind: "form" };
  if (body instanceof ArrayBuffer) return bodyFields(new Uint8Array(body));
  if (!ArrayBuffer.isView(body)) return { body };
  /** @type {any} */
  const bytes = new Uint8Array(body.buffer, body.byteOffset, body.byteLength);
  return { body: bytes.toBase64(), bodyKind: "bytes" };
}

/** @param {Host} host */
export default ({ call, refuse }) => {
  /** @param {{status: number, headers: Record<string, string>, body: string}} reply */
  function response(reply) {
    const headers = { ...reply.headers };
    /** @param {string} name */
    const has = (name) => Object.hasOwn(reply.headers, name.toLowerCase());
    /** @param {string} name */
    const get = (name) => (has(name) ? reply.headers[name.toLowerCase()] : null);
    Object.defineProperties(headers, { get: { value: get }, has: { value: has } });
    function json() {
      try {
        return JSON.parse(reply.body);
      } catch {
        refuse(new Error(`http: the answer (status ${reply.status}) is not JSON`), json);
      }
    }
    return { ...reply, headers, json, text: () => reply.body };
  }

  /** @param {string} method */
  const sender = (method) =>
    /** @param {any[]} given */
    function send(...given) {
      const [url, body, options] = method[0] === "p" ? given : [given[0], given[1]?.body, given[1]];
      const fields = {
        ...options,
        method,
        url,
        headers: headerFields(options?.headers),
        ...bodyFields(body),
      };
      return response(call("http", fields, send));
    };

  const methods = ["get", "head", "delete", "post", "put", "patch"];
  return { http: Object.fromEntries(methods.map((method) => [method, sender(method)])) };
};
