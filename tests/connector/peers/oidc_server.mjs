// The npm package oidc-provider, with open client registration and a login page that asks only for a subject.
// The control port takes `{subject: {id_token: claims, userinfo: claims}}`.

import { generateKeyPairSync, randomUUID } from "node:crypto";
import { text } from "node:stream/consumers";
import "./node18.mjs";
import { config, serveControl } from "./control.mjs";

// The package's own page loads a font from another host.
const LOGIN_PAGE = `<!doctype html><title>Provider</title><link rel="icon" href="data:,">
<form method="post"><label>Subject <input name="subject"></label><button>Continue</button></form>`;

const { Provider } = await import("oidc-provider");

const people = {};
const { privateKey } = generateKeyPairSync("rsa", { modulusLength: 2048 });

const provider = new Provider(config.issuer, {
  jwks: { keys: [privateKey.export({ format: "jwk" })] },
  cookies: { keys: [randomUUID()] },
  features: { devInteractions: { enabled: false }, registration: { enabled: true } },
  pkce: { required: () => true },
  conformIdTokenClaims: false,
  claims: { openid: ["sub"], profile: ["name", "preferred_username", "groups"], email: ["email"] },
  findAccount: (_, sub) => ({ accountId: sub, claims: (use) => ({ ...people[sub][use], sub }) }),
});

provider.use(async (context, next) => {
  if (!context.path.startsWith("/interaction/")) return next();
  if (context.method === "GET") {
    context.body = LOGIN_PAGE;
    return;
  }
  const accountId = new URLSearchParams(await text(context.req)).get("subject");
  const { params } = await provider.interactionDetails(context.req, context.res);
  let result = { error: "access_denied" };
  if (accountId in people) {
    const grant = new provider.Grant({ accountId, clientId: params.client_id });
    grant.addOIDCScope(params.scope);
    result = { login: { accountId }, consent: { grantId: await grant.save() } };
  }
  context.status = 303;
  context.redirect(await provider.interactionResult(context.req, context.res, result));
});

provider.listen(config.port, "127.0.0.1", () =>
  serveControl((changes) => void Object.assign(people, changes)),
);
