// A script's `crypto`: digests, HMACs and UUIDs.

/** @import { Host } from "./http.js" */

/** @param {any} value */
const textOrBytes = (value) =>
  value instanceof Uint8Array ? { base64: /** @type {any} */ (value).toBase64() } : value;

/** @param {Host} host */
export default ({ call }) => {
  /** @type {(algorithm: string, key: unknown, data: unknown, encoding?: string) => string} */
  const hmac = (algorithm, key, data, encoding) =>
    call("crypto.hmac", { algorithm, key: textOrBytes(key), data: textOrBytes(data), encoding }, hmac);

  /** @type {(algorithm: string, data: unknown, encoding?: string) => string} */
  const hash = (algorithm, data, encoding) =>
    call("crypto.hash", { algorithm, data: textOrBytes(data), encoding }, hash);

  /** @type {() => string} */
  const randomUUID = () => call("crypto.randomUUID", {}, randomUUID);

  return { crypto: { hmac, hash, randomUUID } };
};
