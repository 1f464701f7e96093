// Shows the result of a source's test: each tag's raw and decoded value, or the cause of a failure.

/** @import { Schema } from "../lib/api.js" */
import { action } from "../lib/buttons.js";
import { h } from "../lib/dom.js";
import { facts, notice } from "../lib/parts.js";
import { table } from "../lib/tables.js";
import { twoLines } from "../office/parts.js";
import { labelOf } from "./tag-rows.js";

/** @typedef {Schema<"line-gateway", "Probe">} Probe */
/** @typedef {Schema<"line-gateway", "PresentedCertificate">} Certificate */

/** @type {[string, (tag: Probe["tags"][number]) => unknown, string?][]} */
const COLUMNS = [
  ["Tag", ({ name, address }) => twoLines(labelOf(name), address)],
  ["Raw", ({ raw }) => raw, "mono"],
  [
    "Value",
    ({ value, meaning, failure }) =>
      failure ? h("span.unreadable", failure.cause) : twoLines(h("strong", value || "(empty)"), meaning),
  ],
];

/**
 * @param {Pick<Probe, "failure"> & Partial<Probe>} probe
 * @param {(certificate: Certificate) => Promise<unknown>} trust
 */
export function drawReadings({ failure, tags = [] }, trust) {
  if (!failure) return [notice("The PLC answers."), tags.length > 0 && table(COLUMNS, tags)];
  const { cause, certificate } = failure;
  return [
    notice(cause, "bad"),
    certificate && [
      facts({ Subject: certificate.subject, "SHA-256": h("code", certificate.fingerprint) }),
      h("p.hint", "Compare it with the fingerprint that the server shows, and trust it only if they agree."),
      h(
        ".row",
        action("Trust this certificate", () => trust(certificate)),
      ),
    ],
  ];
}
