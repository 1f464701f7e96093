// The dialog in which an admin describes a machine's PLC, and tests it before anything is saved.

/** @import { ProtocolId } from "./protocols.js" */
/** @import { Certificate } from "./readings.js" */
/** @import { Source, TagRow } from "./tag-rows.js" */
import { gateway } from "../lib/api.js";
import { action, report } from "../lib/buttons.js";
import { h, redraw } from "../lib/dom.js";
import { field, showErrors, values } from "../lib/forms.js";
import { notice } from "../lib/parts.js";
import { edit, placing, repeated, under } from "../office/editing.js";
import { more, section } from "../office/parts.js";
import { pickTag } from "./browsing.js";
import { PROTOCOL_IDS, PROTOCOLS, protocolOf } from "./protocols.js";
import { drawReadings } from "./readings.js";
import { tagFields } from "./tag-fields.js";
import { MEASUREMENT, rowFieldOf, rowsOf, tagsOf } from "./tag-rows.js";

/** @typedef {{ siteId?: string, lineId?: string }} LineName Empty for a line that is not saved yet. */
/** @typedef {{ source: Source, password?: string }} Draft */

const REPEAT_MS = 1500;
const MAX_REPEATS = 40; // each one connects anew, and some PLCs allow few connections
const FIRST_TAGS = ["good", "running", "fault"].map((purpose) => ({ purpose }));
const SECURITY = [
  [null, "Signed and encrypted"],
  ["none", "None"],
];

/**
 * @param {LineName} line
 * @param {Partial<Draft>} draft
 */
function connectionFields(line, { source, password }) {
  /** @type {(name: keyof Source, label: string, options?: object) => ReturnType<typeof field>} */
  const one = (name, label, options) => field(`source.${name}`, label, { value: source?.[name], ...options });
  const options = PROTOCOL_IDS.map((id) => [id, PROTOCOLS[id].name]);
  const protocol = field("protocol", "Protocol", { type: "select", options });
  const url = one("url", "Address", { required: true, hint: " " });
  const broker = one("broker", "MQTT broker", { required: true, placeholder: "mqtt://10.0.4.5:1883" });
  const security = one("security", "Security", { type: "select", options: SECURITY });
  const signIn = h(
    ".fields",
    one("user", "User", { placeholder: "Anonymous" }),
    field("password", "Password", {
      type: "password",
      value: password,
      hint: "Left empty, a stored one is used, but only for the same address, security and user.",
    }),
  );
  const download = h(
    "p.hint",
    "The server may have to trust the connector too. ",
    h(
      "a",
      { href: gateway.url("/api/sources/connector-certificate", line), download: true },
      "Download its certificate",
    ),
  );
  const timing = h(
    ".fields",
    one("pollSec", "Seconds between readings", { type: "number", placeholder: "0.5" }),
    one("timeoutSec", "Seconds to wait for an answer", { type: "number", placeholder: "3" }),
  );
  protocol.addEventListener("input", () => {
    url.control.value = url.control.value.replace(/^.*:\/\//, "");
  });

  /** Shows the fields of the protocol that is chosen, and returns it. */
  function update() {
    protocol.control.value = protocolOf(url.control.value) ?? protocol.control.value;
    /** @type {ProtocolId} */
    const chosen = protocol.read();
    url.control.placeholder = PROTOCOLS[chosen].urlExample;
    url.querySelector(".hint").textContent = PROTOCOLS[chosen].urlHint;
    broker.hidden = chosen !== "sparkplug";
    security.hidden = chosen !== "opcua";
    download.hidden = chosen !== "opcua" || security.read() === "none";
    signIn.hidden = chosen !== "opcua" && chosen !== "sparkplug";
    return chosen;
  }
  const first = h(".fields", protocol, url, broker, security);
  return { elements: [first, signIn, download, more("Timing", timing)], update };
}

/**
 * Gives the draft, or undefined if the dialog was closed.
 * @param {LineName} line
 * @param {Partial<Draft>} draft
 * @returns {Promise<Draft | undefined>}
 */
export function editSource(line, draft) {
  const connection = connectionFields(line, draft);
  const [addressHint, results] = [h("p.hint"), h(".stack.readings")];
  /** @type {ReturnType<typeof tagFields>[]} */
  const tags = [];
  /** @type {(at: (name: string) => unknown, tag: TagRow) => HTMLElement} */
  const drawTag = (at, tag) => {
    const fields = tagFields(at, tag, browse);
    tags.push(fields);
    return fields.element;
  };
  const tagList = repeated(under("tags"), draft.source ? rowsOf(draft.source.tags) : FIRST_TAGS, drawTag, {
    noun: "tag",
    fresh: { purpose: MEASUREMENT },
    kind: "boxed",
  });
  const element = h(
    ".stack.source-form",
    { oninput: update },
    connection.elements,
    section("Tags", addressHint, tagList),
    results,
  );
  let version = 0; // of what is typed. A test ends when it changes

  function update() {
    const protocol = connection.update();
    addressHint.textContent = `${PROTOCOLS[protocol].addressHint} A tag that is left empty is not read.`;
    for (const tag of tags) tag.update(protocol);
    version += 1;
    redraw(results, null, () => null);
  }

  /**
   * Calls line-gateway with what is typed, so that its errors land beside the fields.
   * @template Result
   * @param {(typed: Draft) => Promise<Result>} call
   * @param {{ withTags?: boolean }} options
   */
  function withTyped(call, { withTags = true } = {}) {
    /** @type {Draft & { protocol: ProtocolId, tags?: TagRow[] }} */
    const { source, password, protocol, tags: rows = [] } = values(element);
    const url = source.url.includes("://") ? source.url : PROTOCOLS[protocol].scheme + source.url;
    return call({ source: { ...source, url, tags: tagsOf(withTags ? rows : []) }, password }).catch(
      placing((/** @type {{ field: string }} */ error) => rowFieldOf(rows, error.field)),
    );
  }

  /** @param {unknown} error */
  function showProblem(error) {
    report(error, (/** @type {Error} */ problem) => {
      const unplaced = showErrors(element, problem);
      redraw(results, unplaced, () => unplaced && notice(unplaced, "bad"));
      if (unplaced) results.scrollIntoView({ block: "nearest" });
    });
  }

  /** @param {Parameters<typeof drawReadings>[0]} probe */
  const showProbe = (probe) => redraw(results, probe, () => drawReadings(probe, trust));

  /** @param {Certificate} certificate */
  async function trust({ subject, fingerprint }) {
    await withTyped(({ source: { url } }) =>
      gateway.post("/api/trusted-certificates", { url, subject, fingerprint }),
    );
    await test();
  }

  async function test(started = ++version, repeats = 0) {
    if (started !== version || !element.isConnected) return;
    if (!repeats) {
      showErrors(element, null);
      redraw(results, "waiting", () => notice("Asking the PLC…"));
    }
    try {
      const probe = await withTyped((typed) => gateway.post("/api/sources/test", { ...line, ...typed }));
      if (started !== version) return;
      showProbe(probe);
      if (!repeats) results.scrollIntoView({ block: "nearest" });
      if (probe.failure) return;
      if (repeats < MAX_REPEATS) setTimeout(test, REPEAT_MS, started, repeats + 1);
      else results.append(h("p.hint", "These values are not live any more. Test again for new ones."));
    } catch (error) {
      if (started === version) showProblem(error);
    }
  }

  async function browse() {
    /** @param {string} [folder] */
    const list = (folder) =>
      withTyped((typed) => gateway.post("/api/sources/browse", { ...line, ...typed, folder }), {
        withTags: false,
      });
    try {
      const top = await list();
      if (!top.failure) return await pickTag(top, list);
      version += 1;
      showProbe({ failure: top.failure });
      results.scrollIntoView({ block: "nearest" });
    } catch (error) {
      showProblem(error);
    }
  }

  const done = () =>
    withTyped(async (typed) => {
      await gateway.post("/api/sources/check", { source: typed.source });
      return typed;
    });
  update();
  const buttons = [action("Test", () => test())];
  return edit("PLC", element, "Done", done, { wide: true, buttons });
}
