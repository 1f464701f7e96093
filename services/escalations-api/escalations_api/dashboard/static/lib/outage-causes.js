// What people read when one of Floorline's servers takes no work.

import { t } from "./i18n.js";

/** @typedef {{ down: string[], causes?: string[] }} Outages */

/** @type {Record<string, string>} */
const CAUSES = {
  "disk-full": t("Nothing can be saved, because the database's disk is full. Tell an admin."),
  "read-only": t("Nothing can be saved, because the database is read-only. Tell an admin."),
  "resource-alarm": t("The message server is short of memory or disk space. Tell an admin."),
};

/**
 * Empty if no cause is known.
 * @param {Outages} outages
 */
export const explainCauses = ({ causes = [] }) =>
  causes.length > 0
    ? [
        t("New jams and calls may not appear here. Watch the line itself."),
        ...causes.map((cause) => CAUSES[cause]),
      ].join(" ")
    : "";

/**
 * Why the connection is lost, from the code of a call that failed. Empty if it may be the network.
 * @param {string | undefined} code
 */
export const explainLostConnection = (code) =>
  code === "database-unavailable"
    ? t(
        "The database is not answering: it may have stopped, or its disk may be full. Tell an admin, and watch the line itself.",
      )
    : "";
