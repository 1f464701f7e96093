// The parts of a webhook's form that say how it is delivered. Stored secrets are never shown, and stay if left empty.

import { Problem } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { field } from "../lib/forms.js";
import { byKey, repeated, under } from "../office/editing.js";
import { more } from "../office/parts.js";

const KEPT = "Unchanged";

export function connectionFields(webhook) {
  const { headerNames, oauth, tls } = webhook;
  const header = (at, { name }) => [
    field(at("name"), "Header", { value: name, required: true, readonly: Boolean(name) }),
    field(at("value"), "Header value", { type: "password", required: !name, placeholder: name && KEPT }),
  ];
  const pem = (name, label, options) =>
    field(`tls.${name}`, label, { type: "code", rows: 3, value: tls?.[name], ...options });
  const number = (name, label, hint) =>
    field(name, label, { type: "number", value: webhook[name], hint, required: !hint });
  return [
    more(
      "Headers",
      repeated(
        under("headers"),
        headerNames.map((name) => ({ name })),
        header,
        { noun: "header" },
      ),
      headerNames.length > 0,
    ),
    more(
      "OAuth2",
      [
        field("oauth.tokenUrl", "Token URL", {
          value: oauth?.tokenUrl,
          hint: "For client credentials. Leave it empty for no OAuth2.",
        }),
        h(
          ".fields",
          field("oauth.clientId", "Client id", { value: oauth?.clientId }),
          field("oauth.clientSecret", "Client secret", { type: "password", placeholder: oauth && KEPT }),
          field("oauth.sendIn", "Send them in", {
            type: "select",
            value: oauth?.sendIn,
            options: [
              ["header", "A Basic header"],
              ["body", "The body"],
            ],
          }),
          field("oauth.scope", "Scope", { value: oauth?.scope }),
          field("oauth.audience", "Audience", { value: oauth?.audience }),
        ),
      ],
      Boolean(oauth),
    ),
    more(
      "TLS",
      [
        pem("ca", "Private CA", { hint: "PEM text. It is trusted in place of the system's authorities." }),
        pem("certificate", "Client certificate"),
        pem("key", "Client key", { placeholder: tls?.certificate && KEPT, hint: "With no passphrase." }),
      ],
      Boolean(tls),
    ),
    more(
      "Retries, order and alerts",
      h(
        ".fields",
        number("timeoutSec", "Timeout in seconds"),
        number("retryDelaySec", "First wait in seconds"),
        number("maxRetryDelaySec", "Longest wait in seconds"),
        number("maxAttempts", "Give up after errors", "Empty: never."),
        number("maxUnanswered", "Give up after no response", "Empty: never."),
        field("orderBy", "Keep order for each", {
          value: webhook.orderBy,
          hint: "A variable, such as stationId. Empty: one queue.",
        }),
        number("concurrency", "Calls at once, if so"),
        field("alertAfter", "Raise a row after", {
          value: webhook.alertAfter,
          required: true,
          hint: "Failing for 5m, 1h…",
        }),
        field("remindAfter", "Or if a message waits", {
          value: webhook.remindAfter,
          required: true,
          hint: "In a pause too: 24h, 3d…",
        }),
        field("alertRole", "Raise it for the role", { value: webhook.alertRole, required: true }),
      ),
    ),
  ];
}

/** Those fields' values as the API takes them. In a change, a null removes what was there. */
export function connectionOf({ headers, oauth, tls = {} }, { headerNames, oauth: stored }) {
  if (!oauth.tokenUrl && !stored && (oauth.clientId || oauth.clientSecret || oauth.scope || oauth.audience))
    throw Problem.at("oauth.tokenUrl", "Fill this in, or clear the other OAuth2 fields.");
  if (oauth.tokenUrl && !oauth.clientId) throw Problem.at("oauth.clientId", "Fill this in.");
  const removed = Object.fromEntries(headerNames.map((name) => [name, null]));
  return {
    headers: { ...removed, ...byKey("headers", headers, "name", "value", (name) => name.toLowerCase()) },
    oauth: oauth.tokenUrl ? { scope: null, audience: null, ...oauth } : null,
    tls: Object.keys(tls).length
      ? { ca: null, certificate: null, ...(!tls.certificate && { key: null }), ...tls }
      : null,
  };
}

/** The API names a header by its name, and the form by its row. */
export function placeOfHeader({ field }, headers = []) {
  const index = headers.findIndex(({ name }) => [`headers.${name}`, `headers.${name}.[key]`].includes(field));
  return index < 0 ? null : `headers[${index}].${field.endsWith("[key]") ? "name" : "value"}`;
}
