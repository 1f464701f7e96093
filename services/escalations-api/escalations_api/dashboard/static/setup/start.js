// The way from an empty install to a working plant.

import { gateway, outbox, rows } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { view } from "../lib/loading.js";
import { me } from "../lib/me.js";
import { badge, count } from "../lib/parts.js";
import { erpStanding } from "./erp.js";
import { boardOf } from "./lines.js";
import { vacancies } from "./vacancies.js";
import { unlessWarned } from "./warnings.js";

const REFRESH_MS = 5000;

const machines = async () =>
  (await Promise.all((await gateway.all("/api/lines")).map(boardOf))).flatMap((board) => board.machines);

/** Each check gives whether the step is done, and how it stands. */
const STEPS = [
  [me.erpName === "Plex" ? "Connect Plex or another ERP" : `Connect ${me.erpName}`, "erp", erpStanding],
  [
    "Add workcenters",
    "workcenters",
    unlessWarned("workcenters", async () => {
      const { length } = await outbox.all("/api/workcenters");
      return [
        length > 0,
        length ? `${count(length, "workcenter")}.` : `A workcenter ties a place on your floor to ${me.erpName}.`,
      ];
    }),
  ],
  [
    "Describe a line",
    "lines",
    unlessWarned("lines", async () => {
      const { length } = await gateway.all("/api/lines");
      return [
        length > 0,
        length
          ? `${count(length, "line")}.`
          : "Name its machines, their recipes, and the roles of its people.",
      ];
    }),
  ],
  [
    "Connect the machines",
    "lines",
    async () => {
      const all = await machines();
      const online = all.filter((machine) => machine.online).length;
      return [
        online > 0 && online === all.length,
        online
          ? `${online} of ${all.length} online.`
          : "Connect each machine's PLC in its line, or issue it credentials for MQTT.",
      ];
    },
  ],
  [
    "Add people",
    "people",
    unlessWarned("people", async () => {
      const [lines, people] = await Promise.all([gateway.all("/api/lines"), rows.all("/api/users", { machines: false })]);
      const vacant = vacancies(lines, people);
      if (!lines.length) return [false, "Operators get the line's decisions and alarms on their tablets."];
      return [
        !vacant.length,
        vacant.length
          ? `Nobody has the role ${vacant.join(" or ")} yet.`
          : "Each of the lines' roles has somebody.",
      ];
    }),
  ],
];

function step([title, tab, check]) {
  const draw = ([done, standing]) =>
    h(".row.spread", h("p.muted", standing), done ? badge("Done", "done") : badge("To do"));
  return h(
    "li",
    h("div", h("a.opener", { href: `/setup?tab=${tab}` }, title), view(check, draw, { everyMs: REFRESH_MS })),
  );
}

export const startList = () => [
  h("ol.steps.card", STEPS.map(step)),
  h(
    "p.muted",
    "Then start a route on the ",
    h("a", { href: "/line" }, "line board"),
    ". ",
    h("a", { href: "/hooks" }, "Hooks"),
    " and ",
    h("a", { href: "/webhooks" }, "webhooks"),
    " are optional.",
  ),
];
