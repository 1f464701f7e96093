// What a script did: in a real run, a test or a trial.

import { path } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { toJson } from "../lib/json.js";
import { badge, code, words } from "../lib/parts.js";
import { section } from "../office/parts.js";

export const TRANSACTIONS = {
  "shop_floor.status": "Status change",
  "shop_floor.scrap": "Scrap",
  "shop_floor.production": "Production",
  "shop_floor.container_move": "Container move",
  "shop_floor.master_unit_build": "Master unit build",
  "shop_floor.container_status": "Container status",
};

export const OUTCOMES = {
  go_ahead: ["Went ahead"],
  changed: ["Changed"],
  stopped: ["Stopped", "warn"],
  failed: ["Failed", "bad"],
  done: ["Done"],
  booked: ["Booked"],
  refused: ["Refused", "warn"],
  not_reached: ["Not reached", "warn"],
  unconfirmed: ["Unconfirmed", "bad"],
  found: ["Found"],
  not_found: ["Not found"],
  cannot_tell: ["Cannot tell", "warn"],
  ok: ["Reached"],
};

export const outcomeBadge = (outcome) => badge(...OUTCOMES[outcome]);

/** "before.shop_floor.scrap" as "Before scrap". */
export function eventName(event) {
  const [, when, transaction] = event.match(/^(\w+)\.(.*)$/);
  return `${words(when)} ${(TRANSACTIONS[transaction] ?? transaction).toLowerCase()}`;
}

export const entryLink = (ref, label, attributes) =>
  h("a", { href: path`/outbox?id=${ref.split(":")[1]}`, ...attributes }, label);

export const consoleOf = (lines) =>
  h(
    "pre.code.console",
    { tabindex: 0 },
    lines.map(({ level, text }) => h(`div.${level}`, level !== "log" && `${level}: `, text)),
  );

export const effectsOf = (effects) =>
  h(
    "ul.plain.stack.tight",
    effects.map(({ summary, body }) => h("li", summary, body && code(body))),
  );

export const runDetails = (run) =>
  h(
    ".columns",
    section("What the script was given", code(run.input)),
    h(
      ".stack",
      section("What it returned", run.output == null ? h("p.muted", "Nothing.") : code(toJson(run.output, "  "))),
      section("Console", run.console.length ? consoleOf(run.console) : h("p.muted", "Nothing was logged.")),
      run.effects.length > 0 && section("Mail and calls", effectsOf(run.effects)),
    ),
  );
