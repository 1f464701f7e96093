import { gateway, outbox, rows, webhooks } from "../lib/api.js";
import { report } from "../lib/buttons.js";
import { causeOf } from "../lib/codes.js";
import { fill, h, page } from "../lib/dom.js";
import { STATES } from "../lib/entries.js";
import { field } from "../lib/forms.js";
import { view } from "../lib/loading.js";
import { holds, me } from "../lib/me.js";
import { address, card, count, tabs } from "../lib/parts.js";
import { clock, now, since, span } from "../lib/time.js";
import { oeeReport } from "../oee/report.js";
import { CALENDAR_PERIODS, calendarLabel, loadCalendarFigures } from "../overview/calendar-periods.js";
import { standingFaults } from "../overview/faults.js";
import { webhooksBehind } from "../overview/webhooks.js";
import { figure } from "../overview/figure.js";
import { bars, columns } from "../overview/plots.js";
import { scrapByReason } from "../overview/scrap.js";
import { WAITING } from "../overview/waiting.js";
import { notWholeWarning } from "../trace/wholeness.js";

const REFRESH = { everyMs: 15_000 };
const MINUTE = 60_000;
const MOST_BARS = 10;

/** How many buckets, of how many minutes. */
const PERIODS = {
  "1h": { name: "Last hour", buckets: 12, minutes: 5 },
  "8h": { name: "Last 8 hours", buckets: 16, minutes: 30 },
  "12h": { name: "Last 12 hours", buckets: 24, minutes: 30 },
  "24h": { name: "Last 24 hours", buckets: 24, minutes: 60 },
  ...CALENDAR_PERIODS,
};

const ENDINGS = [
  { key: "done", name: "Finished" },
  { key: "manual", name: "Off the route" },
  { key: "scrapped", name: "Scrapped" },
];

const period = field("period", h("span.unseen", "Period"), {
  type: "select",
  options: Object.entries(PERIODS).map(([key, { name }]) => [key, name]),
  value: Object.hasOwn(PERIODS, address.get("period")) ? address.get("period") : "8h",
  onchange() {
    address.set({ period: period.read() });
    shift.refresh();
  },
});

const rowsWaiting = h(".stack");
const pickers = h(".filters", period);
let line;

function offerLines(lines) {
  const options = [
    [undefined, "All lines"],
    ...lines.flatMap(({ siteId, lineId, file }) => [
      [{ siteId, lineId }, `${siteId} / ${lineId}`],
      ...file.machines.map(({ machineId }) => [{ siteId, lineId, machineId }, `${siteId} / ${lineId} / ${machineId}`]),
    ]),
  ];
  const onchange = () => {
    line = picker.read();
    shift.refresh();
  };
  const picker = field("line", h("span.unseen", "Line"), { type: "select", options, onchange });
  if (lines.length) pickers.prepend(picker);
}

function loadFigures() {
  const { buckets, minutes, by } = PERIODS[period.read()];
  if (by) return loadCalendarFigures(PERIODS[period.read()], line);
  const width = minutes * MINUTE;
  const zone = new Date().getTimezoneOffset() * MINUTE; // buckets begin on the viewer's hours
  const until = Math.floor((now() - zone) / width + 1) * width + zone;
  const [start, end] = [until - buckets * width, until].map((time) => new Date(time).toISOString());
  return rows.get("/api/figures", { since: start, until: end, bucket: `${minutes}m`, ...line });
}

const none = (text) => h("p.muted", text);

function ranked(items, nothing) {
  const rest = items.length - MOST_BARS;
  const top = items.toSorted((a, b) => b.value - a.value).slice(0, MOST_BARS);
  return items.length ? [bars(top), rest > 0 && none(`And ${rest} more.`)] : none(nothing);
}

function answerTimes(buckets, { medianSec, p90Sec, longestSec }, label) {
  const slowest = Math.max(...buckets.map(({ medianAnswerSec }) => medianAnswerSec ?? 0));
  const [unit, seconds] = slowest > 7200 ? ["hours", 3600] : slowest > 120 ? ["minutes", 60] : ["seconds", 1];
  const medians = buckets.map(({ start, medianAnswerSec }) => ({
    start,
    stops: Number((medianAnswerSec / seconds).toPrecision(2)),
  }));
  return [
    columns("Median time to answer", medians, [{ key: "stops", name: unit }], label),
    none(
      `The median, in ${unit}. In all, half were answered within ${span(medianSec)} and 9 in 10 within ` +
        `${span(p90Sec)}. The longest took ${span(longestSec)}.`,
    ),
  ];
}

function drawShift({ units, buckets, stops, faulted, scrap, timeToAnswer, pending, doubts }) {
  const { answered, unanswered, medianSec } = timeToAnswer;
  const label = PERIODS[period.read()].by ? calendarLabel : ({ start }) => clock(start);
  const oneLine = new Set(stops.map(({ siteId, lineId }) => `${siteId}/${lineId}`)).size === 1;
  const causes = stops.map(({ siteId, lineId, machine, cause, reason, count: value }) => ({
    name: [...(oneLine ? [] : [siteId, lineId]), machine ?? "No machine"].filter(Boolean).join(" / "),
    note: [cause && causeOf(cause), reason].filter(Boolean).join(": "),
    value,
  }));
  const waiting = pending.map(({ role, count: value, oldest }) => ({
    name: role,
    note: ["oldest ", since(oldest)],
    value,
  }));
  fill(rowsWaiting, ranked(waiting, WAITING.none), WAITING.note && none(WAITING.note));
  return [
    notWholeWarning({ whole: !doubts.length, doubts }, "Its figures may be too low."),
    standingFaults(faulted),
    h(
      ".figures",
      figure(
        "Units finished",
        units.done.toLocaleString(),
        `${units.manual.toLocaleString()} taken off the route`,
      ),
      figure(
        "Scrapped",
        units.scrapped.toLocaleString(),
        `of ${count(units.done + units.manual + units.scrapped, "unit")}`,
      ),
      figure(
        "Stops",
        buckets.reduce((sum, bucket) => sum + bucket.stops, 0).toLocaleString(),
        unanswered ? `${unanswered} not answered yet` : "none waiting",
        unanswered ? "bad" : "",
      ),
      figure("Median time to answer", answered ? span(medianSec) : "–", `of ${count(answered, "decision")}`),
    ),
    h(
      ".pair",
      card("Units finished", columns("Units finished", buckets, ENDINGS, label)),
      card("Stops", columns("Stops", buckets, [{ key: "stops", name: "Stops" }], label)),
      card("Stops by machine and cause", ranked(causes, "Nothing has stopped in this period.")),
      card(
        "Time to answer a stop",
        answered ? answerTimes(buckets, timeToAnswer, label) : none("No stop was answered in this period."),
      ),
      card("Scrap by reason, in pieces", ranked(scrapByReason(scrap), "Nothing was scrapped in this period.")),
    ),
  ];
}

const UNFINISHED = ["awaiting_approval", "queued", "sending", "unconfirmed", "not_sent", "failed"];

const loadCounts = () =>
  Promise.all(
    ["writes", "moves"].map((noun) =>
      outbox.get(`/api/${noun}/counts`, { since: new Date(now()).toISOString() }),
    ),
  );

function drawOutbox([writes, moves]) {
  const states = UNFINISHED.map((state) => ({
    name: STATES[state][0],
    tone: STATES[state][1],
    value: writes[state] + moves[state],
  }));
  return ranked(
    states.filter(({ value }) => value),
    `Nothing is waiting for ${me.erpName}.`,
  );
}

function drawWebhooks(all) {
  const behind = webhooksBehind(all);
  return ranked(behind, all.length ? "Every webhook is up to date." : "There is no webhook yet.");
}

const shift = view(loadFigures, drawShift, REFRESH);
// Without it, all lines are counted.
gateway.all("/api/lines").then(offerLines, (error) => report(error, () => {}));
const output = () => [
  pickers,
  shift,
  h(
    ".backlogs",
    card(WAITING.title, rowsWaiting),
    card(`Waiting for ${me.erpName}`, view(loadCounts, drawOutbox, REFRESH)),
    holds("integrator") &&
      card(
        "Waiting for webhooks",
        view(() => webhooks.all("/api/webhooks"), drawWebhooks, REFRESH),
      ),
  ),
];
fill(page, tabs({ Output: output, "OEE and downtime": oeeReport }, "tab"));
