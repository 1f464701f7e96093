// Finds the roles of lines that nobody can work there.

/** @import { Schema } from "../lib/api.js" */
import { peopleOf } from "./lines.js";

/** @typedef {Schema<"line-gateway", "Line">} Line */
/** @typedef {Schema<"escalations-api", "User">} User */

/**
 * @param {User} person
 * @param {string} role
 * @param {Line} line
 */
function works(person, role, { siteId, lineId }) {
  return person.roles.some((grant) =>
    typeof grant === "string"
      ? grant === role
      : grant.role === role &&
        grant.access === "work" &&
        (grant.siteId ?? siteId) === siteId &&
        (grant.lineId ?? lineId) === lineId,
  );
}

/**
 * Names each vacant role, with the first line that lacks it.
 * @param {Line[]} lines
 * @param {User[]} people
 */
export function vacancies(lines, people) {
  const enabled = people.filter((person) => !person.disabled);
  return [...new Set(lines.flatMap(peopleOf))].flatMap((role) => {
    const lacking = lines.find(
      (line) => peopleOf(line).includes(role) && !enabled.some((person) => works(person, role, line)),
    );
    return lacking ? [`${role} on ${lacking.lineId} at ${lacking.siteId}`] : [];
  });
}
