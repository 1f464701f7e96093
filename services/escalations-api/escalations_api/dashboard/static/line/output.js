// What a machine makes without jobs: its order, its count, and its containers.

/** @import { Schema } from "../lib/api.js" */
/** @import { LineFile, Machine, Place } from "./operating.js" */
import { labelButton, openLabel } from "../labels/printing.js";
import { gateway } from "../lib/api.js";
import { action, report } from "../lib/buttons.js";
import { confirm } from "../lib/dialogs.js";
import { fill, h, redraw } from "../lib/dom.js";
import { locale, t, tn } from "../lib/i18n.js";
import { keepLoading } from "../lib/loading.js";
import { badge } from "../lib/parts.js";
import { moving, whenReleased } from "../lib/steady.js";
import { table } from "../lib/tables.js";
import { when } from "../lib/time.js";
import { machinePath, mayOperate, warnOfPendingChange } from "./operating.js";
import { askForOrder, askToEndOrder } from "./order.js";

const LIVE_MS = 1000;

/** @type {[string, (closed: Schema<"line-gateway", "ContainerView">) => unknown, string?][]} */
const CLOSED_COLUMNS = [
  [t("Closed container"), ({ unitId, rejected }) => [unitId, " ", rejected && badge(t("Rejected"), "bad")]],
  [t("Parts"), ({ quantity }) => quantity.toLocaleString(locale), "number"],
  [t("Order"), ({ orderRef }) => orderRef],
  [t("Closed"), ({ closedAt }) => when(closedAt)],
  [t("Action"), ({ unitId }) => labelButton(unitId), "actions"],
];

/** @param {Machine} machine */
const hasOutput = ({ takesJobs, order, containerSize, containers, count: { good, reject } }) =>
  Boolean(!takesJobs || order || containerSize || containers.length || good + reject);

/**
 * How full the open container is, in words and as a bar.
 * @param {Machine} machine
 */
export function fillLevel({ container, containerSize }) {
  const parts = container?.quantity ?? 0;
  if (!containerSize) return { text: tn("{count} part", "{count} parts", parts), bar: null };
  return {
    text: t("{parts} of {size}", {
      parts: parts.toLocaleString(locale),
      size: containerSize.toLocaleString(locale),
    }),
    bar: h("progress", { value: parts, max: containerSize, "aria-hidden": true }),
  };
}

/**
 * Closes the container that was on the screen at the tap, never a later one, and offers its label.
 * @param {Place} place
 * @param {string} unitId
 */
async function askToClose(place, unitId) {
  /** @type {Machine | undefined} */
  const machine = await confirm(
    t("Close {container}?", { container: unitId }),
    t("It keeps the parts that are in it, and the next part starts a new container. This cannot be undone."),
    t("Close it"),
    () => gateway.post(`${machinePath(place)}/close-container`, { unitId }),
  );
  if (machine?.container?.unitId === unitId) warnOfPendingChange();
  else if (machine) await openLabel(unitId).catch(report);
}

/** @param {Machine} machine */
const orderSummary = ({ order }) => [
  h("strong.figure", order?.orderRef ?? t("No order")),
  h("span", order?.part),
];

/** @param {Machine} machine */
const countSummary = ({ count: { good, reject } }) => [
  h("strong.figure", t("{parts} good", { parts: good.toLocaleString(locale) })),
  h("span", t("{parts} rejected", { parts: reject.toLocaleString(locale) })),
];

/** @param {Machine} machine */
function containerSummary(machine) {
  const { container, troubles } = machine;
  const { text, bar } = fillLevel(machine);
  const isHeld = container && troubles.includes("held-container");
  return [
    h("strong.figure", text),
    h("span", container?.unitId ?? t("The next part starts one"), " ", isHeld && badge(t("On hold"), "bad")),
    bar,
  ];
}

/**
 * Gives two elements that keep themselves up to date: `current`, and the list of `closed` containers. The figures
 * are drawn apart from the buttons, so that a running count never replaces a button under a finger.
 * @param {LineFile} line
 * @param {LineFile["machines"][number]} spec
 */
export function outputPanel(line, spec) {
  const place = { siteId: line.siteId, lineId: line.lineId, machineId: spec.machineId };
  const mayChange = mayOperate(line);
  /** @param {string} title */
  const section = (title) => {
    const [summary, buttons] = [h(".summary"), h(".row")];
    return {
      summary,
      buttons,
      element: h("section", { "aria-label": title }, h("h3", title), summary, buttons),
    };
  };
  const [orders, counts, filling] = [section(t("Order")), section(t("Count")), section(t("Being filled"))];
  const sections = h(".output", { hidden: true }, orders.element, counts.element, filling.element);
  const [current, closed] = [h(".stack.output-holder"), h("div", { hidden: true })];

  /**
   * @param {string} label
   * @param {() => Promise<void>} converse
   */
  const change = (label, converse) => action(label, () => void converse().then(refresh));

  /** @param {Machine["order"]} order */
  const orderButtons = (order) => [
    change(order ? t("Change order") : t("Set an order"), () => askForOrder(place, order, spec)),
    order && change(t("End order"), () => askToEndOrder(place, order.orderRef)),
  ];

  /** @param {string | null} unitId */
  const containerButtons = (unitId) =>
    unitId && [
      mayChange && change(t("Close container"), () => askToClose(place, unitId)),
      labelButton(unitId),
    ];

  /** @param {() => boolean} isCurrent */
  async function load(isCurrent) {
    const machine = await gateway.get(machinePath(place));
    await whenReleased(current);
    await whenReleased(closed);
    if (!isCurrent()) return;
    const ended = machine.containers.filter(({ closedAt }) => closedAt);
    sections.hidden = !hasOutput(machine);
    filling.element.hidden = !machine.containerSize && !machine.containers.length;
    closed.hidden = !ended.length;
    fill(orders.summary, orderSummary(machine));
    fill(counts.summary, countSummary(machine));
    fill(filling.summary, containerSummary(machine));
    if (mayChange) redraw(orders.buttons, machine.order, orderButtons);
    redraw(
      counts.buttons,
      ended[0]?.unitId ?? "",
      (last) => last && labelButton(last, t("Label the last closed")),
    );
    redraw(filling.buttons, machine.container?.unitId ?? null, containerButtons);
    moving(closed, () => redraw(closed, ended, () => table(CLOSED_COLUMNS, ended)));
  }

  const { refresh, trouble } = keepLoading(current, load, LIVE_MS);
  return { current: fill(current, trouble, sections), closed };
}
