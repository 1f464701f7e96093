import { editHook, WHEN } from "../hooks/editor.js";
import { TRANSACTIONS } from "../hooks/runs.js";
import { test, TEST_IS_REAL, trial } from "../hooks/trying.js";
import { hooks, path } from "../lib/api.js";
import { action, button } from "../lib/buttons.js";
import { fill, h, page } from "../lib/dom.js";
import { view } from "../lib/loading.js";
import { card, empty } from "../lib/parts.js";
import { deleteButton, refreshInPlace, toggle } from "../office/parts.js";
import { versioned } from "../office/versions.js";

const refresh = () => refreshInPlace(shown);
const open = async (hook, scripts) => (await editHook(hook, scripts)) && refresh();

function drawHook(hook, { scripts, isFirst, isLast }) {
  const [name, route] = [`hook ${hook.number}`, path`/api/hooks/${hook.id}`];
  const script = scripts.find(({ id }) => id === hook.scriptId);
  const mover = (direction, arrow, atTheEnd) =>
    action(arrow, () => versioned(hooks, route, hook).post("move", "Move", { direction }).then(refresh), "quiet.small", {
      "aria-label": `Move ${name} ${direction}`,
      "data-locked": atTheEnd,
      disabled: atTheEnd,
    });
  const terms =
    hook.when === "before" ? [hook.required ? "Required" : "Advisory", `${hook.timeLimitSec} s`] : [];
  return h(
    "li.hook",
    { "aria-label": name },
    toggle(`Run ${name}`, hook.enabled, (enabled) => versioned(hooks, route, hook).patch({ enabled }).then(refresh)),
    h(
      ".about",
      h(
        "div",
        h("strong", `Hook ${hook.number}`),
        " · ",
        h("a", { href: path`/scripts?id=${hook.scriptId}` }, script?.name),
      ),
      h(
        "p.muted.small",
        [...terms, hook.note].filter(Boolean).map((text) => `${text} · `),
        h("a", { href: path`/executions?hookId=${hook.id}` }, "Executions"),
      ),
    ),
    h(".row.order", mover("up", "↑", isFirst), mover("down", "↓", isLast)),
    h(
      ".row",
      action("Test", () => test(name, route), "small", { "aria-label": `Test ${name}` }),
      button("Try on history", () => trial(name, route), "small", {
        "aria-label": `Try on history: ${name}`,
      }),
      button("Edit", () => open(hook, scripts), "small", { "aria-label": `Edit ${name}` }),
      deleteButton(
        name,
        "Its script and its executions stay. To keep the hook too, turn it off instead.",
        () => versioned(hooks, route, hook).delete().then(refresh),
      ),
    ),
  );
}

function drawTransaction([transaction, title], { all, scripts }) {
  const groups = WHEN.map(([when, label]) => [
    label,
    all.filter((hook) => hook.transaction === transaction && hook.when === when),
  ]);
  const lists = groups
    .filter(([, group]) => group.length)
    .map(([label, group]) =>
      h(
        "div",
        h("h3", label),
        h(
          "ol.plain",
          group.map((hook, index) =>
            drawHook(hook, { scripts, isFirst: !index, isLast: index === group.length - 1 }),
          ),
        ),
      ),
    );
  const add = button("Add hook", () => open({ transaction }, scripts), "small", {
    "aria-label": `Add hook: ${title}`,
  });
  return h(
    "section.card.stack.transaction",
    { "aria-label": title },
    h(".row.spread", h(".row", h("h2", title), !lists.length && h("span.muted", "No hooks")), add),
    lists,
  );
}

function draw(found) {
  if (!found.all.length && !found.scripts.some(({ active }) => active)) {
    const write = h("a.button.primary", { href: "/scripts?id=new" }, "Write a script");
    return card(
      null,
      empty(
        "A hook needs a script",
        "Hooks run your own JavaScript around each write or move: to stop it, change it, or tell somebody.",
        write,
      ),
    );
  }
  const about =
    "Hooks run from top to bottom. A before hook can stop or change a write, and an after hook runs in the background.";
  return [
    h("p.muted", about, " ", TEST_IS_REAL),
    Object.entries(TRANSACTIONS).map((each) => drawTransaction(each, found)),
  ];
}

async function load() {
  const [all, scripts] = await Promise.all([hooks.all("/api/hooks"), hooks.all("/api/scripts")]);
  return { all, scripts };
}

const shown = view(load, draw);
fill(page, shown);
