// Who is signed in. This only decides what a page offers; the APIs decide what is allowed.

export const me = JSON.parse(document.querySelector('meta[name="me"]').content);

const BUILT_IN = ["admin", "approver", "integrator", "quality"];

/** Whether I hold the role at this place. With no place, only a company-wide grant will do. */
export function may(role, { siteId = null, lineId = null } = {}, access = "work") {
  const covers = (grant) => [null, siteId].includes(grant.siteId) && [null, lineId].includes(grant.lineId);
  return (
    me.isAdmin || me.grants.some((grant) => grant.role === role && grant.access === access && covers(grant))
  );
}

/** Whether I hold any of the roles anywhere. */
export function holds(...roles) {
  return me.isAdmin || me.grants.some((grant) => grant.access === "work" && roles.includes(grant.role));
}

export const floorRoles = [
  ...new Set(
    me.grants
      .filter(({ access, role }) => access === "work" && !BUILT_IN.includes(role))
      .map(({ role }) => role),
  ),
];
