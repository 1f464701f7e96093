// The stream of changes to rows, which also tells whether Floorline can be reached at all.
//
// A browser allows a host only six connections, so one tab holds the stream and passes it on to the others.

import { abandonRequests, rows } from "./api.js";
import { report, setOffline } from "./buttons.js";
import { fromJson } from "./json.js";
import { me } from "./me.js";
import { session } from "./session.js";

const SILENCE_MS = 6000; // three pings
const GRACE_MS = 1500; // time enough to reach another replica unnoticed
const RETRY_MS = 1000;

const name = `floorline-stream-${me.csrf.slice(0, 12)}`;
const otherTabs = new BroadcastChannel(name);
const events = new EventTarget();

let heardAt = performance.now();
let offline = false;
let down = [];
let leading = null;
let source = null;
let retry;

/** `row` gives a row, `gone` gives `{id}`, `sync` means load again, `outages` gives the parts that are
 * `down` and their `causes`, and `offline` gives true or false. */
export const on = (type, listener) => events.addEventListener(type, ({ detail }) => listener(detail));

/** Whether this page is cut off, or a part of Floorline is not answering. */
export const mayLackNews = () => offline || down.length > 0;

const emit = (type, detail) => events.dispatchEvent(new CustomEvent(type, { detail }));

function show(isOffline) {
  if (offline === isOffline) return;
  offline = isOffline;
  setOffline(offline);
  emit("offline", offline);
  if (offline) emit("outages", { down: (down = []) });
}

function hear({ type, data }) {
  if (session.locked) return disconnect();
  if (type === "revoked") return session.keepDraft(false) ?? session.onEnd();
  if (type === "broke") return void (heardAt = Math.min(heardAt, performance.now() - SILENCE_MS + GRACE_MS));
  heardAt = performance.now();
  if (offline) abandonRequests();
  if (offline && type !== "sync") emit("sync");
  show(false);
  const detail = fromJson(data);
  if (type === "ping" || type === "sync") emit("outages", { ...detail, down: (down = detail.down ?? []) });
  emit(type, detail);
}

function share({ type, data }) {
  otherTabs.postMessage({ type, data });
  hear({ type, data });
}

function disconnect() {
  clearTimeout(retry);
  source?.close();
  source = null;
}

function connect() {
  disconnect();
  if (session.locked) return;
  source = new EventSource(rows.url("/api/stream"));
  for (const type of ["row", "gone", "sync", "ping", "revoked"]) source.addEventListener(type, share);
  source.onerror = () => {
    // A refused stream does not say why. An ordinary call finds out whether the session has ended.
    if (source.readyState === EventSource.CLOSED)
      rows.get("/api/me").catch((error) => report(error, () => {}));
    disconnect();
    share({ type: "broke" });
    retry = setTimeout(connect, RETRY_MS);
  };
}

/** Waits in line for the stream, or takes it from a tab that has been put to sleep. */
function lead(steal = false) {
  leading?.abort();
  const turn = (leading = new AbortController());
  const hold = () => new Promise(connect);
  navigator.locks.request(name, steal ? { steal } : { signal: turn.signal }, hold).catch(() => {
    if (leading !== turn) return;
    disconnect();
    lead();
  });
}

let takenAt = 0;

function watch() {
  const time = performance.now();
  if (time - heardAt < SILENCE_MS) return;
  show(true);
  if (document.hidden || time - takenAt < SILENCE_MS) return;
  takenAt = time;
  lead(true);
}

otherTabs.onmessage = ({ data }) => hear(data);
addEventListener("offline", () =>
  rows.get("/api/me").catch((error) => report(error, () => source?.onerror())),
);
setInterval(watch, 500);
lead();
