import { path, webhooks } from "../lib/api.js";
import { button } from "../lib/buttons.js";
import { h } from "../lib/dom.js";
import { field, form, values } from "../lib/forms.js";
import { view } from "../lib/loading.js";
import { card } from "../lib/parts.js";
import { codeField } from "../office/code-field.js";
import { changes, guard, placing } from "../office/editing.js";
import { connectionFields, connectionOf, placeOfHeader } from "./connection.js";
import { eventField } from "./event-field.js";
import { confirmIfFlawed } from "./flaws.js";
import { showSecret, versionedWebhook } from "./one.js";
import { pickVariable } from "./picker.js";
import { livePreview } from "./preview.js";
import { ruleBuilder } from "./rules.js";

const NEW = {
  events: [],
  rules: [],
  headerNames: [],
  timeoutSec: 15,
  retryDelaySec: 2,
  maxRetryDelaySec: 60,
  maxAttempts: 5,
  concurrency: 8,
  alertAfter: "5m",
  remindAfter: "24h",
  alertRole: "integrator",
};
const FORMATS = [
  [null, "The whole event, as JSON"],
  ["json", "My own JSON"],
  ["xml", "My own XML"],
  ["csv", "My own CSV"],
];
const STARTERS = {
  json: '{\n  "type": {{event.type}},\n  "at": {{event.timestamp}}\n}',
  xml: "<event>\n  <type>{{event.type}}</type>\n  <at>{{event.timestamp}}</at>\n</event>",
  csv: "{{event.type}},{{event.timestamp}}",
};

function payloadFields(payload, pick) {
  const template = codeField("payload.template", "Template", {
    value: payload?.template,
    hint: "Each {{variable}} is quoted and escaped to suit its place.",
  });
  const insert = async () => {
    const variable = await pick();
    if (variable) template.write(`{{${variable}}}`);
  };
  const custom = h(
    ".stack",
    { hidden: !payload },
    template,
    h(".row", button("Insert a variable", insert, "small")),
  );
  function onchange() {
    custom.hidden = !format.read();
    if (custom.hidden || !["", ...Object.values(STARTERS)].includes(template.control.value)) return;
    template.control.select();
    template.write(STARTERS[format.read()]);
    format.control.focus();
  }
  const format = field("payload.formatter", "Format", {
    type: "select",
    options: FORMATS,
    value: payload?.formatter,
    onchange,
  });
  // A browser's text field turns CRLF into LF, and a receiver of CSV may insist on CRLF.
  function text() {
    const typed = template.read() ?? "";
    const keepsCrlf = typed !== payload?.template && payload?.template.includes("\r\n");
    return keepsCrlf ? typed.replaceAll("\n", "\r\n") : typed;
  }
  return {
    fields: [format, custom],
    read: () => (format.read() ? { formatter: format.read(), template: text() } : null),
  };
}

function draw({ webhook, types, kinds }) {
  const events = eventField(types, webhook.events);
  const pick = () =>
    pickVariable({
      types: types.filter(({ type }) => events.read().includes(type)),
      kinds,
      seen: preview.seen,
    });
  const rules = ruleBuilder(webhook.rules, pick);
  const payload = payloadFields(webhook.payload, pick);

  const preview = livePreview(() => ({
    events: events.read(),
    rules: rules.written(),
    payload: payload.read(),
  }));

  const bodyOf = (given) => ({
    ...{ maxAttempts: null, maxUnanswered: null, orderBy: null },
    ...given,
    ...connectionOf(given, webhook),
    rules: rules.read(given.rules),
    payload: payload.read(),
  });

  async function save(given) {
    const body = bodyOf(given);
    const tried = { ...(preview.event() ?? { type: events.read()[0] }), payload: body.payload };
    if (body.payload && !(await confirmIfFlawed(tried))) return;
    const call = webhook.id
      ? versionedWebhook(webhook).patch(changes(opened, body))
      : webhooks.post("/api/webhooks", body);
    const saved = await call.catch(placing((error) => placeOfHeader(error, given.headers)));
    typing.unsaved = false;
    if (saved.secret) await showSecret(saved);
    location.assign(path`/webhooks?id=${saved.id}`);
  }

  const content = [
    card(
      webhook.id ? `Edit ${webhook.name}` : "New webhook",
      field("name", "Name", { value: webhook.name, required: true }),
      field("url", "URL", {
        value: webhook.url,
        required: true,
        inputmode: "url",
        hint: "Each event is sent there as an HTTP POST.",
      }),
      events,
    ),
    card(
      "Rules",
      h(
        "p.muted",
        'An event is sent only if all of them hold. For “one of”, put commas between the values. Empty text is "". 4711.10 equals 4711.1 only if the event has it as a number, or you read it as one.',
      ),
      rules.fields,
    ),
    card("Payload", payload.fields),
    card("Delivery", h("div", connectionFields(webhook))),
  ];
  const cancel = h(
    "a.button.quiet",
    { href: webhook.id ? path`/webhooks?id=${webhook.id}` : "/webhooks" },
    "Cancel",
  );
  const editor = form(content, "Save", save, { buttons: [cancel] });
  const opened = webhook.id && bodyOf(values(editor));
  const typing = guard(editor);
  for (const type of ["input", "change"]) editor.addEventListener(type, preview.changed);
  return h(".editor", editor, preview);
}

export function webhookEditor(id) {
  async function load() {
    const [webhook, types, kinds] = await Promise.all([
      id === "new" ? NEW : webhooks.get(path`/api/webhooks/${id}`),
      webhooks.get("/api/event-types"),
      webhooks.get("/api/entity-kinds"),
    ]);
    return { webhook, types: types.items, kinds: kinds.items };
  }
  return view(load, draw);
}
