// Keeps a part of a page up to date, and says so in that part when its service is down.

import { report } from "./buttons.js";
import { fill, h, redraw } from "./dom.js";
import { notice } from "./parts.js";

const RETRY_MS = 3000;

/**
 * Calls `load(isCurrent)` now and again every `everyMs`, while `element` is on a visible page. After an outage it
 * tries again by itself. Gives `refresh()`, and `trouble`, an element that holds the Problem while there is one.
 */
export function keepLoading(element, load, everyMs) {
  const trouble = h("div", { hidden: true });
  let timer;
  let turn = 0;

  function later(ms) {
    const due = () => (element.isConnected && !document.hidden ? refresh() : later(ms));
    const gone = element.closest("dialog:not([open])");
    if (ms && !gone) timer = setTimeout(due, ms);
  }

  async function refresh() {
    clearTimeout(timer);
    const mine = ++turn;
    const isCurrent = () => mine === turn;
    let problem = null;
    try {
      await load(isCurrent);
    } catch (error) {
      report(error, (failure) => (problem = failure));
    }
    if (!isCurrent()) return;
    // While the banner says that the connection is lost, a second message would only move the page.
    trouble.hidden = !problem || (problem.code === "no-connection" && Boolean(everyMs));
    redraw(trouble, problem?.message ?? "", (text) => text && notice(text, "warn"));
    later(problem && (problem.status === 0 || problem.status >= 500) ? RETRY_MS : everyMs);
  }

  queueMicrotask(refresh);
  return { refresh, trouble };
}

/** An element that shows `draw(await load())`. It is drawn again only if the data changed. It has `refresh()`. */
export function view(load, draw, { everyMs } = {}) {
  const content = h(".stack", h("p.muted", "Loading…"));
  const element = h(".stack");
  let loaded = false;
  const show = async (isCurrent) => {
    try {
      const data = await load();
      if (isCurrent()) redraw(content, data, draw);
      loaded ||= isCurrent();
    } finally {
      content.hidden = !loaded;
    }
  };
  const { refresh, trouble } = keepLoading(element, show, everyMs);
  return Object.assign(fill(element, trouble, content), { refresh });
}
