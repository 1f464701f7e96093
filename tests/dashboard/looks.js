// Lists what is wrong with how a page looks: faint text, small targets, nameless controls, sideways scrolling.
() => {
  const faults = [];
  const root = [...document.querySelectorAll("dialog[open]")].at(-1) ?? document.body;
  const shown = (element) => element.checkVisibility({ visibilityProperty: true }) && !element.closest(".unseen");
  const named = (element) => `${element.tagName.toLowerCase()} "${(element.textContent || element.name).trim().slice(0, 40)}"`;
  const rgba = (colour) => colour.match(/[\d.]+/g).map(Number);

  function luminance(colour) {
    const [r, g, b] = rgba(colour).map((c) => (c / 255 <= 0.04045 ? c / 255 / 12.92 : ((c / 255 + 0.055) / 1.055) ** 2.4));
    return 0.2126 * r + 0.7152 * g + 0.0722 * b;
  }

  function ground(element) {
    const colour = getComputedStyle(element).backgroundColor;
    return rgba(colour)[3] === 0 ? ground(element.parentElement) : colour;
  }

  for (const element of [...root.querySelectorAll("*")].filter(shown)) {
    const isField = element.matches("input, select, textarea");
    const hasText = [...element.childNodes].some((node) => node.nodeType === Node.TEXT_NODE && node.data.trim());
    if (hasText || isField) {
      const style = getComputedStyle(element);
      const [dark, light] = [element instanceof SVGElement ? style.fill : style.color, ground(element)].map(luminance).sort((a, b) => a - b);
      const ratio = (light + 0.05) / (dark + 0.05);
      if (ratio < 4.5 && !element.matches('[type="checkbox"], [type="radio"]')) faults.push(`${named(element)} has a contrast of ${ratio.toFixed(2)}`);
    }
    if (isField && !element.labels.length && !element.ariaLabel) faults.push(`${named(element)} has no label`);
    if (element.role === "tab" && element.scrollWidth > element.clientWidth) faults.push(`${named(element)} runs into the next`);
    if (document.body.matches(".floor") && (isField || element.matches("a, button, summary"))) {
      const { width, height } = element.getBoundingClientRect();
      if (Math.min(width, height) < 64) faults.push(`${named(element)} is only ${width} by ${height}`);
    }
  }
  for (const box of [document.documentElement, root]) {
    if (box.scrollWidth > box.clientWidth) faults.push(`${box.tagName.toLowerCase()} scrolls sideways`);
  }
  return faults;
}
