// A lot's recall report.

import { path, rows } from "../lib/api.js";
import { button } from "../lib/buttons.js";
import { h } from "../lib/dom.js";
import { view } from "../lib/loading.js";
import { badge, count } from "../lib/parts.js";
import { pagedTable, pageOf } from "../lib/tables.js";
import { when } from "../lib/time.js";
import { PLACE_COLUMNS, STATUSES } from "./places.js";
import { madeAtLine, notWholeWarning } from "./wholeness.js";
import { timeNote } from "./work-step.js";

function use(each) {
  const { materials, machine, at } = each;
  const note = timeNote(each);
  const what = `${materials.join(", ")}${machine ? ` at ${machine}` : ""}, `;
  return h("div", what, when(at), note && h("p.hint", note));
}

const COLUMNS = [...PLACE_COLUMNS.slice(0, -1), ["Used as", ({ uses }) => uses.map(use)]];

function draw(report, refresh) {
  const { lot, units, statuses, whole, madeAt } = report;
  const tally = Object.entries(statuses).map(([status, howMany]) => {
    const [name, tone] = STATUSES[status];
    return badge(`${howMany.toLocaleString()} ${name.toLowerCase()}`, tone);
  });
  const csv = rows.url(path`/api/trace/lots/${lot}`, { format: "csv", partial: true });
  const title = `${count(units.length, "unit")} used the lot ${lot}`;
  return [
    notWholeWarning(report, `More units may have used ${lot} than are listed. Do not close a recall on it.`),
    h(
      ".card.row.spread",
      h(".stack.tight", h("h2", whole ? title : `At least ${title}`), h(".row", tally), madeAtLine(madeAt)),
      h(
        ".row",
        button("Make it again", refresh),
        h("a.button", { href: csv, download: "" }, whole ? "Download CSV" : "Download CSV (not whole)"),
      ),
    ),
    units.length > 0 && pagedTable(COLUMNS, (paging) => pageOf(units, paging)),
  ];
}

/** `unused` is shown in place of a whole report that has no unit. */
export function lotReport(lot, unused) {
  const element = view(
    () => rows.get(path`/api/trace/lots/${lot}`, { partial: true }),
    (report) => (unused && report.whole && !report.count ? unused : draw(report, element.refresh)),
  );
  return element;
}
