// One timeline for a unit, across all the services. One that is down is named, and the rest are shown.

import { ReportHolds } from "../holds/placing.js";
import { labelButton } from "../labels/printing.js";
import { hooks, outbox, path, rows, webhooks } from "../lib/api.js";
import { report } from "../lib/buttons.js";
import { fill, h } from "../lib/dom.js";
import { t } from "../lib/i18n.js";
import { toJson } from "../lib/json.js";
import { view } from "../lib/loading.js";
import { holds, may, me } from "../lib/me.js";
import { badge, card, facts, notice } from "../lib/parts.js";
import { when } from "../lib/time.js";
import { clearRejectButton, stepButtons } from "./corrections.js";
import { genealogyOf } from "./genealogy.js";
import { inOrder, ofClearing, ofDelivery, ofEntry, ofExecution, ofRow } from "./moments.js";
import { momentsOfSteps } from "./order.js";
import { packagePath } from "./packages.js";
import { bookingOf, lineOf, statusBadge, traceLink, whereabouts } from "./places.js";
import { madeAtLine, notWholeWarning } from "./wholeness.js";

const REFRESH_MS = 10_000;

const all = async (keys, load) => (await Promise.all(keys.map(load))).flat();

async function gather(place, mayTrace) {
  const { unitId, container } = place;
  const gaps = [];

  async function unlessDown(what, loading) {
    try {
      return await loading;
    } catch (error) {
      report(error, ({ message }) => gaps.push(t("{what} are missing from this timeline. {message}", { what, message })));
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
      ? rows.get(path`/api/trace/units/${unitId}`, { partial: true })
      : rows.all("/api/escalations", { facets: toJson({ units: [{ unitId }] }) }),
    unlessDown(t("{erp} bookings and their hook runs", { erp: me.erpName }), bookings()),
  ]);
  // The other two services take only a company-wide grant.
  const [threads, refs] =
    mayTrace && may("quality") ? [story.correlationIds, booked.map(({ ref }) => ref)] : [[], []];
  const [executions, deliveries] = await Promise.all([
    unlessDown(
      t("Hook runs"),
      all(refs, (ref) => hooks.all("/api/executions", { ref, test: false })),
    ),
    unlessDown(
      t("Webhook deliveries"),
      all(threads, (correlationId) => webhooks.all("/api/log", { correlationId })),
    ),
  ]);
  return {
    place: story.place ?? place,
    madeAt: story.madeAt,
    wholeness: { whole: story.whole ?? true, doubts: story.doubts ?? [] },
    names: story.names ?? [],
    rejected: story.rejected,
    clearings: story.clearings ?? [],
    lots: story.lots ?? [],
    packedIn: story.packedIn ?? place.packedIn,
    steps: (story.steps ?? []).map((step) => ({ ...step, unitId })),
    myRows: mayTrace ? [] : story,
    entries: booked.map(({ entry }) => entry),
    executions,
    deliveries: deliveries.filter((delivery) => (delivery.unitId ?? unitId) === unitId),
    gaps,
    whole: mayTrace && may("quality"),
  };
}

function moment({ at, kind, title, details = [], tone = "", link }, buttons) {
  const offered = link && me.pages.includes(link.split("?")[0]);
  return h(
    `li.${tone}`,
    when(at),
    h("span.kind", kind),
    h(
      "div",
      h("strong", offered ? h("a", { href: link }, title) : title),
      details.filter(Boolean).map((detail) => h("p.muted", detail)),
      buttons,
    ),
  );
}

function draw(gathered, made, refresh, unitHolds, genealogy) {
  const { place, lots, steps, myRows, entries, executions, deliveries, gaps, whole } = gathered;
  const { wholeness, names, rejected, clearings } = gathered;
  const { unitId } = place;
  const withButtons = (each) =>
    moment(each, each.step && holds("quality") && stepButtons(unitId, each.step, refresh));
  const moments = inOrder([
    ...momentsOfSteps(steps),
    ...clearings.map(ofClearing),
    ...myRows.flatMap((row) => ofRow(row, unitId)),
    ...executions.map(ofExecution),
    ...entries.map(ofEntry),
    ...deliveries.map(ofDelivery),
  ]);
  const summary = facts({
    [t("Where")]: whereabouts(place),
    [t("Line")]: lineOf(place),
    [t("Order")]: place.orderRef,
    [t("Carrier")]: place.carrierId && traceLink(place.carrierId),
    [t("Container")]: place.container,
    [t("Also labelled")]: names.filter((name) => name !== place.container).join(", "),
    [t("Packed in")]: packagePath(gathered),
    [t("Scrap booking")]: bookingOf(place),
    [t("Lots")]: lots.length > 0 && h(".row", lots.map(traceLink)),
  });
  summary.classList.add("across");
  return [
    notWholeWarning(wholeness, t("Something that happened to {unit} may be missing from it.", { unit: unitId })),
    unitHolds?.noticesFor([place]),
    card(
      null,
      h(
        ".row.spread",
        h(".row", h("h2", t("Unit {unit}", { unit: unitId })), statusBadge(place.status), rejected && badge(t("Rejected"), "bad")),
        h(
          ".row",
          rejected && place.status !== "scrapped" && holds("quality") && clearRejectButton(unitId, refresh),
          gathered.hasLabel && labelButton(unitId),
          unitHolds?.button(t("Hold this unit"), { units: [unitId] }),
        ),
      ),
      summary,
      made,
    ),
    genealogy,
    gaps.map((gap) => notice(gap, "warn")),
    moments.length > 0 && card(t("Timeline"), h("ol.timeline.plain", moments.map(withButtons))),
    !whole && h("p.hint", t("This is what your roles may see. The whole timeline needs the role quality.")),
  ];
}

export function unitReport(place, mayTrace, hasLabel) {
  // The time changes with every poll. It is kept out of the data, so that the timeline keeps the focus.
  const made = h("div", { hidden: !mayTrace });
  async function load() {
    const { madeAt, ...gathered } = await gather(place, mayTrace);
    fill(made, madeAt && madeAtLine(madeAt));
    return { ...gathered, hasLabel };
  }
  const unitHolds = mayTrace ? new ReportHolds(() => element.refresh()) : null;
  const genealogy = mayTrace && genealogyOf(place.unitId);
  const element = view(load, (gathered) => draw(gathered, made, element.refresh, unitHolds, genealogy), {
    everyMs: REFRESH_MS,
  });
  return element;
}
