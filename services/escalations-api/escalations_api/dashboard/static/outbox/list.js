import { outbox } from "../lib/api.js";
import { button } from "../lib/buttons.js";
import { h } from "../lib/dom.js";
import { describe, stateBadge, STATES } from "../lib/entries.js";
import { field, filters, values } from "../lib/forms.js";
import { view } from "../lib/loading.js";
import { me } from "../lib/me.js";
import { address, empty, words } from "../lib/parts.js";
import { readable } from "../lib/problems.js";
import { pagedTable } from "../lib/tables.js";
import { now, when } from "../lib/time.js";
import { opener, twoLines } from "../office/parts.js";
import { canRetry, canSettle, decideMany, decisionsOn } from "./decisions.js";
import { historyLink, openEntry } from "./details.js";
import { annotated } from "./reading.js";

const REFRESH_MS = 3000;
const UNFINISHED = ["awaiting_approval", "unconfirmed", "failed", "not_sent", "refused", "queued"];

const NOUNS = {
  write: { kinds: ["status", "scrap", "production"], searches: { workcenter: "Workcenter", unitId: "Unit" } },
  move: {
    kinds: ["container_move", "master_unit_build", "container_status"],
    searches: {
      container: "Container",
      materialRequest: "Material request",
      transportOrder: "Transport order",
    },
  },
};

const STATE_OPTIONS = [
  [null, "Any"],
  ["rejected", "Rejected"],
  ...Object.entries(STATES).map(([state, [label]]) => [state, label]),
];

/** The ticked rows, and the buttons that act on them. */
function selection(items, done) {
  const ticked = new Set();
  const tickOf = ({ id, attempt }) => `${id}/${attempt}`; // a tick does not carry over to a later attempt
  const chosen = (can) => items().filter((entry) => ticked.has(tickOf(entry)) && can(entry));
  const canAct = (entry) => canRetry(entry) || canSettle(entry);

  function tick(entries, on) {
    for (const entry of entries) ticked[on ? "add" : "delete"](tickOf(entry));
    update();
  }

  const bulk = [
    ["retry", canRetry],
    ["settle", canSettle],
  ].map(([verb, can]) => {
    const run = async () => {
      const entries = chosen(can);
      if (!entries.length || !(await decideMany(verb, entries))) return update();
      tick(entries, false);
      done();
    };
    return { verb, can, element: button("", run, "small") };
  });
  const all = h("input", { type: "checkbox", onchange: () => tick(items().filter(canAct), all.checked) });
  const bar = h(
    ".row.bulk",
    h("label.tick", all, "Select all shown"),
    bulk.map(({ element }) => element),
  );

  function update() {
    for (const box of bar.parentElement?.querySelectorAll("input[data-entry]") ?? [])
      box.checked = ticked.has(box.dataset.entry);
    all.checked = chosen(canAct).length > 0 && chosen(canAct).length === items().filter(canAct).length;
    for (const { verb, can, element } of bulk) {
      element.textContent = [words(verb), chosen(can).length, "selected"].filter(Boolean).join(" ");
      element.disabled = !chosen(can).length;
    }
  }

  const box = (entry) =>
    canAct(entry) &&
    h(
      "label.tick",
      h("input", {
        type: "checkbox",
        checked: ticked.has(tickOf(entry)),
        "data-entry": tickOf(entry),
        "aria-label": `Select: ${describe(entry)}`,
        onchange: ({ target }) => tick([entry], target.checked),
      }),
    );

  return { bar, box, update, clear: () => (ticked.clear(), update()) };
}

export function entryList(noun) {
  const { kinds, searches } = NOUNS[noun];
  const refresh = () => Promise.all([list.refresh(), counts.refresh()]);
  const ticks = selection(() => list.items, refresh);

  const state = field("state", "State", {
    type: "select",
    options: STATE_OPTIONS,
    value: address.get("state"),
  });
  const bar = filters(
    [
      state,
      field("kind", "Kind", {
        type: "select",
        options: [[null, "Any"], ...kinds.map((kind) => [kind, words(kind)])],
      }),
      Object.entries(searches).map(([name, label]) => field(name, label)),
    ],
    (wanted) => {
      address.set({ state: wanted.state });
      ticks.clear();
      list.reset();
    },
  );

  const tile = (name, number) => {
    const choose = () => {
      state.control.value = name;
      state.control.dispatchEvent(new Event("input", { bubbles: true }));
    };
    const [label, tone = ""] = STATES[name];
    return h(
      `button.tile.${number ? tone : ""}`,
      { type: "button", onclick: choose },
      h("strong", number.toLocaleString()),
      " ",
      label,
    );
  };
  const counts = view(
    () => outbox.get(`/api/${noun}s/counts`, { since: new Date(now()).toISOString() }),
    (found) =>
      h(
        ".tiles",
        UNFINISHED.filter((name) => noun === "write" || name !== "awaiting_approval").map((name) =>
          tile(name, found[name] ?? 0),
        ),
      ),
    { everyMs: REFRESH_MS },
  );

  async function load(paging) {
    const found = await outbox.get(`/api/${noun}s`, { ...values(bar), ...paging });
    return { ...found, items: await annotated(found.items) };
  }

  const context = (entry) =>
    entry.materialRequest || entry.transportOrder
      ? h(
          ".row",
          historyLink("material-request", entry.materialRequest),
          historyLink("transport-order", entry.transportOrder),
        )
      : [entry.workcenter, entry.submittedBy].filter(Boolean).join(" · ");
  const columns = [
    me.isAdmin && ["Select", ticks.box, "ticks"],
    ["Submitted", (entry) => when(entry.createdAt)],
    [
      words(noun),
      (entry) =>
        twoLines(
          opener(describe(entry), () => openEntry(entry.id, refresh)),
          context(entry),
        ),
      "subject",
    ],
    ["State", (entry) => stateBadge(entry.state)],
    ["Result", (entry) => h(".clamp.small", readable(entry.result))],
    ["Decide", (entry) => decisionsOn(entry, refresh), "actions"],
  ];
  const nothing = empty(
    `No ${noun}s to show`,
    "They come from the Book page, the line and the API. If you expected some, clear the filters.",
  );
  const list = pagedTable(columns.filter(Boolean), load, nothing, { everyMs: REFRESH_MS });
  ticks.update();
  counts.classList.add("aside");
  return [counts, bar, me.isAdmin && ticks.bar, list];
}
