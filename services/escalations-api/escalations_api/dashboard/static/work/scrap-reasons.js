// The reasons that an operator may give for scrap.

/** @import { Row } from "../lib/row-kinds.js" */
import { gateway, outbox } from "../lib/api.js";
import { report } from "../lib/buttons.js";
import { nameOfCode } from "../lib/codes.js";
import { h } from "../lib/dom.js";
import { field } from "../lib/forms.js";
import { t } from "../lib/i18n.js";
import { me } from "../lib/me.js";

const MOST_BUTTONS = 9;
const PATIENCE_MS = 2000;

/**
 * Lists are read in place of single records, since they leave out what she may not read without an error.
 * @param {Row} row
 */
async function loadReasons({ metadata }) {
  const siteId = String(metadata.siteId);
  const [lines, workcenters] = await Promise.all([
    gateway.all("/api/lines", { siteId }),
    outbox.all("/api/workcenters", { siteId }),
  ]);
  const machines = lines.find(({ lineId }) => lineId === metadata.lineId)?.file.machines ?? [];
  const workcenter = [metadata.stoppedAt, metadata.fromMachine]
    .map((station) => machines.find(({ machineId }) => machineId === station)?.workcenter)
    .find(Boolean);
  return workcenters.find(({ id }) => id === workcenter)?.scrapReasons ?? [];
}

/**
 * The reasons of the workcenter where the units stopped, or else of the one before. A service that is down or
 * slow gives none, so that it cannot hold up the decision.
 * @param {Row} row
 * @returns {Promise<string[]>}
 */
export function scrapReasonsFor(row) {
  const loading = loadReasons(row).catch((error) => {
    report(error, () => {});
    return [];
  });
  return Promise.race([loading, new Promise((resolve) => setTimeout(resolve, PATIENCE_MS, []))]);
}

/**
 * The stop's own reason is chosen at first, and reads as undefined: the line file's `scrapReasons` translates it
 * for Plex only if the person gives none.
 * @param {Row} row
 * @param {string[]} reasons
 */
export function reasonField({ metadata }, reasons) {
  const own = typeof metadata.reason === "string" ? metadata.reason : nameOfCode(`${metadata.errorCode}`);
  if (!reasons.length) {
    const label = [t("Reason"), h("span.hint", ` ${t("(optional)")}`)];
    return field("reason", label, {
      placeholder: own,
      maxlength: 200,
      hint: t("As {erp} names it.", { erp: me.erpName }),
    });
  }
  const options = metadata.reason
    ? [[undefined, own], ...reasons.filter((reason) => reason !== own)]
    : [[undefined, t("As it stopped: {cause}", { cause: own.toLowerCase() })], ...reasons];
  return field("reason", t("Reason"), { type: reasons.length > MOST_BUTTONS ? "select" : "choice", options });
}
