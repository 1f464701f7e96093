// Explains a refusal to an approver of single lines. A write names no line, so the page cannot foresee it.

import { Problem } from "../lib/api.js";
import { me } from "../lib/me.js";

/**
 * Throws the error again. A 403 first gains the lines that her role covers.
 * @param {unknown} error
 * @param {{ siteId: string, workcenter: string }} write
 * @returns {never}
 */
export function explainRefusal(error, { siteId, workcenter }) {
  /** @type {{ role: string, access: string, siteId: string | null, lineId: string | null }[]} */
  const grants = me.grants;
  const lines = grants
    .filter((grant) => grant.role === "approver" && grant.access === "work" && grant.siteId === siteId)
    .flatMap(({ lineId }) => lineId ?? []);
  if (!(error instanceof Problem) || error.code !== "forbidden" || !lines.length) throw error;
  const detail = `You approve only for ${lines.join(", ")}, whose machines do not use ${workcenter}.`;
  throw new Problem({ ...error, detail: `${detail} ${error.message}` });
}
