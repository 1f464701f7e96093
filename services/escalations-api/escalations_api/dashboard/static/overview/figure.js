// One large figure on a card.

import { h } from "../lib/dom.js";

/**
 * @param {string} name
 * @param {string} value
 * @param {string} note
 */
export const figure = (name, value, note, tone = "") =>
  h(".card.figure", h("h2", name), h("strong", value), h(`p.${tone}`, note));
