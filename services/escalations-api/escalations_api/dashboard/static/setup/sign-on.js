// Setup's tab for single sign-on: the OpenID provider, and the roles that its groups give.

/** @import { Schema } from "../lib/api.js" */
import { Problem, rows } from "../lib/api.js";
import { action, button, report } from "../lib/buttons.js";
import { fill, h } from "../lib/dom.js";
import { field } from "../lib/forms.js";
import { view } from "../lib/loading.js";
import { card, empty, facts, notice } from "../lib/parts.js";
import { table } from "../lib/tables.js";
import { edit, repeated, under } from "../office/editing.js";
import { copyable, deleteButton, section } from "../office/parts.js";
import { versioned } from "../office/versions.js";
import { grantBadge, grantList, roleSuggestions } from "./people.js";
import { warningPanel } from "./warnings.js";

/** @typedef {Schema<"escalations-api", "SignOn">} SignOn */
/** @typedef {SignOn["groups"][number]} GroupRoles */
/** @typedef {(...steps: (string | number)[]) => (string | number)[]} Place */

const USUAL = { scopes: ["openid", "profile", "email"], groupsClaim: "groups" };

/**
 * The record as its form reads it, with each grant spelled out and no empty fields.
 * @param {Record<string, unknown>} record
 */
function editable(record) {
  const { etag: _, groups, ...rest } = /** @type {SignOn} */ (record);
  /** @param {GroupRoles["roles"][number]} grant */
  const spelledOut = (grant) =>
    typeof grant === "string"
      ? { role: grant, access: "work" }
      : Object.fromEntries(Object.entries(grant).filter(([, value]) => value !== null));
  return { ...rest, groups: groups.map(({ group, roles }) => ({ group, roles: roles.map(spelledOut) })) };
}

/**
 * Resolves to something true once it has been saved.
 * @param {SignOn} [provider]
 */
function editSignOn(provider) {
  const inUse = roleSuggestions();
  const { scopes, groupsClaim } = provider ?? USUAL;
  /** @type {(at: Place, item: Partial<GroupRoles>) => unknown[]} */
  const groupFields = (at, { group, roles }) => [
    field(at("group"), "Group", { value: group, required: true }),
    grantList(/** @type {Place} */ ((...steps) => at("roles", ...steps)), roles ?? [{}], inUse),
  ];
  const fields = [
    h(
      ".fields",
      field("name", "Name", { value: provider?.name, required: true, hint: "As in “Sign in with Okta”." }),
      field("issuer", "Issuer", {
        value: provider?.issuer,
        required: true,
        hint: "The provider's https:// address, exactly as it gives it.",
      }),
    ),
    h(
      ".fields",
      field("clientId", "Client id", { value: provider?.clientId, required: true }),
      field("clientSecret", provider ? "New client secret" : "Client secret", {
        type: "password",
        required: !provider,
        hint: provider && "Leave it empty to keep it.",
      }),
    ),
    h(
      ".fields",
      field("scopes", "Scopes", {
        type: "list",
        value: scopes,
        required: true,
        hint: "With commas between them. Some providers need groups too.",
      }),
      field("groupsClaim", "Claim with the groups", { value: groupsClaim, required: true }),
    ),
    section(
      "Groups and their roles",
      h(
        "p.hint",
        "Write each group exactly as the provider sends it. Somebody in none of them cannot sign in.",
      ),
    ),
    repeated(under("groups"), provider?.groups ?? [{}], groupFields, { noun: "group", kind: "boxed" }),
    inUse,
  ];
  /** @param {Record<string, unknown>} body */
  const save = (body) => versioned(rows, "/api/sign-on", provider, { editable }).put({ groups: [], ...body });
  return edit("Single sign-on", fields, "Save and check", save, { wide: true });
}

/**
 * @param {SignOn} provider
 * @param {(saved?: boolean) => unknown} refresh
 * @param {boolean} isNew Whether to check it at once.
 */
function providerCard(provider, refresh, isNew) {
  const results = h(".stack", { "aria-live": "polite" });
  const good = `${provider.name} answers. Only a sign-in shows that the redirect URI and the groups are right.`;

  async function check() {
    fill(results, notice("Checking…"));
    let checked;
    try {
      checked = await rows.post("/api/sign-on/check");
    } finally {
      fill(results, checked?.ok ? notice(good) : checked?.problems.map((problem) => notice(problem, "bad")));
    }
  }

  if (isNew) check().catch(report);
  const buttons = h(
    ".row",
    action("Check", check, "small"),
    button("Edit", async () => (await editSignOn(provider)) && refresh(true), "small"),
    deleteButton(
      "single sign-on",
      "Everybody who uses it is signed out and loses their roles. Accounts with a password go on working.",
      () =>
        versioned(rows, "/api/sign-on", provider, { editable })
          .delete()
          .then(() => refresh()),
    ),
  );
  const about = facts({
    Issuer: provider.issuer,
    "Client id": provider.clientId,
    "If it is down": "A local admin signs in with a password, on the same page.",
  });
  /** @type {[string, (each: GroupRoles) => string | HTMLElement][]} */
  const columns = [
    ["Group", ({ group }) => group],
    ["Roles", ({ roles }) => h(".badges", /** @type {HTMLElement[]} */ (roles.map(grantBadge)))],
  ];
  return [
    card(null, h(".row.spread", h("h2", provider.name), buttons), about),
    results,
    provider.groups.length > 0
      ? table(columns, provider.groups)
      : notice("No group has a role, so nobody can sign in this way.", "warn"),
  ];
}

async function readProvider() {
  try {
    return await rows.get("/api/sign-on");
  } catch (failure) {
    if (failure instanceof Problem && failure.status === 404) return undefined;
    throw failure;
  }
}

export function signOnSetup() {
  let isNew = false;
  const warnings = warningPanel("signOn");

  function refresh(saved = false) {
    isNew = saved;
    return Promise.all([shown.refresh(), warnings.afterSave()]);
  }

  // With `isNew` in it, the view is drawn again even after a save that changed nothing.
  const load = async () => ({
    isNew,
    provider: await readProvider(),
    company: (await rows.get("/api/me")).company,
  });

  /** @param {Awaited<ReturnType<typeof load>>} loaded */
  function draw({ provider, company }) {
    const invitation = empty(
      "No single sign-on",
      "With an OpenID Connect provider, people sign in with their company login, and their groups give their roles.",
      button("Set up single sign-on", async () => (await editSignOn()) && refresh(true), "primary"),
    );
    return [
      provider ? providerCard(provider, refresh, isNew) : card(null, invitation),
      card(
        null,
        copyable(["Redirect URI", `${location.origin}/sign-on/callback/${company.id}`]),
        h("p.hint", "Register Floorline at the provider as a web application with this address."),
      ),
    ];
  }

  const shown = view(load, draw);
  return [warnings, shown];
}
