// The error codes of stops, in plain words.

/** @type {Record<string, string>} */
const CAUSES = {
  faulted: "fault",
  "counted-reject": "rejected by the machine",
  "emergency-stop": "emergency stop",
  "incomplete-handshake": "never came",
  "carrier-mismatch": "wrong carrier",
  "unreadable-id": "unreadable id",
  "dispatch-refused": "job refused",
  withdrawn: "job withdrawn",
  "no-reply": "no reply",
  "software-unsupported": "software not allowed",
  "handoff-timeout": "took too long",
  "route-cancelled": "route cancelled",
  "sender-rejected": "rejected",
  "unreadable-result": "result could not be read",
};

/**
 * A code that is already a plain word, or that a user's own workflow chose, is given as it is.
 * @param {string} code
 */
export const causeOf = (code) => (Object.hasOwn(CAUSES, code) ? CAUSES[code] : code);

/**
 * The description of a stop or of leaving a route, with its code in plain words. A list of choices that has
 * `accept` is left out, since that button has another label.
 * @param {string} description
 */
export const inPlainWords = (description) =>
  description
    .replace(/(?<=: )[a-z-]+(?=\. Choose )|(?<= off the line \()[a-z-]+(?=\))/, causeOf)
    .replace(/ Choose accept, [a-z, ]+\.$/, "");
