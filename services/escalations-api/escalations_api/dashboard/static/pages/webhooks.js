import { path, webhooks } from "../lib/api.js";
import { fill, h, page, tools } from "../lib/dom.js";
import { holds } from "../lib/me.js";
import { address, empty, tabs } from "../lib/parts.js";
import { pagedTable } from "../lib/tables.js";
import { twoLines } from "../office/parts.js";
import { webhookEditor } from "../webhooks/editor.js";
import { logOf, REFRESH_MS } from "../webhooks/messages.js";
import { oneWebhook, statusBadge } from "../webhooks/one.js";

function webhookList() {
  const columns = [
    [
      "Webhook",
      ({ id, name, url }) => twoLines(h("a.opener", { href: path`/webhooks?id=${id}` }, name), url),
      "subject",
    ],
    ["Events", ({ events }) => h(".clamp.small", events.join(", "))],
    [
      "Status",
      (webhook) => twoLines(statusBadge(webhook), webhook.lastError && h(".clamp", webhook.lastError)),
    ],
    ["Queued", ({ backlog }) => backlog.toLocaleString(), "number"],
  ];
  const nothing = empty(
    "No webhooks yet",
    "A webhook tells another system what happens on the floor, in order and signed. Add one with New webhook.",
  );
  return pagedTable(columns, (paging) => webhooks.get("/api/webhooks", paging), nothing, {
    everyMs: REFRESH_MS,
  });
}

const [id, edited] = [address.get("id"), address.get("edit")];

if (!holds("integrator")) fill(page, h("h2", "Communication log"), logOf(id));
else if (edited) fill(page, webhookEditor(edited));
else if (id) fill(page, oneWebhook(id));
else fill(page, tabs({ Webhooks: webhookList, "Communication log": () => logOf() }, "tab"));

if (id || edited) fill(tools, h("a.button.quiet", { href: "/webhooks" }, "← All webhooks"));
else if (holds("integrator"))
  fill(tools, h("a.button.primary", { href: "/webhooks?edit=new" }, "New webhook"));
