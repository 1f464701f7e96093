// Pack. The first scan opens a box or a pallet, and each later one puts something into it or takes it out.

/** @import { Item, Package } from "../pack/contents.js" */
/** @import { Scan } from "../scan/lookup.js" */
import { rows } from "../lib/api.js";
import { action, button, report } from "../lib/buttons.js";
import { fill, h, page, redraw } from "../lib/dom.js";
import { field } from "../lib/forms.js";
import { keepLoading } from "../lib/loading.js";
import { address, count, empty } from "../lib/parts.js";
import { whenReleased } from "../lib/steady.js";
import { contentsOf } from "../pack/contents.js";
import { refusalList } from "../pack/refusals.js";
import { readLabel } from "../scan/labels.js";
import { lookUp, onScan } from "../scan/lookup.js";

const REFRESH_MS = 5000;

/** @type {Package | undefined} */
let current;

const refusals = refusalList();
const heading = h("div");
const contents = h("div");
const outcome = h("p.packed", { role: "status" });
const typed = field("label", "Scan or type a label", { maxlength: 200, spellcheck: "false" });
const direction = field("direction", "Each scan", {
  type: "choice",
  options: [
    ["add", "Puts in"],
    ["remove", "Takes out"],
  ],
  value: "add",
});

/**
 * A package is stored by its first add, so until then only the page knows it.
 * @param {string} packageId
 * @returns {Package}
 */
const emptyPackage = (packageId) => ({ packageId, packedIn: [], unitCount: 0, units: [], packages: [] });

/** @param {Package} shown */
const summaryOf = ({ unitCount, packages, packedIn }) =>
  count(unitCount, "unit") +
  (packages.length ? ` in ${count(packages.length, "package")}` : "") +
  (packedIn.length ? ` · packed in ${packedIn.join(", in ")}` : "");

/** @param {Package | undefined} shown */
function show(shown) {
  current = shown;
  address.set({ package: shown?.packageId });
  direction.hidden = !shown;
  redraw(heading, shown ? [shown.packageId, summaryOf(shown)] : null, (text) =>
    text
      ? h(
          ".card.row.spread.package",
          h("div", h("h2", text[0]), h("p", text[1])),
          button("Next package", () => turnTo(undefined), "primary"),
        )
      : empty("Scan the label of a box or a pallet", "Then scan each thing that goes into it."),
  );
  redraw(contents, shown ?? null, () => shown && contentsOf(shown, (item) => change("remove", item)));
}

/** @param {Package | undefined} next */
function turnTo(next) {
  direction.querySelector("input").checked = true;
  outcome.textContent = "";
  if (next) refusals.clear(next.packageId);
  show(next);
}

/** @param {string} packageId */
async function load(packageId) {
  const { package: stored } = await rows.get("/api/trace/lookup", { text: packageId });
  return stored ? rows.get(`/api/packages/${encodeURIComponent(packageId)}`) : emptyPackage(packageId);
}

/** @param {string} packageId */
const openButton = (packageId) => action(`Open ${packageId}`, async () => turnTo(await load(packageId)));

/**
 * @param {"add" | "remove"} verb
 * @param {Item} item
 * @param {Package | undefined} into
 */
async function change(verb, { name, isPackage }, into = current) {
  if (!into) return;
  const { packageId } = into;
  const { changed, ...result } = await rows.post(`/api/packages/${encodeURIComponent(packageId)}/${verb}`, {
    units: isPackage ? [] : [name],
    packages: isPackage ? [name] : [],
  });
  refusals.clear(name);
  const [done, already] = verb === "add" ? ["is in", "was already in"] : ["was taken out of", "was not in"];
  outcome.textContent = `${changed ? "✓ " : ""}${name} ${changed ? done : already} ${packageId}.`;
  if (current?.packageId === packageId) show(result);
  poll.refresh(); // discards a poll that left before this change
}

/** @param {Scan} scan */
async function openScanned({ name, label, found, problem }) {
  if (problem) refusals.add(name, `${name} was not opened. ${problem.message}`);
  else if (found?.package) turnTo(await load(name));
  else if (found || (label.fields && !label.fields.serial))
    refusals.add(name, `${name} is not a box or a pallet. Scan the package's label first.`);
  else turnTo(emptyPackage(name));
}

/**
 * @param {Scan} scan
 * @param {Package} into
 */
async function packScanned({ name, found, problem }, into) {
  const verb = direction.read();
  const item = { name, isPackage: Boolean(found?.package) };
  outcome.textContent = "";
  if (problem) return refusals.add(name, `${name} did not count. ${problem.message}`);
  // A box that is scanned after units is more likely the next box than one to go inside this one.
  if (verb === "add" && item.isPackage && into.units.length && !into.packages.length) {
    const putIn = action(`Put it in ${into.packageId}`, () => change("add", item, into));
    return refusals.add(name, `${name} is another package. What is it for?`, [openButton(name), putIn]);
  }
  try {
    await change(verb, item, into);
  } catch (error) {
    report(error, (/** @type {Error} */ { message }) =>
      refusals.add(name, message, found ? [] : [openButton(name)]),
    );
  }
}

onScan(async (scanned) => {
  await restored;
  // A label with a serial number stands for that item, even if only its lot is known.
  const { label } = scanned;
  const scan =
    label.fields?.serial && scanned.name === label.fields.lot
      ? { name: label.fields.serial, label }
      : scanned;
  try {
    if (!current) await openScanned(scan);
    else if (scan.name !== current.packageId) await packScanned(scan, current);
  } catch (error) {
    report(error, (/** @type {Error} */ { message }) => refusals.add(scan.name, message));
  }
  return true;
});

/** @param {Event} event */
function enter(event) {
  event.preventDefault();
  lookUp(readLabel(typed.control.value));
  typed.control.value = "";
}

const poll = keepLoading(
  contents,
  async (isCurrent) => {
    const packageId = current?.packageId;
    if (!packageId) return;
    const latest = await load(packageId);
    await whenReleased(contents);
    if (isCurrent() && current?.packageId === packageId) show(latest);
  },
  REFRESH_MS,
);

fill(
  page,
  heading,
  h(
    "form.lookup.row.spread",
    { onsubmit: enter, onscanned: enter },
    h(".row", typed, button("Enter", null, "", { type: "submit" })),
    direction,
  ),
  outcome,
  refusals.element,
  poll.trouble,
  contents,
);

const remembered = address.get("package");
show(undefined);
const restored = remembered && load(remembered).then(show, report);
