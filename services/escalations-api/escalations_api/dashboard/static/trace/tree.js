// The units of a report as a tree in a table. Only open branches are drawn, a page at a time, so the size of
// the report does not affect the size of the page.

/** @import { Child } from "../lib/dom.js" */
import { button } from "../lib/buttons.js";
import { arrange, h } from "../lib/dom.js";
import { locale, t } from "../lib/i18n.js";
import { unitCount } from "../lib/parts.js";
import { traceLink } from "./places.js";

const PAGE_SIZE = 25;

/** The key of the top level in `Branches`. */
const TOP = "";

/** @typedef {{ unitId: string, depth: number, via: string[], names: string[] }} TreeUnit */
/** @typedef {Map<string, number>} Branches How many children each open branch shows, by its path. */
/**
 * @template Unit
 * @typedef {[title: string, cell: (unit: Unit) => Child, kind?: string]} Column
 */

/**
 * A unit is a child only of units at a lesser depth, so a cycle in the data ends. One with no such parent is a
 * root, so that every unit can be reached.
 * @template {TreeUnit} Unit
 * @param {Unit[]} units
 */
function link(units) {
  const labels = units.flatMap((unit) => [unit.unitId, ...unit.names].map((name) => ({ name, unit })));
  const named = Map.groupBy(labels, ({ name }) => name);
  const children = new Map(units.map((unit) => [unit, /** @type {Unit[]} */ ([])]));
  const roots = [];
  for (const unit of units) {
    const linked = unit.via.flatMap((name) => named.get(name) ?? []).map((label) => label.unit);
    const parents = new Set(linked.filter(({ depth }) => depth < unit.depth));
    for (const parent of parents) children.get(parent)?.push(unit);
    if (!parents.size) roots.push(unit);
  }
  return { roots, children };
}

/**
 * Gives the table, with `show(matches)`, which lists those units in place of the roots.
 * @template {TreeUnit} Unit
 * @param {Unit[]} units
 * @param {Column<Unit>[]} columns
 * @param {object} options
 * @param {string} options.relation What a unit's children are to it, as in "made from".
 * @param {Branches} options.branches The caller keeps it, so that branches stay open in a newer report.
 * @param {(unit: Unit) => Child} [options.choice] A control that stands before each unit.
 */
export function unitTree(units, columns, { relation, branches, choice }) {
  const { roots, children } = link(units);
  const body = h("tbody");
  /** @type {Map<string, HTMLElement>} */
  const drawn = new Map();
  let top = roots;

  /**
   * @param {number} level
   * @param {Child[]} content
   */
  function indented(level, ...content) {
    const element = h(".branch", content);
    element.style.setProperty("--level", String(level));
    return element;
  }

  /**
   * @param {Unit} unit
   * @param {string} path
   */
  function opener(unit, path) {
    const howMany = children.get(unit)?.length;
    if (!howMany) return null;
    const text = unitCount(howMany);
    const toggle = () => {
      if (!branches.delete(path)) branches.set(path, PAGE_SIZE);
      element.ariaExpanded = String(branches.has(path));
      draw();
    };
    const element = button(text, toggle, "quiet.small.opener", {
      "aria-expanded": branches.has(path),
      "aria-label": `${text} ${relation} ${unit.unitId}`,
    });
    return element;
  }

  /**
   * @param {Unit} unit
   * @param {string} path
   * @param {number} level
   */
  function unitRow(unit, path, level) {
    const name = indented(level, choice?.(unit), traceLink(unit.unitId), opener(unit, path));
    const cells = columns.map(([title, cell, kind = ""]) =>
      h(`td.${kind}`, { "data-label": title }, cell(unit)),
    );
    const element = h("tr", h("td.name", name), cells);
    drawn.set(path, element);
    return element;
  }

  /**
   * @param {Unit[]} siblings
   * @param {string} path
   * @param {number} level
   * @returns {HTMLElement[]}
   */
  function rowsOf(siblings, path, level) {
    const shown = branches.get(path) ?? PAGE_SIZE;
    const found = siblings.slice(0, shown).flatMap((unit) => {
      const own = `${path}/${encodeURIComponent(unit.unitId)}`;
      const below = branches.has(own) ? rowsOf(children.get(unit) ?? [], own, level + 1) : [];
      return [drawn.get(own) ?? unitRow(unit, own, level), ...below];
    });
    if (siblings.length <= shown) return found;
    const showMore = () => {
      branches.set(path, shown + 4 * PAGE_SIZE);
      draw();
      const next = `${path}/${encodeURIComponent(siblings[shown]?.unitId ?? "")}`;
      drawn.get(next)?.querySelector("a")?.focus();
    };
    const rest = h(
      "span.muted",
      t("{shown} of {count} shown", {
        shown: shown.toLocaleString(locale),
        count: siblings.length.toLocaleString(locale),
      }),
    );
    const more = indented(level, button(t("Show more"), showMore, "small"), rest);
    return [...found, h("tr", h("td.name", { colspan: columns.length + 1 }, more))];
  }

  const draw = () => arrange(body, rowsOf(top, TOP, 0));

  /** @param {Unit[] | null} matches */
  function show(matches) {
    top = matches ?? roots;
    element.hidden = !top.length;
    draw();
  }

  const titles = [t("Unit"), ...columns.map(([title]) => title)].map((title) =>
    h("th", { scope: "col" }, title),
  );
  const element = h(".table.tree", h("table", h("thead", h("tr", titles)), body));
  draw();
  return Object.assign(element, { show });
}
