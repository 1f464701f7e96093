// The calls that a tablet makes in its own name. They work while it is locked, unlike those of lib/api.js.

import { t, translated } from "../lib/i18n.js";
import { me } from "../lib/me.js";

const TIMEOUT_MS = 5000;

/**
 * @template T
 * @typedef {{ status: number, answer?: T, problem?: string, code?: string }} Reply
 */

/**
 * `status` is 0 if nothing answered.
 * @template T
 * @param {"GET" | "POST"} method
 * @param {string} name
 * @param {object} [body]
 * @returns {Promise<Reply<T>>}
 */
export async function callTablet(method, name, body) {
  try {
    const response = await fetch(`/tablet/${name}`, {
      method,
      headers: { "Content-Type": "application/json", "X-CSRF-Token": me.csrf },
      body: body && JSON.stringify(body),
      signal: AbortSignal.timeout(TIMEOUT_MS),
    });
    const { status } = response;
    if (status === 204) return { status };
    const answer = await response.json();
    return response.ok
      ? { status, answer }
      : { status, problem: translated(answer.detail), code: answer.code };
  } catch {
    return { status: 0, problem: t("Floorline did not answer. Scan again.") };
  }
}
