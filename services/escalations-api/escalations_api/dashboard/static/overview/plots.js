// Bar plots. Their sizes are SVG attributes, since the content policy allows no inline style.

import { h, svg } from "../lib/dom.js";

const MOST_LABELS = 8;

/** The first of 2, 4, 6, 8, 10, 20… that reaches `value`. Its half is a whole number too. */
function ceiling(value) {
  const power = 10 ** Math.max(0, Math.floor(Math.log10(value || 1)));
  return [1, 2, 4, 6, 8, 10].map((step) => step * power).find((top) => top >= Math.max(2, value));
}

const legend = (series) =>
  series.length > 1 &&
  h(
    ".row.legend",
    series.map(({ key, name }) => h(`span.${key}`, name)),
  );

/**
 * Stacked columns over time. `series` is `[{key, name}]`, and each of `buckets` has a count under each key.
 */
export function columns(title, buckets, series, labelOf) {
  const total = (bucket) => series.reduce((sum, { key }) => sum + bucket[key], 0);
  const top = ceiling(Math.max(...buckets.map(total)));
  const width = 100 / buckets.length;
  const said = (bucket) =>
    `${labelOf(bucket)}: ${series.map(({ key, name }) => `${bucket[key]} ${name.toLowerCase()}`).join(", ")}`;

  function column(bucket, index) {
    let y = 100;
    const parts = series.map(({ key }) => {
      const height = (100 * bucket[key]) / top;
      y -= height;
      return svg(`rect.${key}`, {
        x: `${width * (index + 0.14)}%`,
        width: `${width * 0.72}%`,
        y: `${y}%`,
        height: `${height}%`,
      });
    });
    return svg("g", svg("title", said(bucket)), parts);
  }

  const every = Math.ceil(buckets.length / MOST_LABELS);
  const labels = buckets.map(
    (bucket, index) =>
      index % every === 0 &&
      svg("text.x", { x: `${width * (index + 0.5)}%`, y: "100%", dy: 18 }, labelOf(bucket)),
  );
  const grid = [0, 0.5, 1].map((share) => {
    const y = `${100 - 100 * share}%`;
    return [
      svg("line", { x1: 0, x2: "100%", y1: y, y2: y }),
      svg("text.y", { x: -8, y, dy: 4 }, (top * share).toLocaleString()),
    ];
  });
  const spoken = `${title}. ${buckets.filter(total).map(said).join("; ") || "None"}.`;
  return [
    h(
      ".plot",
      svg("svg", { role: "img", "aria-label": spoken }, grid, buckets.map(column), svg("g.labels", labels)),
    ),
    legend(series),
  ];
}

/** A list of `{name, note, value, tone, text}`, each with a bar as long as its value, which `text` puts in words. */
export function bars(items) {
  const most = Math.max(1, ...items.map(({ value }) => value));
  const bar = ({ name, note, value, tone = "", text = value.toLocaleString() }) =>
    h(
      `li.${tone}`,
      h("span", name, note && h("span.muted", " · ", note)),
      svg(
        "svg",
        { "aria-hidden": true },
        svg("rect", { width: `${(100 * value) / most}%`, height: "100%", rx: 3 }),
      ),
      h("strong", text),
    );
  return h("ul.bars.plain", items.map(bar));
}
