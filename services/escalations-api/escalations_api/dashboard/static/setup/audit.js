// Who changed what. Each service keeps its own records, and this list merges them.

import { gateway, hooks, outbox, rows, webhooks } from "../lib/api.js";
import { report } from "../lib/buttons.js";
import { dialog } from "../lib/dialogs.js";
import { h, redraw } from "../lib/dom.js";
import { field, filters, values } from "../lib/forms.js";
import { me } from "../lib/me.js";
import { code, empty, facts, notice, words } from "../lib/parts.js";
import { pagedTable, pageOf } from "../lib/tables.js";
import { when } from "../lib/time.js";
import { opener, plainly } from "../office/parts.js";

const REFRESH_MS = 10_000;

const AREAS = {
  "People and tokens": rows,
  [`${me.erpName} and workcenters`]: outbox,
  Lines: gateway,
  "Hooks and scripts": hooks,
  Webhooks: webhooks,
};

const titleOf = ({ action }) => words(action.replaceAll(".", " "));

function open(record) {
  const about = facts({
    When: when(record.createdAt),
    By: record.by,
    Action: h("code", record.action),
    Of: record.targetName,
    Id: record.target !== record.targetName && h("code", record.target),
  });
  dialog(titleOf(record), [about, Object.keys(record.changes).length > 0 && code(record.changes)]);
}

export function auditList() {
  const scriptNames = new Map();
  const withScriptName = ({ scriptId, ...changes }) => ({ script: scriptNames.get(scriptId) ?? scriptId, ...changes });
  const gaps = h(".stack.aside");
  const bar = filters(
    [
      field("area", "Area", { type: "select", options: [[null, "All"], ...Object.keys(AREAS)] }),
      field("search", "Search by name"),
    ],
    () => list.reset(),
  );

  async function load({ limit, cursor = 0 }) {
    const { area, search } = values(bar);
    const missing = [];
    const read = (name) =>
      AREAS[name].all("/api/audit", { search }, cursor + limit + 1).catch((error) => {
        report(error, (problem) => missing.push(`${name} is missing from this list: ${problem.message}`));
        return [];
      });
    const records = (await Promise.all((area ? [area] : Object.keys(AREAS)).map(read))).flat();
    for (const id of new Set(records.map(({ changes }) => changes.scriptId))) {
      if (!id || scriptNames.has(id)) continue;
      const named = await hooks.get("/api/audit", { target: id, limit: 1 }).catch((error) => report(error, () => {}));
      if (named) scriptNames.set(id, named.items[0]?.targetName);
    }
    redraw(gaps, missing.sort(), () => missing.map((text) => notice(text, "warn")));
    return pageOf(
      records.toSorted((a, b) => new Date(b.createdAt) - new Date(a.createdAt)),
      { limit, cursor },
    );
  }

  const columns = [
    ["When", ({ createdAt }) => when(createdAt)],
    ["By", ({ by }) => by],
    ["What", (record) => opener(titleOf(record), () => open(record)), "nowrap"],
    ["Of", ({ targetName }) => targetName, "subject"],
    [
      "Changes",
      ({ changes }) => Object.keys(changes).length > 0 && h(".clamp.small.muted", plainly(withScriptName(changes))),
    ],
  ];
  const list = pagedTable(
    columns,
    load,
    empty("No records to show", "Every change of set-up is recorded here, with who made it."),
    { everyMs: REFRESH_MS },
  );
  return [bar, gaps, list];
}
