import { gateway, path, rows } from "../lib/api.js";
import { button } from "../lib/buttons.js";
import { confirm, dialog } from "../lib/dialogs.js";
import { h } from "../lib/dom.js";
import { field, filters, form, values } from "../lib/forms.js";
import { languages } from "../lib/languages.js";
import { me } from "../lib/me.js";
import { badge, empty } from "../lib/parts.js";
import { pagedTable } from "../lib/tables.js";
import { when } from "../lib/time.js";
import { changes, edit, repeated, suggestions, under } from "../office/editing.js";
import { deleteButton, intro, opener, section, showOnce, twoLines } from "../office/parts.js";
import { versioned } from "../office/versions.js";
import { peopleOf } from "./lines.js";
import { importPeople } from "./sheet-import.js";
import { warningPanel } from "./warnings.js";

const BUILT_IN = {
  admin: "May do everything",
  approver: "Approves and declines writes",
  integrator: "Submits writes, starts routes, manages webhooks",
  quality: "Reads every row, trace, write and log",
};

const grantOf = (given) => (typeof given === "string" ? { role: given, access: "work" } : given);

export function grantBadge(given) {
  const { role, access, siteId, lineId } = grantOf(given);
  return badge(
    `${access === "park" ? "parks on " : ""}${role}${siteId ? ` at ${[siteId, lineId].filter(Boolean).join("/")}` : ""}`,
  );
}

function waysIn({ hasPassword, hasBadge, singleSignOn }) {
  if (singleSignOn) return "By single sign-on";
  const ways = [hasPassword && "a password", hasBadge && "a badge"].filter(Boolean);
  return ways.length ? `With ${ways.join(" or ")}` : "By token only";
}

export const roleSuggestions = () =>
  suggestions(
    async () => Object.keys(BUILT_IN),
    async () => (await rows.all("/api/roles")).map(({ name }) => name),
    async () => (await gateway.all("/api/lines")).flatMap(peopleOf),
  );

/** The fields of a list of grants. `inUse` is from `roleSuggestions`. */
export function grantList(list, roles, inUse) {
  const grant = (at, { role, access, siteId, lineId }) => [
    field(at("role"), "Role", { value: role, required: true, list: inUse.id }),
    field(at("access"), "May", {
      type: "select",
      value: access,
      options: [
        ["work", "Work in it"],
        ["park", "Park rows on it"],
      ],
    }),
    field(at("siteId"), "Only at site", { value: siteId, placeholder: "Any" }),
    field(at("lineId"), "Only on line", { value: lineId, placeholder: "Any" }),
  ];
  return repeated(list, roles.map(grantOf), grant, { noun: "role" });
}

function editPerson(user) {
  const inUse = roleSuggestions();
  const isLocal = !user?.singleSignOn;
  const hint = user?.hasPassword
    ? "Leave it empty to keep it. A new one signs them out everywhere."
    : "At least 8 characters. Without one, the account works by badge or token only.";
  const fields = h(
    ".stack",
    h(
      ".fields",
      field("name", "User name", { value: user?.name, required: true }),
      field("fullName", "Full name", { value: user?.fullName }),
      field("email", "Email", { value: user?.email, hint: "For ladders. An admin gets Floorline's alerts too." }),
      field("language", "Language", { type: "select", value: user?.language ?? "en", options: languages }),
      isLocal && field("password", user?.hasPassword ? "New password" : "Password", { type: "password", hint }),
      isLocal && field("badge", user?.hasBadge ? "New badge" : "Badge", {
        type: "password",
        hint: "Scan it with a reader like the tablets'. It gives floor roles only, on an enrolled tablet.",
        onkeydown: (event) => event.key === "Enter" && event.preventDefault(),
      }),
    ),
    user?.hasBadge && field("removeBadge", "Remove the badge, as when it is lost", { type: "checkbox" }),
    section(
      "Roles",
      h(
        "p.hint",
        !isLocal ? "They come from the person's groups. Change those at the provider, or their roles under Sign-on." :
        "Built in: admin, approver, integrator and quality. Any other name is a role on your floor, as a line gives it. " +
          "Whoever may park rows on a machine's role can send it commands.",
      ),
    ),
    isLocal ? grantList(under("roles"), user ? user.roles : [{}], inUse) : h(".badges", user.roles.map(grantBadge)),
    user &&
      field("disabled", "Disabled: cannot sign in, and its tokens are revoked", {
        type: "checkbox",
        value: user.disabled,
      }),
    inUse,
  );
  const whole = ({ removeBadge, ...body }) => ({ ...(removeBadge && { badge: null }), fullName: null, email: null, roles: [], ...body });
  const opened = user && whole(values(fields));
  const save = (body) =>
    user
      ? versioned(rows, path`/api/users/${user.id}`, user).patch(changes(opened, whole(body)))
      : rows.post("/api/users", whole(body));
  return edit(user ? user.name : "Add a person", fields, "Save", save, { wide: true });
}

function openTokens(user) {
  const route = path`/api/users/${user.id}/tokens`;
  const revoke = ({ id, session }) =>
    confirm(
      "Revoke this token?",
      session
        ? "That browser is signed out within seconds."
        : "Whatever uses it stops working within seconds.",
      "Revoke",
      () => rows.delete(route + path`/${id}`).then(list.refresh),
    );
  const columns = [
    ["For", ({ name, session }) => (session ? "A signed-in browser" : (name ?? "No name"))],
    ["Made", ({ createdAt }) => when(createdAt)],
    ["Expires", ({ expiresAt }) => when(expiresAt) ?? "Never"],
    ["Actions", (token) => button("Revoke", () => revoke(token), "quiet"), "actions"],
  ];
  const list = pagedTable(
    columns,
    (paging) => rows.get(route, paging),
    empty("No tokens", "Make one for a program that calls the APIs with this account's roles."),
  );
  async function issue(body, element) {
    const { token } = await rows.post(route, body);
    element.reset();
    list.refresh();
    showOnce(`Token of ${user.name}`, "Send it as Authorization: Bearer to any of the five services.", {
      Token: token,
    });
  }
  const lives = [
    [null, "Never"],
    ["1d", "In a day"],
    ["30d", "In 30 days"],
    ["365d", "In a year"],
  ];
  const maker = form(
    [field("name", "What it is for"), field("expiresIn", "Expires", { type: "select", options: lives })],
    "Make a token",
    issue,
  );
  maker.classList.add("inline");
  dialog(`Tokens of ${user.name}`, [!user.singleSignOn && maker, list], { wide: true });
}

export function peopleList() {
  const warnings = warningPanel("people");
  const refresh = () => (warnings.afterSave(), list.refresh());
  const open = async (user) => (await editPerson(user)) && refresh();
  const bar = filters(
    [
      field("machines", "Accounts", {
        type: "select",
        options: [
          [false, "People"],
          [true, "Machines"],
        ],
      }),
      field("role", "With the role"),
    ],
    () => list.reset(),
  );
  const nameOf = (user) =>
    user.machineOf
      ? twoLines(user.name, user.machineOf)
      : twoLines(
          opener(user.fullName ?? user.name, () => open(user)),
          user.fullName && user.name,
        );
  const remove = (user) =>
    deleteButton(
      user.name,
      "They can no longer sign in, and their tokens stop working. Their name stays on what they did.",
      () => versioned(rows, path`/api/users/${user.id}`, user).delete().then(refresh),
    );
  const columns = [
    ["Name", nameOf],
    ["Roles", ({ roles }) => h(".badges", roles.map(grantBadge))],
    [
      "Signs in",
      (user) => (user.disabled ? badge("Disabled", "warn") : waysIn(user)),
    ],
    [
      "Actions",
      (user) => [
        user.id !== me.id && (!user.machineOf || user.disabled) && remove(user),
        button("Tokens", () => openTokens(user)),
      ],
      "actions",
    ],
  ];
  const nothing = empty(
    "No such accounts",
    "Add a person, or clear the filters. A machine gets its account from its line.",
  );
  const list = pagedTable(
    columns,
    (paging) => rows.get("/api/users", { ...values(bar), ...paging }),
    nothing,
  );
  return [
    h(
      ".intro.filtered",
      bar,
      h(
        ".row",
        button("Import a spreadsheet", async () => (await importPeople()) && refresh()),
        button("Add a person", () => open(), "primary"),
      ),
    ),
    warnings,
    list,
  ];
}

export function roleList() {
  const unattended = ({ people, machines, pendingRows }) => pendingRows > 0 && !people && !machines;
  const columns = [
    [
      "Role",
      (role) =>
        twoLines(
          h(".row", h("strong", role.name), unattended(role) && badge("Nobody has it", "warn")),
          role.builtIn && BUILT_IN[role.name],
        ),
    ],
    ["People", ({ people }) => people, "number"],
    ["Machines", ({ machines }) => machines, "number"],
    ["Rows waiting", ({ pendingRows }) => pendingRows, "number"],
  ];
  const list = pagedTable(columns, (paging) => rows.get("/api/roles", paging), null, { everyMs: 5000 });
  return [
    intro("A role exists once a person or a machine has it, or a row waits for it. Give roles under People."),
    list,
  ];
}
