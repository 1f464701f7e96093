import { action } from "./buttons.js";
import { arrange, fill, h } from "./dom.js";
import { t } from "./i18n.js";
import { toJson } from "./json.js";
import { keepLoading } from "./loading.js";
import { moving, whenReleased, whenStill } from "./steady.js";

const PAGE_SIZE = 50;

// A column is `[title, (item) => content, kind?]`. Its kind is a class: "number", "nowrap", "mono" or
// "actions".

const head = (columns) =>
  h(
    "thead",
    h(
      "tr",
      columns.map(([title, , kind]) =>
        h(
          kind === "number" ? "th.number" : "th",
          { scope: "col" },
          kind === "actions" ? h("span.unseen", title) : title,
        ),
      ),
    ),
  );

const line = (columns, item) =>
  h(
    "tr",
    { "data-id": item?.id ?? "" },
    columns.map(([title, cell, kind = ""]) =>
      h(`td.${kind}`, { "data-label": title }, kind === "actions" ? h(".row", cell(item)) : cell(item)),
    ),
  );

/** Items that are already at hand. `nothing` is shown if there are none. */
export function table(columns, items, nothing) {
  return h(
    ".table",
    items.length
      ? h(
          "table",
          head(columns),
          h(
            "tbody",
            items.map((item) => line(columns, item)),
          ),
        )
      : nothing,
  );
}

/** One page of a list that is already at hand, for `pagedTable`. */
export function pageOf(items, { limit, cursor = 0 }) {
  return {
    items: items.slice(cursor, cursor + limit),
    nextCursor: cursor + limit < items.length ? cursor + limit : null,
  };
}

/** Runs `change`. If that replaces the row that has the keyboard's focus, the same item's new row gets it. */
function keepingFocus(body, change) {
  const controls = (row) => [...(row?.querySelectorAll("a, button, input") ?? [])];
  const row = [...body.rows].find((each) => each.contains(document.activeElement));
  const index = controls(row).indexOf(document.activeElement);
  change();
  if (row && !row.isConnected)
    controls([...body.rows].find((each) => each.dataset.id === row.dataset.id))[index]?.focus();
}

/**
 * A list from an API, a page at a time: `load({limit, cursor})` gives `{items, nextCursor}`.
 * The result has `refresh()`, which keeps the pages shown, `reset()` for when a filter has changed, and
 * `items`. A row whose item has not changed is left alone, and a poll waits while the table is being touched.
 */
export function pagedTable(columns, load, nothing, { everyMs } = {}) {
  const body = h("tbody");
  const grid = h("table", head(columns), body);
  const none = h("div", nothing);
  const more = action(t("Show more"), () => show(element.items.length + PAGE_SIZE), "more");
  const box = h(".table", { hidden: true }, grid, none, more);
  const element = h(".stack");
  let drawn = new Map();
  let wanted = PAGE_SIZE;
  let asked = true;

  async function fetchAll(isCurrent) {
    const items = [];
    let cursor;
    do {
      const found = await load({ limit: Math.min(1000, wanted - items.length), cursor });
      items.push(...found.items);
      cursor = found.nextCursor;
    } while (cursor && items.length < wanted);
    await (asked ? whenReleased : whenStill)(box);
    if (!isCurrent()) return;
    const keyed = items.map((item) => [toJson(item), item]);
    drawn = new Map(keyed.map(([key, item]) => [key, drawn.get(key) ?? line(columns, item)]));
    const change = () => keepingFocus(body, () => arrange(body, [...drawn.values()]));
    if (asked) change();
    else moving(body, change);
    asked = false;
    element.items = items;
    [box.hidden, grid.hidden, none.hidden, more.hidden] = [false, !items.length, items.length > 0, !cursor];
  }

  function show(howMany) {
    [wanted, asked] = [howMany, true];
    return loading.refresh();
  }

  const loading = keepLoading(element, fetchAll, everyMs);
  fill(element, loading.trouble, box);
  return Object.assign(element, { items: [], refresh: () => show(wanted), reset: () => show(PAGE_SIZE) });
}
