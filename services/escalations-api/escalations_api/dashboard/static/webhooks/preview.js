// Shows, as a draft is typed, whether its rules match an event and what the receiver would get.

import { webhooks } from "../lib/api.js";
import { report } from "../lib/buttons.js";
import { fill, h } from "../lib/dom.js";
import { field } from "../lib/forms.js";
import { fromJson, toJson } from "../lib/json.js";
import { badge, code, notice } from "../lib/parts.js";
import { stamp } from "../lib/time.js";
import { section } from "../office/parts.js";
import { flawText } from "./flaws.js";
import { ruleText } from "./rules.js";

const TYPING_MS = 300;
const RECENT = 3;

function draw({ matches, rules, contentType, body, flaw, missing }, isCustom) {
  const verdict = (rule) =>
    h(
      "li",
      badge(rule.holds ? "Holds" : "Fails", rule.holds ? "done" : "warn"),
      h(
        "div",
        h("code", ruleText(rule)),
        h(
          "p.muted.small",
          rule.actual == null ? "This event has no value for it." : `It is ${toJson(rule.actual)}.`,
        ),
      ),
    );
  return [
    notice(matches ? "This event would be sent." : "This event would not be sent: a rule fails."),
    rules.length > 0 && h("ul.plain.verdicts", rules.map(verdict)),
    section("Body", h("p.muted.small", contentType), code(isCustom ? body : fromJson(body))),
    flaw && notice(flawText(flaw), "bad"),
    missing.length > 0 && notice(`This event has no value for ${missing.join(", ")}.`, "warn"),
  ];
}

/** `read()` gives the draft's `{events, rules, payload}`. The result has `changed()`, `event()`, and `seen`, that event's variables. */
export function livePreview(read) {
  const chooser = h("div");
  const result = h(".stack", { "aria-live": "polite" });
  const element = h(
    "section.card.stack.preview",
    { "aria-label": "Preview" },
    h("h2", "Preview"),
    chooser,
    result,
  );
  let source, offeredFor, timer;
  let turn = 0;

  async function sourcesOf(types) {
    const pages = await Promise.all(
      types.map((type) => webhooks.get("/api/events", { type, limit: RECENT })),
    );
    const recent = pages.flatMap(({ items }) => items).filter((event) => event.source !== "test");
    return [
      ...recent
        .toSorted((a, b) => new Date(b.timestamp) - new Date(a.timestamp))
        .map(({ id, type, timestamp }) => [{ eventId: id }, `${type} at ${stamp(timestamp)}`]),
      ...types.map((type) => [{ type }, `A sample of ${type}`]),
    ];
  }

  async function show() {
    const mine = ++turn;
    try {
      const { events, rules, payload } = read();
      chooser.hidden = !events.length;
      if (!events.length)
        return fill(result, h("p.muted", "Choose an event to see what the receiver would get."));
      if (offeredFor !== toJson(events)) {
        const options = await sourcesOf(events);
        if (mine !== turn) return;
        offeredFor = toJson(events);
        fill(chooser, (source = field("source", "Try it on", { type: "select", options, onchange: show })));
      }
      const preview = await webhooks.post("/api/webhooks/preview", { ...source.read(), rules, payload });
      if (mine !== turn) return;
      element.seen = preview.variables;
      fill(result, draw(preview, Boolean(payload)));
    } catch (error) {
      report(error, (problem) => mine === turn && fill(result, notice(problem.message, "warn")));
    }
  }

  const changed = () => {
    clearTimeout(timer);
    timer = setTimeout(show, TYPING_MS);
  };
  queueMicrotask(show);
  return Object.assign(element, { changed, seen: {}, event: () => source?.read() });
}
