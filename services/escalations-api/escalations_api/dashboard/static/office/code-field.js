import { h } from "../lib/dom.js";
import { field } from "../lib/forms.js";

/** A field for source text, with line numbers. `write(text)` replaces the selection, and `showLine(n)` selects a line. */
export function codeField(name, label, options) {
  const element = field(name, label, { type: "code", wrap: "off", ...options });
  const area = element.control;
  const numbers = h("pre", { "aria-hidden": true });
  const box = h(".source", numbers);
  area.replaceWith(box);
  box.append(area);

  const follow = () => (numbers.scrollTop = area.scrollTop);
  const number = () => {
    numbers.textContent = area.value
      .split("\n")
      .map((_, index) => index + 1)
      .join("\n");
    follow();
  };
  area.addEventListener("input", number);
  area.addEventListener("scroll", follow);
  number();

  function write(text) {
    area.setRangeText(text, area.selectionStart, area.selectionEnd, "end");
    area.dispatchEvent(new Event("input", { bubbles: true }));
    area.focus();
  }

  function showLine(line) {
    const lines = area.value.split("\n");
    const start = lines.slice(0, line - 1).reduce((length, text) => length + text.length + 1, 0);
    area.setSelectionRange(start, start + (lines[line - 1]?.length ?? 0));
    area.scrollTop = (line - 4) * parseFloat(getComputedStyle(area).lineHeight);
  }

  return Object.assign(element, { write, showLine });
}
