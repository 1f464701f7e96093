// Pack. The first scan opens a box or a pallet, and each later one puts something into it or takes it out.

/** @import { Item, Package } from "../pack/contents.js" */
/** @import { Scan } from "../scan/lookup.js" */
import { rows } from "../lib/api.js";
import { action, button, report } from "../lib/buttons.js";
import { fill, h, page, redraw } from "../lib/dom.js";
import { field } from "../lib/forms.js";
import { t, tn } from "../lib/i18n.js";
import { keepLoading } from "../lib/loading.js";
import { address, empty, unitCount } from "../lib/parts.js";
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
const typed = field("label", t("Scan or type a label"), { maxlength: 200, spellcheck: "false" });
const direction = field("direction", t("Each scan"), {
  type: "choice",
  options: [
    ["add", t("Puts in")],
    ["remove", t("Takes out")],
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
function summaryOf({ unitCount: howMany, packages, packedIn }) {
  const units = unitCount(howMany);
  const inside = packages.length
    ? t("{inner} in {outer}", {
        inner: units,
        outer: tn("{count} package", "{count} packages", packages.length),
      })
    : units;
  const path = packedIn.join(`, ${t("in")} `);
  return packedIn.length ? `${inside} · ${t("packed in {package}", { package: path })}` : inside;
}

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
          button(t("Next package"), () => turnTo(undefined), "primary"),
        )
      : empty(t("Scan the label of a box or a pallet"), t("Then scan each thing that goes into it.")),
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
const openButton = (packageId) =>
  action(t("Open {package}", { package: packageId }), async () => turnTo(await load(packageId)));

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
  const [done, already] =
    verb === "add"
      ? [
          t("{name} is in {package}.", { name, package: packageId }),
          t("{name} was already in {package}.", { name, package: packageId }),
        ]
      : [
          t("{name} was taken out of {package}.", { name, package: packageId }),
          t("{name} was not in {package}.", { name, package: packageId }),
        ];
  outcome.textContent = changed ? `✓ ${done}` : already;
  if (current?.packageId === packageId) show(result);
  poll.refresh(); // discards a poll that left before this change
}

/** @param {Scan} scan */
async function openScanned({ name, label, found, problem }) {
  if (problem) refusals.add(name, t("{name} was not opened. {message}", { name, message: problem.message }));
  else if (found?.package) turnTo(await load(name));
  else if (found || (label.fields && !label.fields.serial))
    refusals.add(name, t("{name} is not a box or a pallet. Scan the package's label first.", { name }));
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
  if (problem)
    return refusals.add(name, t("{name} did not count. {message}", { name, message: problem.message }));
  // A box that is scanned after units is more likely the next box than one to go inside this one.
  if (verb === "add" && item.isPackage && into.units.length && !into.packages.length) {
    const putIn = action(t("Put it in {package}", { package: into.packageId }), () =>
      change("add", item, into),
    );
    return refusals.add(name, t("{name} is another package. What is it for?", { name }), [
      openButton(name),
      putIn,
    ]);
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
    h(".row", typed, button(t("Enter"), null, "", { type: "submit" })),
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
