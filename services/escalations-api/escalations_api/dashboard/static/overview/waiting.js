// Says whose work a count of waiting rows covers. People see only the rows of their own roles.

import { me } from "../lib/me.js";

/** @type {{ role: string, access: string, siteId: string | null, lineId: string | null }[]} */
const grants = me.grants.filter((/** @type {{ access: string }} */ { access }) => access === "work");

const seesAll = me.isAdmin || grants.some(({ role, siteId }) => role === "quality" && !siteId);

const covered = grants.map(({ role, siteId, lineId }) => {
  const who = role === "quality" ? "every role" : role;
  return siteId ? `${who} at ${[siteId, lineId].filter(Boolean).join(" / ")}` : who;
});

export const WAITING = seesAll
  ? { title: "Rows waiting", none: "No row is waiting, for any role.", note: null }
  : {
      title: "Rows waiting for your roles",
      none: "Nothing is waiting for your roles.",
      note: `This counts the work of ${covered.join(", ")}. More may be waiting for others.`,
    };
