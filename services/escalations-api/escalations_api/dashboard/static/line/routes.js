// The units on their way, a route to a line.

import { gateway, path } from "../lib/api.js";
import { action } from "../lib/buttons.js";
import { confirm } from "../lib/dialogs.js";
import { h } from "../lib/dom.js";
import { t } from "../lib/i18n.js";
import { badge, empty } from "../lib/parts.js";
import { pagedTable, pageOf } from "../lib/tables.js";
import { statusBadge, traceLink, whereabouts } from "../trace/places.js";

const MOST_NAMED = 8;

const distinct = (values) => [...new Set(values)];

const standing = (machine) => badge(t("Waiting for {machine}", { machine }), "warn");

function cancel({ id }) {
  const consequence = t("Its jobs are cancelled, and the operator is asked to take its units off the line.");
  confirm(t("Cancel this route?"), consequence, t("Cancel the route"), () =>
    gateway.post(path`/api/routes/${id}/cancel`),
  );
}

/** `units()` gives those of the latest board. */
export function routesTable(units, mayRun, everyMs) {
  const columns = [
    [
      t("Units"),
      ({ unitIds }) =>
        h(
          ".row.unit-links",
          unitIds.slice(0, MOST_NAMED).map(traceLink),
          unitIds.length > MOST_NAMED && t("and {count} more", { count: unitIds.length - MOST_NAMED }),
        ),
    ],
    [t("Order"), ({ orderRef }) => orderRef],
    [t("Where"), ({ places }) => places.join(", ")],
    [t("Status"), ({ statuses, waitsFor }) => h(".row", statuses.map(statusBadge), waitsFor.map(standing))],
    mayRun && [t("Action"), (route) => action(t("Cancel"), () => cancel(route), "quiet"), "actions"],
  ].filter(Boolean);
  const routes = () =>
    [...Map.groupBy(units(), ({ routeId }) => routeId)].map(([id, its]) => ({
      id,
      orderRef: its[0].orderRef,
      unitIds: its.map(({ unitId }) => unitId),
      places: distinct(its.map(whereabouts)),
      statuses: distinct(its.filter(({ waitsFor }) => !waitsFor).map(({ status }) => status)),
      waitsFor: distinct(its.map(({ waitsFor }) => waitsFor).filter(Boolean)),
    }));
  const nothing = empty(
    t("No unit is on its way"),
    mayRun ? t("Start a route to send some down the line.") : t("Units appear here when a route starts."),
  );
  return h(
    "section.stack.routes",
    h("h2", t("On their way")),
    pagedTable(columns, (paging) => pageOf(routes(), paging), nothing, { everyMs }),
  );
}
