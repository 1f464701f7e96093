// The script of a shared tablet that is loaded with nobody signed in.

import { listenToWedge } from "../scan/wedge.js";
import { sortScan } from "./badge-scans.js";
import { lock } from "./lock-screen.js";

lock({ error: document.body.dataset.error });

listenToWedge({
  ignores: ({ target }) => target instanceof HTMLInputElement && target.type === "password",
  started() {},
  grew() {},
  scanned(text, { target }) {
    if (target instanceof HTMLInputElement) target.value = "";
    sortScan(text);
  },
  touched() {},
});
