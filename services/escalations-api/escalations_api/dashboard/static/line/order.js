// The dialogs that set and end a machine's order.

/** @import { Machine, Place } from "./operating.js" */
import { gateway } from "../lib/api.js";
import { ask, confirm } from "../lib/dialogs.js";
import { fill, h } from "../lib/dom.js";
import { field } from "../lib/forms.js";
import { t } from "../lib/i18n.js";
import { machinePath, warnOfPendingChange } from "./operating.js";

/** @typedef {{ orderRef: string, part?: string, containerSize?: number, idealCycleSec?: number }} Entered */

/**
 * @param {Place} place
 * @param {Machine["order"]} order The present one, which fills the form
 * @param {{ containerSize?: number | null }} spec
 */
export async function askForOrder(place, order, spec) {
  const effect = h("p.hint");
  const orderField = field("orderRef", t("Order"), {
    required: true,
    value: order?.orderRef,
    oninput: explain,
  });
  const partField = field("part", t("Part"), { value: order?.part, oninput: explain });
  const fields = h(
    ".fields",
    orderField,
    partField,
    field("containerSize", t("Parts in a container"), {
      type: "number",
      value: order?.containerSize,
      placeholder: spec.containerSize,
    }),
    field("idealCycleSec", t("Fastest seconds for a part"), { type: "number", value: order?.idealCycleSec }),
  );

  function explain() {
    const isSame = orderField.read() === order?.orderRef && partField.read() === (order?.part ?? undefined);
    fill(
      effect,
      order && isSame
        ? t("The count and the container go on, unless you change the order or the part.")
        : t("This closes the container that is being filled, and the count starts from 0."),
      " ",
      t("Leave the numbers empty to use the machine's usual ones."),
    );
  }

  /** @param {Entered} entered */
  async function save(entered) {
    const { order: now } = await gateway.put(`${machinePath(place)}/order`, entered);
    const names = /** @type {const} */ (["orderRef", "part", "containerSize", "idealCycleSec"]);
    const isSame = (/** @type {unknown} */ a, /** @type {unknown} */ b) =>
      a instanceof Number ? Number(a) === Number(b) : (a ?? null) === (b ?? null);
    return { isApplied: names.every((name) => isSame(entered[name], now?.[name])) };
  }

  explain();
  const asked = ask(
    t("Order on {machine}", { machine: place.machineId }),
    [fields, effect],
    t("Set the order"),
    save,
  );
  orderField.control.select();
  orderField.control.focus();
  if ((await asked)?.isApplied === false) warnOfPendingChange();
}

/**
 * @param {Place} place
 * @param {string} orderRef
 */
export async function askToEndOrder(place, orderRef) {
  /** @type {Machine | undefined} */
  const machine = await confirm(
    t("End {order}?", { order: orderRef }),
    t("This closes the container that is being filled. What {machine} makes from now on has no order.", {
      machine: place.machineId,
    }),
    t("End the order"),
    () => gateway.delete(`${machinePath(place)}/order`, {}, { params: { orderRef } }),
  );
  if (machine?.order?.orderRef === orderRef) warnOfPendingChange();
}
