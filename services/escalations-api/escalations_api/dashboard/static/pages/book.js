import { swapOffered } from "../book/carry-over.js";
import { delayOf } from "../book/delay.js";
import { FORMS, TAB_LABELS } from "../book/forms.js";
import { outbox } from "../lib/api.js";
import { fill, h, page, redraw, tools } from "../lib/dom.js";
import { describe, stateBadge, statusNameOf } from "../lib/entries.js";
import { field, form } from "../lib/forms.js";
import { t } from "../lib/i18n.js";
import { toJson } from "../lib/json.js";
import { keepLoading, view } from "../lib/loading.js";
import { me } from "../lib/me.js";
import { card, empty, tabs } from "../lib/parts.js";
import { readable } from "../lib/problems.js";
import { when } from "../lib/time.js";

const REMEMBERED = "floorline.workcenter";
const SHOWN = 8;
const REFRESH_MS = 1500;

const list = h("ol.recent.plain", { "aria-live": "polite" });
const outcomes = new Map(); // beside each form's button, for a screen too narrow to show the list as well
// By idempotency key, the forms whose answer was lost. Once the list shows that booking, the same values are
// a new one.
const awaited = new Map();
let workcenters = [];
let entries = [];
let workcenter;
let sender = null;
const built = new Map(); // the function that makes each form's fields, by the form

function line(entry) {
  const delay = entry.state === "queued" && delayOf(entry, sender);
  return h(
    "li",
    h(
      ".row.spread",
      h("strong", describe({ ...entry, statusName: statusNameOf(entry, workcenters) })),
      stateBadge(entry.state),
    ),
    h(
      "p.muted.small",
      when(entry.createdAt),
      entry.workcenter && ` · ${entry.workcenter}`,
      entry.state !== "queued" && ` · ${readable(entry.result)}`,
    ),
    delay && h("p.notice.warn.small", delay),
  );
}

function showEntries(found) {
  for (const entry of found) awaited.get(entry.key)?.(entry);
  entries = found.toSorted((a, b) => new Date(b.createdAt) - new Date(a.createdAt)).slice(0, SHOWN);
  redraw(list, [entries, workcenters.length, sender], () =>
    entries.length ? entries.map(line) : h("li.muted", t("What you book appears here, with how it ended.")),
  );
  for (const [element, id] of outcomes) {
    const entry = entries.find((each) => each.id === id);
    redraw(element, [entry ?? null, sender], () => entry && h("ol.recent.plain", line(entry)));
  }
}

async function loadEntries(isCurrent) {
  const mine = { submittedBy: me.name, limit: SHOWN };
  const pages = await Promise.all([outbox.get("/api/writes", mine), outbox.get("/api/moves", mine)]);
  const found = pages.flatMap(({ items }) => items);
  const status = found.some(({ state }) => state === "queued") ? await outbox.get("/api/sender") : null;
  if (!isCurrent()) return;
  sender = status;
  showEntries(found);
}

function bookingForm(make) {
  const { label, fields, call } = make(workcenter);
  const outcome = h(".latest");
  // If an answer is lost, sending the same thing again must not book it again.
  let sent = null;
  let edited = false;

  function accept(entry) {
    awaited.delete(sent.key);
    sent = null;
    if (!edited) element.reset();
    outcomes.set(outcome, entry.id);
  }

  async function submit(values) {
    const [route, body] = call({ workcenter: workcenter.id, ...values });
    awaited.delete(sent?.key);
    if (sent?.body !== toJson(body)) sent = { body: toJson(body), key: crypto.randomUUID() };
    edited = false;
    try {
      const entry = await outbox.post(route, body, { headers: { "Idempotency-Key": sent.key } });
      accept(entry);
      showEntries([entry, ...entries.filter(({ id }) => id !== entry.id)]);
      recent.refresh();
    } finally {
      if (sent) awaited.set(sent.key, accept);
    }
  }

  function onscanned({ target }) {
    const inputs = [...target.form.querySelectorAll("input:not([type])")];
    const next = inputs[inputs.indexOf(target) + 1];
    if (next?.ariaRequired) next.focus();
    else target.blur();
  }

  const element = form(fields, label, submit);
  built.set(element, make);
  return h(".stack", { onscanned, oninput: () => (edited = true) }, element, outcome);
}

function draw(found) {
  workcenters = found;
  showEntries(entries); // now with their statuses' names
  if (!found.length) {
    const setUp = me.isAdmin && h("a.button.primary", { href: "/setup?tab=workcenters" }, t("Add a workcenter"));
    return empty(
      t("There is no workcenter to book on"),
      me.isAdmin
        ? t("A workcenter ties a place on your floor to {erp}.", { erp: me.erpName })
        : t("Ask an admin to add one for your site."),
      setUp,
    );
  }
  const choose = () => {
    workcenter = found.find(({ id }) => id === picker.read());
    localStorage.setItem(REMEMBERED, workcenter.id);
    for (const [element, make] of built) swapOffered(element, make(workcenter).fields);
  };
  const picker = field("workcenter", t("Workcenter"), {
    type: "select",
    options: found.map(({ id }) => id),
    value: localStorage.getItem(REMEMBERED),
    onchange: choose,
  });
  fill(tools, picker);
  choose();
  const views = Object.entries(FORMS).map(([name, make]) => [name, () => bookingForm(make)]);
  const forms = h(".card.forms", tabs(Object.fromEntries(views), "tab", TAB_LABELS));
  return h(".book", forms, card(t("Your bookings"), recent.trouble, list));
}

const recent = keepLoading(list, loadEntries, REFRESH_MS);
fill(
  page,
  view(() => outbox.all("/api/workcenters"), draw),
);
