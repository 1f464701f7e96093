// Builds elements. Text only ever becomes a text node, so nobody's words can turn into markup.

import { toJson } from "./json.js";

const SVG = "http://www.w3.org/2000/svg";

/** h("a.button.primary", {href, onclick}, "Open"). The attributes may be left out, and so may any child. */
export function h(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  return build(document.createElement(tag || "div"), classes, rest);
}

export function svg(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  return build(document.createElementNS(SVG, tag), classes, rest);
}

function build(element, classes, rest) {
  const attributes = rest[0]?.constructor === Object ? rest.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (value == null || (value === false && !name.startsWith("aria-"))) continue;
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else element.setAttribute(name, value === true && !name.startsWith("aria-") ? "" : value);
  }
  element.classList.add(...classes.filter(Boolean));
  return fill(element, rest);
}

/** Replaces an element's children. Lists are flattened; null, false and "" are left out. */
export function fill(element, ...children) {
  element.replaceChildren(
    ...children.flat(Infinity).filter((child) => child != null && child !== false && child !== ""),
  );
  return element;
}

const drawn = new WeakMap();

/** Fills the element only if `data` differs from last time, so a poll keeps the focus and the selection. */
export function redraw(element, data, draw) {
  const signature = toJson(data);
  if (drawn.get(element) === signature) return;
  drawn.set(element, signature);
  fill(element, draw(data));
}

/** Makes these the parent's children, touching only those that are out of place. */
export function arrange(parent, children) {
  const wanted = new Set(children);
  for (const child of [...parent.children]) if (!wanted.has(child)) child.remove();
  let next = parent.firstElementChild;
  for (const child of children) {
    if (child === next) next = next.nextElementSibling;
    else parent.insertBefore(child, next);
  }
}

let ids = 0;
export const uniqueId = () => `id-${++ids}`;

/** Where a page puts its content, and the place beside its title. */
export const page = document.getElementById("page");
export const tools = document.getElementById("tools");
