// A lot's recall report.

import { ReportHolds } from "../holds/placing.js";
import { path, rows } from "../lib/api.js";
import { button } from "../lib/buttons.js";
import { h } from "../lib/dom.js";
import { t, tn } from "../lib/i18n.js";
import { view } from "../lib/loading.js";
import { when } from "../lib/time.js";
import { packagePath } from "./packages.js";
import { PLACE_COLUMNS } from "./places.js";
import { recallBody, statusCounts } from "./recall.js";
import { madeAtLine, notWholeWarning } from "./wholeness.js";
import { timeNote } from "./work-step.js";

function use(each, depth) {
  const { lot, materials, machine, at } = each;
  const note = timeNote(each);
  const what = `${materials.join(", ")}${depth > 1 ? ` ${lot}` : ""}`;
  const where = machine ? t("{what} at {station}", { what, station: machine }) : what;
  return h("div", where, ", ", when(at), note && h("p.hint", note));
}

const COLUMNS = [
  ...PLACE_COLUMNS.slice(1, -1),
  [t("Packed in"), packagePath],
  [t("Used as"), ({ uses, depth }) => uses.map((each) => use(each, depth))],
];

function draw(report, refresh, holds, body) {
  const { lot, units, statuses, whole, madeAt } = report;
  const tally = statusCounts(statuses);
  const isUnit = report.standsFor.length > 0;
  const csv = rows.url(path`/api/trace/lots/${lot}`, { format: "csv", partial: true });
  const title = tn("{count} unit used {subject}", "{count} units used {subject}", units.length, {
    subject: isUnit ? lot : t("the lot {lot}", { lot }),
  });
  return [
    notWholeWarning(report, t("More units may have used {lot} than are listed. Do not close a recall on it.", { lot })),
    h(
      ".card.row.spread",
      h(".stack.tight", h("h2", whole ? title : t("At least {title}", { title })), h(".row", tally), madeAtLine(madeAt)),
      h(
        ".row",
        button(t("Make it again"), refresh),
        h("a.button", { href: csv, download: "" }, whole ? t("Download CSV") : t("Download CSV (not whole)")),
        !isUnit && holds.lotButton(),
      ),
    ),
    body(report),
  ];
}

/** `unused` is shown in place of a whole report that has no unit. */
export function lotReport(lot, unused) {
  const holds = new ReportHolds(() => element.refresh(), lot);
  const body = recallBody(COLUMNS, holds);
  const element = view(
    () => rows.get(path`/api/trace/lots/${lot}`, { partial: true }),
    (report) => [
      holds.noticesFor(report.units, report.standsFor),
      unused && report.whole && !report.count
        ? [unused, !report.standsFor.length && h(".row.unused-lot", holds.lotButton())]
        : draw(report, element.refresh, holds, body),
    ],
  );
  return element;
}
