// One timeline for a unit, across all the services. One that is down is named, and the rest are shown.

import { hooks, outbox, path, rows, webhooks } from "../lib/api.js";
import { report } from "../lib/buttons.js";
import { h } from "../lib/dom.js";
import { toJson } from "../lib/json.js";
import { view } from "../lib/loading.js";
import { may, me } from "../lib/me.js";
import { card, facts, notice } from "../lib/parts.js";
import { when } from "../lib/time.js";
import { inOrder, ofDelivery, ofEntry, ofExecution, ofRow, ofStep } from "./moments.js";
import { bookingOf, lineOf, statusBadge, traceLink, whereabouts } from "./places.js";

const REFRESH_MS = 10_000;

const all = async (keys, load) => (await Promise.all(keys.map(load))).flat();

async function gather(place, mayTrace) {
  const { unitId, container } = place;
  const gaps = [];

  async function unlessDown(what, loading) {
    try {
      return await loading;
    } catch (error) {
      report(error, ({ message }) => gaps.push(`${what} are missing from this timeline. ${message}`));
      return [];
    }
  }

  async function bookings() {
    const [writes, moves] = await Promise.all([
      outbox.all("/api/writes", { unitId }),
      container ? outbox.all("/api/moves", { container }) : [],
    ]);
    return [
      ...writes.map((entry) => ({ entry, ref: `write:${entry.id}` })),
      ...moves.map((entry) => ({ entry, ref: `plex_move:${entry.id}` })),
    ];
  }

  const [story, booked] = await Promise.all([
    mayTrace
      ? rows.get(path`/api/trace/units/${unitId}`)
      : rows.all("/api/escalations", { facets: toJson({ units: [{ unitId }] }) }),
    unlessDown("Plex bookings and their hook runs", bookings()),
  ]);
  // The other two services take only a company-wide grant.
  const [threads, refs] =
    mayTrace && may("quality") ? [story.correlationIds, booked.map(({ ref }) => ref)] : [[], []];
  const [executions, deliveries] = await Promise.all([
    unlessDown(
      "Hook runs",
      all(refs, (ref) => hooks.all("/api/executions", { ref, test: false })),
    ),
    unlessDown(
      "Webhook deliveries",
      all(threads, (correlationId) => webhooks.all("/api/log", { correlationId })),
    ),
  ]);
  return {
    place: story.place ?? place,
    lots: story.lots ?? [],
    steps: story.steps ?? [],
    myRows: mayTrace ? [] : story,
    entries: booked.map(({ entry }) => entry),
    executions,
    deliveries: deliveries.filter((delivery) => (delivery.unitId ?? unitId) === unitId),
    gaps,
    whole: mayTrace && may("quality"),
  };
}

function moment({ at, kind, title, details = [], tone = "", link }) {
  const offered = link && me.pages.includes(link.split("?")[0]);
  return h(
    `li.${tone}`,
    when(at),
    h("span.kind", kind),
    h(
      "div",
      h("strong", offered ? h("a", { href: link }, title) : title),
      details.filter(Boolean).map((detail) => h("p.muted", detail)),
    ),
  );
}

function draw({ place, lots, steps, myRows, entries, executions, deliveries, gaps, whole }) {
  const moments = inOrder([
    ...steps.flatMap(ofStep),
    ...myRows.flatMap(ofRow),
    ...executions.map(ofExecution),
    ...entries.map(ofEntry),
    ...deliveries.map(ofDelivery),
  ]);
  const summary = facts({
    Where: whereabouts(place),
    Line: lineOf(place),
    Order: place.orderRef,
    Carrier: place.carrierId && traceLink(place.carrierId),
    Container: place.container,
    "Scrap booking": bookingOf(place),
    Lots: lots.length > 0 && h(".row", lots.map(traceLink)),
  });
  summary.classList.add("across");
  return [
    card(null, h(".row", h("h2", `Unit ${place.unitId}`), statusBadge(place.status)), summary),
    gaps.map((gap) => notice(gap, "warn")),
    moments.length > 0 && card("Timeline", h("ol.timeline.plain", moments.map(moment))),
    !whole && h("p.hint", "This is what your roles may see. The whole timeline needs the role quality."),
  ];
}

export const unitReport = (place, mayTrace) =>
  view(() => gather(place, mayTrace), draw, { everyMs: REFRESH_MS });
