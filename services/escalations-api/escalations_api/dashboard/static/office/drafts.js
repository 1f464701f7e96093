// Keeps unsaved work when the page is left or its session ends.
//
// A draft may hold passwords, so it is never stored. The page stays open while the person signs in elsewhere.

import { button } from "../lib/buttons.js";
import { dialog } from "../lib/dialogs.js";
import { fill, h } from "../lib/dom.js";
import { me } from "../lib/me.js";
import { session } from "../lib/session.js";

const TIMEOUT_MS = 10_000;

/** @type {Set<{ element: Element, state: { unsaved: boolean } }>} */
const editors = new Set();
/** @type {HTMLDialogElement | undefined} */
let prompt;

const hasDraft = () => [...editors].some(({ element, state }) => state.unsaved && element.isConnected);

/**
 * @param {Element} element
 * @param {{ unsaved: boolean }} state
 */
export function protectDraft(element, state) {
  for (const editor of editors) {
    // A closed dialog would otherwise keep its passwords in memory.
    if (editor.element.matches("dialog:not([open])")) editors.delete(editor);
  }
  editors.add({ element, state });
}

/** Takes on the browser's present session if it is the same person's. Resolves to why not, or to nothing. */
async function resume() {
  const answer = await fetch("/session", { signal: AbortSignal.timeout(TIMEOUT_MS) }).catch(() => undefined);
  if (answer?.status === 401) return "You have not signed in yet.";
  const present = answer?.ok && (await answer.json().catch(() => undefined));
  if (!present) return "Floorline did not answer. Try again soon.";
  if (present.userId !== me.id) return `Somebody else is signed in. Sign in as ${me.name}.`;
  me.csrf = present.csrf;
  prompt?.close();
  prompt = undefined;
  return undefined;
}

function askToSignIn() {
  const error = h("p.error", { role: "alert" });
  prompt = dialog("Your session has ended", [
    h("p", "Your draft is still on this page. Sign in again in a new tab, then come back and save it."),
    h(
      ".row",
      h("a.button.primary", { href: "/", target: "_blank" }, "Sign in again"),
      button("I have signed in", async () => fill(error, await resume())),
    ),
    error,
  ]);
}

/** @param {boolean} isChange */
async function keepPage(isChange) {
  if (!(await resume())) return true;
  // Somebody who closed the prompt to read or copy the draft is not interrupted by each background read.
  if (!prompt || (isChange && !prompt.open)) askToSignIn();
  return false;
}

// A shared tablet locks whatever is on it, since the next person must not see it.
session.keepDraft = (isChange) => (hasDraft() && !me.tablet ? keepPage(isChange) : undefined);
addEventListener("beforeunload", (event) => hasDraft() && event.preventDefault());
