import { gateway, path } from "../lib/api.js";
import { action, button } from "../lib/buttons.js";
import { fill, h, page, tools } from "../lib/dom.js";
import { field } from "../lib/forms.js";
import { t, tn } from "../lib/i18n.js";
import { keepLoading, view } from "../lib/loading.js";
import { may, me } from "../lib/me.js";
import { address, empty, notice } from "../lib/parts.js";
import { openMachine } from "../line/machine.js";
import { picture } from "../line/picture.js";
import { routesTable } from "../line/routes.js";
import { startRoute } from "../line/start.js";
import { shiftTargets } from "../oee/shift-targets.js";

const REMEMBERED = "floorline.line";
const BOARD_MS = 1000;
const LINES_MS = 30_000;

let targets;

const nameOf = ({ siteId, lineId }) => `${siteId}/${lineId}`;

const wall = button(
  "",
  () => {
    const on = !address.get("wall");
    address.set({ wall: on ? "1" : null });
    showWall();
    (on ? document.documentElement.requestFullscreen?.() : document.exitFullscreen?.())?.catch(() => {});
  },
  "wall-switch",
);

function showWall() {
  const on = document.body.classList.toggle("wall", Boolean(address.get("wall")));
  wall.textContent = on ? t("Leave wall mode") : t("Wall mode");
  targets?.refresh();
}

function boardOf({ file: line, version }, mayRun) {
  let stations;
  const leaderless = notice(
    t("No gateway is driving this line just now, so this picture may be out of date."),
    "warn",
  );
  const shown = h(".stack");
  const element = h(".board");
  const leftOut = h("p.muted");
  let units = [];

  async function load(isCurrent) {
    const board = await gateway.get(path`/api/lines/${line.siteId}/${line.lineId}/board`);
    if (!isCurrent()) return;
    if (board.line.version !== version) return void lines.refresh();
    units = board.units;
    leftOut.hidden = !board.routesLeftOut;
    leftOut.textContent = tn("{count} newer route is not shown.", "{count} newer routes are not shown.", board.routesLeftOut);
    stations ??= picture(line, board.stages, (machineId) => openMachine(line, machineId));
    stations.update(board);
    leaderless.hidden = Boolean(board.leader);
    if (!shown.firstChild)
      fill(
        shown,
        stations,
        routesTable(() => units, mayRun, BOARD_MS),
        leftOut,
      );
  }

  leaderless.hidden = true;
  return fill(element, h(".over", keepLoading(element, load, BOARD_MS).trouble, leaderless), shown);
}

function draw(found) {
  if (!found.length) {
    fill(tools);
    const setUp = me.isAdmin && h("a.button.primary", { href: "/setup?tab=lines" }, t("Add a line"));
    return empty(
      t("There is no line to show"),
      me.isAdmin
        ? t("A line file names its machines and people.")
        : t("Ask an admin for one of your line's roles."),
      setUp,
    );
  }
  const holder = h("div");
  const picker = field("line", h("span.unseen", t("Line")), {
    type: "select",
    options: found.map((line) => [nameOf(line), `${line.siteId} / ${line.lineId}`]),
    value: address.get("line") ?? localStorage.getItem(REMEMBERED),
    onchange: choose,
  });

  function choose() {
    const line = found.find((each) => nameOf(each) === picker.read());
    const mayRun = may("integrator") || may(line.file.roles.operator, line);
    localStorage.setItem(REMEMBERED, nameOf(line));
    if (found.length > 1) address.set({ line: nameOf(line) });
    fill(document.querySelector("h1"), t("Line board"), " ", h("span.muted", line.lineId));
    fill(
      tools,
      found.length > 1 && picker,
      wall,
      mayRun && action(t("Start a route"), () => startRoute(line.file, line.defaultStations), "primary"),
    );
    targets = shiftTargets(line.file);
    fill(holder, targets, boardOf(line, mayRun));
  }

  choose();
  return holder;
}

const lines = view(() => gateway.all("/api/lines"), draw, { everyMs: LINES_MS });
fill(page, lines);
showWall();
document.addEventListener("visibilitychange", showWall);
