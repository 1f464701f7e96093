// Lists the OPC UA servers' certificates that admins have trusted, if there are any.

/** @import { Schema } from "../lib/api.js" */
import { gateway } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { view } from "../lib/loading.js";
import { card } from "../lib/parts.js";
import { table } from "../lib/tables.js";
import { when } from "../lib/time.js";
import { deleteButton, twoLines } from "../office/parts.js";

/** @param {number} everyMs */
export function trustedCertificates(everyMs) {
  /** @type {[string, (certificate: Schema<"line-gateway", "TrustedCertificate">) => unknown, string?][]} */
  const columns = [
    ["Server", ({ server }) => server],
    ["Certificate", ({ subject, fingerprint }) => twoLines(subject, h("code", fingerprint)), "subject"],
    ["Trusted by", ({ by, createdAt }) => twoLines(by, when(createdAt))],
    [
      "Trust",
      ({ id, server }) =>
        deleteButton(
          `the certificate of ${server}`,
          "Its machines go offline until it is trusted again.",
          () =>
            gateway.delete(`/api/trusted-certificates/${encodeURIComponent(id)}`).then(() => list.refresh()),
        ),
      "actions",
    ],
  ];
  /** @type {ReturnType<typeof view>} */
  const list = view(
    () => gateway.all("/api/trusted-certificates"),
    (found) => found.length > 0 && card("Trusted OPC UA servers", table(columns, found)),
    { everyMs },
  );
  return h(".aside", list);
}
