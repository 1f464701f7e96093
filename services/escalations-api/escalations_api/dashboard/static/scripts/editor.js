import { WHEN } from "../hooks/editor.js";
import { TRANSACTIONS } from "../hooks/runs.js";
import { TEST_IS_REAL, tryButtons } from "../hooks/trying.js";
import { hooks, path } from "../lib/api.js";
import { action, button } from "../lib/buttons.js";
import { dialog } from "../lib/dialogs.js";
import { h } from "../lib/dom.js";
import { field } from "../lib/forms.js";
import { code, facts } from "../lib/parts.js";
import { pagedTable } from "../lib/tables.js";
import { when } from "../lib/time.js";
import { codeField } from "../office/code-field.js";
import { changes, edit, mayReplace } from "../office/editing.js";
import { more, opener } from "../office/parts.js";
import { versioned, without } from "../office/versions.js";
import { ERP_CALLS, ERP_TEST_ONLY_READS, erpTryButtons, isErpScript } from "./erp.js";

const STARTER = `function main({ request, details }) {
  console.log(details.workcenter, request);
  // To stop it:   return { veto: true, reason: "Say why." };
  // To change it: return { patch: { description: "New text" } };
}
`;

const CALLS = {
  context: "event, transaction, request, details, result (after hooks), user, surface, siteId, ref, test",
  console: "console.log(…), .info, .warn, .error, .debug",
  email: 'email.sendWithTemplate("name", data, { to: "ana@example.com" })',
  http: "http.get(url, { headers }), http.post(url, body, { headers }) → { status, ok, body, json() }",
  secrets: 'secrets.get("name")',
  time: 'plantTime() → { date, time, iso, hour, weekday }, plantTime.toDate("2027-03-01T06:00")',
  crypto: 'crypto.hmac("sha256", key, text, "hex"), crypto.hash("sha256", text), crypto.randomUUID()',
  addresses: "URL, URLSearchParams",
};

function openVersions(script, isTyped, use) {
  function read({ version, source }) {
    const restore = async () => {
      if (!(await mayReplace(isTyped()))) return;
      [opened, list].forEach((each) => each.close());
      use(source);
    };
    const content = [
      code(source),
      h(
        ".row",
        button("Put it in the editor", restore, "primary"),
        h("p.muted", "Saving it then makes a new version."),
      ),
    ];
    const opened = dialog(`${script.name} v${version}`, content, { wide: true });
  }
  const columns = [
    [
      "Version",
      (each) => [
        opener(`Version ${each.version}`, () => read(each)),
        each.version === script.version && " (current)",
      ],
    ],
    ["Saved", (each) => when(each.createdAt)],
    ["By", (each) => each.savedBy],
  ];
  const list = dialog(
    `Versions of ${script.name}`,
    pagedTable(columns, (paging) => hooks.get(path`/api/scripts/${script.id}/versions`, paging)),
  );
}

/** `hook`, one that uses the script, says what to try it as. */
export function editScript(
  script = { source: STARTER, timeLimitSec: 30, active: true },
  hook = { transaction: "shop_floor.scrap" },
) {
  const source = codeField("source", "Source", { value: script.source, rows: 12, required: true });
  const route = path`/api/scripts/${script.id}`;
  let restored;
  const forErp = isErpScript(script);
  const calls = { ...CALLS, ...(forErp && ERP_CALLS) };

  function pointAt({ errors = [] }) {
    const line = errors.find(({ field }) => field === "source")?.message.match(/line (\d+)/i)?.[1];
    if (line) source.showLine(Number(line));
  }

  async function save({ tried, ...body }) {
    // A restored source is sent even if it is the one that was opened, since a colleague may have saved another.
    const changed = { ...changes(script, body), ...(restored !== undefined && { source: body.source }) };
    try {
      if (!script.id) return await hooks.post("/api/scripts", body);
      return await versioned(hooks, route, script, { editable: without("functions", "usedBy") }).patch(changed);
    } catch (error) {
      pointAt(error);
      throw error;
    }
  }

  const fields = [
    h(
      ".fields",
      field("name", "Name", { value: script.name, required: true }),
      !forErp && field("timeLimitSec", "Seconds allowed as an after hook", {
        type: "number",
        value: script.timeLimitSec,
        required: true,
      }),
      field("active", forErp ? "Offered to the ERP connection" : "Offered to hooks", {
        type: "select",
        value: script.active,
        options: [
          [true, "Active"],
          [false, "Inactive"],
        ],
      }),
    ),
    source,
    more(
      "What a script can use",
      facts(Object.fromEntries(Object.entries(calls).map(([name, call]) => [name, h("code", call)]))),
    ),
    h(
      ".fields",
      field("tried.transaction", "Try it on", {
        type: "select",
        options: Object.entries(TRANSACTIONS),
        value: hook.transaction,
      }),
      !forErp && field("tried.when", "Try it as running", { type: "select", options: WHEN, value: hook.when }),
    ),
    h("p.hint", forErp ? ERP_TEST_ONLY_READS : TEST_IS_REAL),
  ];
  const replace = (text) => {
    source.control.select();
    source.write(text);
    restored = source.read();
  };
  const isTyped = () => ![script.source, restored ?? script.source].includes(source.read());
  const buttons = [
    forErp ? erpTryButtons(pointAt) : tryButtons(
      "this script",
      ({ tried, source, timeLimitSec }) => ({
        ...tried,
        source,
        timeLimitSec: hook.timeLimitSec,
        scriptTimeLimitSec: timeLimitSec,
      }),
      pointAt,
    ),
    script.id && action("Versions", async () => openVersions(await hooks.get(route), isTyped, replace)),
  ];
  return edit(script.id ? `${script.name} v${script.version}` : "New script", fields, "Save", save, {
    wide: true,
    buttons,
  });
}
