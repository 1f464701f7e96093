// A step's measurements, each against its limits.

/** @import { Limit } from "./limits.js" */
/** @import { WorkStep } from "./work-step.js" */
import { button } from "../lib/buttons.js";
import { h } from "../lib/dom.js";
import { t, tn } from "../lib/i18n.js";
import { badge } from "../lib/parts.js";
import { openChart } from "./chart.js";
import { breachOf, limitText, numberOf, withUnit } from "./limits.js";

/** The rest are folded away: a machine may report a thousand. */
const MOST_SHOWN = 12;

/** @typedef {{ name: string, value: unknown, limit: Limit | undefined, breach: string | null }} Measured */

/**
 * Those that fail come first, then the others that have limits.
 * @param {WorkStep} step
 * @returns {Measured[]}
 */
function measuredIn(step) {
  const values = new Map(Object.entries(step.measurements ?? {}));
  const limits = new Map(Object.entries(step.limits ?? {}));
  return [...new Set([...limits.keys(), ...values.keys()])]
    .map((name) => {
      const [value, limit] = [values.get(name), limits.get(name)];
      return { name, value, limit, breach: breachOf(value, limit) };
    })
    .toSorted((a, b) => Number(!a.breach) - Number(!b.breach));
}

/** @param {WorkStep & { unitId: string }} step */
export function measurementList(step) {
  const { unitId, siteId, lineId, machine: machineId, withdrawn, at } = step;

  /** @param {Measured} measured */
  function chartButton({ name, value, limit }) {
    if (withdrawn || !siteId || !lineId || !machineId || (!limit && Number.isNaN(numberOf(value))))
      return null;
    const open = () => openChart({ siteId, lineId, machineId, name }, { unitId, at });
    return button(t("Chart"), open, "quiet.small", { "aria-label": t("Chart of {name}", { name }) });
  }

  /** @param {Measured[]} items */
  const list = (items) =>
    h(
      ".measurements",
      items.map((measured) => {
        const { name, value, limit, breach } = measured;
        return h(
          breach ? ".measured.breach" : ".measured",
          h("span", `${name} `, h("b", withUnit(value, limit))),
          limit && h("span.muted", ` (${limitText(limit)}) `),
          limit && (breach ? badge(breach, "bad") : badge(t("Within limits"), "done")),
          chartButton(measured),
        );
      }),
    );

  const all = measuredIn(step);
  const others = all.slice(MOST_SHOWN);
  return [
    all.length > 0 && list(all.slice(0, MOST_SHOWN)),
    others.length > 0 &&
      h(
        "details",
        h("summary", tn("{count} more measurement", "{count} more measurements", others.length)),
        list(others),
      ),
  ];
}
