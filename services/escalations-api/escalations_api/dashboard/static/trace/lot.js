// A lot's recall report.

import { path, rows } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { view } from "../lib/loading.js";
import { badge, count } from "../lib/parts.js";
import { pagedTable, pageOf } from "../lib/tables.js";
import { when } from "../lib/time.js";
import { PLACE_COLUMNS, STATUSES } from "./places.js";

const use = ({ materials, machine, at }) =>
  h("div", `${materials.join(", ")}${machine ? ` at ${machine}` : ""}, `, when(at));

const COLUMNS = [...PLACE_COLUMNS.slice(0, -1), ["Used as", ({ uses }) => uses.map(use)]];

function draw({ lot, units, statuses }) {
  const tally = Object.entries(statuses).map(([status, howMany]) => {
    const [name, tone] = STATUSES[status];
    return badge(`${howMany.toLocaleString()} ${name.toLowerCase()}`, tone);
  });
  const csv = rows.url(path`/api/trace/lots/${lot}`, { format: "csv" });
  return [
    h(
      ".card.row.spread",
      h(".stack.tight", h("h2", `${count(units.length, "unit")} used the lot ${lot}`), h(".row", tally)),
      h("a.button", { href: csv, download: "" }, "Download CSV"),
    ),
    pagedTable(COLUMNS, (paging) => pageOf(units, paging)),
  ];
}

export const lotReport = (lot) => view(() => rows.get(path`/api/trace/lots/${lot}`), draw);
