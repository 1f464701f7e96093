// Keeps a part of a page up to date, and says so in that part when its service is down.

import { report } from "./buttons.js";
import { fill, h, redraw } from "./dom.js";
import { t } from "./i18n.js";
import { notice } from "./parts.js";
import { whenReleased, whenStill } from "./steady.js";

const RETRY_MS = 3000;

const due = new WeakMap();
const wake = (weakly, ms) => due.get(weakly.deref())?.(ms);

/**
 * Calls `load(isCurrent)` now and again every `everyMs`, while `element` is on a visible page. After an
 * outage it tries again by itself. Gives `refresh()`, and `trouble`, an element that holds the Problem while
 * there is one.
 */
export function keepLoading(element, load, everyMs) {
  const trouble = h("div", { hidden: true });
  let timer;
  let turn = 0;
  let everLoaded = false;

  // An element that is off the page may come back, as a tab does. The timer must not keep it from being
  // collected.
  function later(ms) {
    if (ms) timer = setTimeout(wake, ms, new WeakRef(element), ms);
  }

  due.set(element, (ms) => (element.isConnected && !document.hidden ? refresh() : later(ms)));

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
    // The banner tells of a lost connection. A second message above what is already shown would only move it.
    trouble.hidden = !problem || (problem.code === "no-connection" && everLoaded);
    everLoaded ||= !problem;
    redraw(trouble, problem?.message ?? "", (text) => text && notice(text, "warn"));
    later(problem && (problem.status === 0 || problem.status >= 500) ? RETRY_MS : everyMs);
  }

  queueMicrotask(refresh);
  return { refresh, trouble };
}

/**
 * An element that shows `draw(await load())`. It is drawn again only if the data changed. It has `refresh()`.
 */
export function view(load, draw, { everyMs } = {}) {
  const content = h(".stack", h("p.muted", t("Loading…")));
  const element = h(".stack");
  let [loaded, asked] = [false, false];
  const show = async (isCurrent) => {
    try {
      const data = await load();
      await (loaded && everyMs && !asked ? whenStill : whenReleased)(content);
      if (!isCurrent()) return;
      redraw(content, data, draw);
      [loaded, asked] = [true, false];
    } finally {
      content.hidden = !loaded;
    }
  };
  const { refresh, trouble } = keepLoading(element, show, everyMs);
  const refreshNow = () => {
    asked = true;
    return refresh();
  };
  return Object.assign(fill(element, trouble, content), { refresh: refreshNow });
}
