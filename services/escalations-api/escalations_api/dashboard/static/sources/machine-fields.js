// The line editor's fields for a machine that only reports, for its containers, and for its PLC.

/** @import { Schema } from "../lib/api.js" */
/** @import { Draft, LineName } from "./source-form.js" */
/** @import { Source } from "./tag-rows.js" */
import { gateway } from "../lib/api.js";
import { button } from "../lib/buttons.js";
import { fill, h } from "../lib/dom.js";
import { field } from "../lib/forms.js";
import { toJson } from "../lib/json.js";
import { count } from "../lib/parts.js";
import { machinePath } from "../line/operating.js";
import { editSource } from "./source-form.js";
import { rowsOf } from "./tag-rows.js";

/** @typedef {Partial<Schema<"line-gateway", "Line">["file"]["machines"][number]>} Machine */
/** @typedef {(name: string) => unknown} At Gives a field's name in the form. */
/** @typedef {Source & { password?: string }} TypedSource */

/**
 * Hides the fields that only a machine with jobs has, which leaves them out of the line file.
 * @param {At} at
 * @param {Machine} machine
 * @param {HTMLElement[]} jobFields
 */
export function kindField(at, machine, jobFields) {
  const options = [
    ["jobs", "Takes jobs"],
    ["reports", "Only reports"],
  ];
  const kind = field(at("kind"), "This machine", {
    type: "select",
    options,
    value: machine.role === null ? "reports" : "jobs",
  });
  const update = () => {
    for (const each of jobFields) each.hidden = kind.read() === "reports";
  };
  kind.addEventListener("input", update);
  update();
  return kind;
}

/**
 * @param {At} at
 * @param {Machine} machine
 */
export const countingFields = (at, machine) =>
  h(
    ".fields",
    field(at("containerSize"), "Parts in a container", {
      type: "number",
      value: machine.containerSize,
      hint: "For a machine that counts parts.",
    }),
    field(at("idealCycleSec"), "Fastest seconds for a part", {
      type: "number",
      value: machine.idealCycleSec,
      hint: "A count that rises faster is not booked.",
    }),
    field(at("scrapContainer"), "Container for its rejects", {
      value: machine.scrapContainer,
      hint: "In the ERP. Counted rejects are scrapped on it.",
    }),
    field(at("then"), "What it makes goes on to", {
      type: "list",
      value: machine.then,
      hint: "Machines or people's roles, in order.",
    }),
  );

/**
 * A summary of the machine's source, with buttons that edit it. Its hidden control holds it as JSON.
 * @param {At} at
 * @param {Machine} machine
 * @param {LineName} line
 */
export function sourceField(at, machine, line) {
  const holder = field(at("source"), "PLC", { type: "json", value: machine.source, hidden: true });
  const summary = h(".row");
  holder.control.after(summary);

  /** @param {Draft} [draft] */
  function change(draft) {
    holder.control.value = draft ? toJson({ ...draft.source, password: draft.password }) : "";
    holder.control.dispatchEvent(new Event("input", { bubbles: true }));
    draw();
    summary.querySelector("button")?.focus();
  }

  function draw() {
    /** @type {TypedSource | undefined} */
    const typed = holder.read();
    async function open() {
      const draft = await editSource(line, { source: typed, password: typed?.password });
      if (draft) change(draft);
    }
    if (!typed) return fill(summary, button("Connect a PLC", open, "small"));
    return fill(
      summary,
      h("span", h("code", typed.url), `, ${count(rowsOf(typed.tags).length, "tag")}`),
      button("Edit or test the PLC", open, "small"),
      button("Remove the PLC", () => change(), "quiet"),
    );
  }
  draw();
  return holder;
}

/**
 * A machine of the form, without what does not belong in the line file.
 * @param {{ kind?: string, source?: TypedSource }} machine
 */
export const withoutFormFields = (machine) => ({
  ...machine,
  kind: undefined,
  source: machine.source && { ...machine.source, password: undefined },
});

/**
 * Stores the passwords that were typed, once the line is saved. Each gives the line a new version.
 * @param {Required<LineName> & { etag: string }} line
 * @param {{ machineId: string, source?: TypedSource }[]} machines
 */
export async function savePasswords({ siteId, lineId, etag }, machines) {
  const route = /** @type {const} */ (
    `/api/lines/${encodeURIComponent(siteId)}/${encodeURIComponent(lineId)}`
  );
  let version = etag;
  for (const { machineId, source } of machines) {
    if (!source?.password || !source.user) continue;
    await gateway.put(
      `${machinePath({ siteId, lineId, machineId })}/source/password`,
      { password: source.password, server: source.broker ?? source.url },
      { headers: { "If-Match": version } },
    );
    version = (await gateway.get(route)).etag;
  }
}
