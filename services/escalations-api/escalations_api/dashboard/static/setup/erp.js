// Setup's tab for the connection to the ERP, which is Plex or a script.

import { outbox } from "../lib/api.js";
import { button } from "../lib/buttons.js";
import { view } from "../lib/loading.js";
import { me } from "../lib/me.js";
import { card, empty, notice } from "../lib/parts.js";
import { editScriptConnection, scriptCard } from "./erp-script.js";
import { editConnection, plexCard } from "./plex.js";

/** Whether the ERP is connected and has let Floorline in, and how it stands. */
export async function erpStanding() {
  const { erp, outage } = await outbox.get("/api/sender");
  if (!erp) return [false, "Give Plex's address and account, or a script that books in your ERP."];
  if (outage) return [false, `Nothing gets through to ${erp.name}: ${outage.reason}`];
  return erp.verified
    ? [true, `${erp.name} has accepted the connection.`]
    : [
        false,
        `The connection is saved, but ${erp.name} has not answered yet. Check it, or send a first write.`,
      ];
}

export function erpSetup() {
  let [saves, savesChecked] = [0, 0];

  function refresh(saved = false) {
    if (saved) saves += 1;
    return shown.refresh();
  }

  async function load() {
    const { erp, outage } = await outbox.get("/api/sender");
    if (erp) me.erpName = erp.name;
    return {
      saves, // so that the view is drawn again even if only the password has changed
      isRejected: outage?.credentials,
      plex: erp?.kind === "plex" && (await outbox.get("/api/plex")),
      script: erp?.kind === "script" && (await outbox.get("/api/erp-script")),
    };
  }

  /** @param {Awaited<ReturnType<typeof load>>} loaded */
  function draw({ isRejected, plex, script }) {
    const isNew = saves > savesChecked;
    const rejection = `${me.erpName} has rejected the credentials. Nothing is tried until you save or check.`;
    const standing = isRejected && !isNew && notice(rejection, "bad");
    savesChecked = saves;
    if (plex) return plexCard(plex, refresh, isNew, standing);
    if (script) return scriptCard(script, refresh, isNew, standing);
    return card(
      null,
      empty(
        "No ERP is connected",
        "Plex needs its address and a web service account. Another ERP needs a script. Until then no write or move can be sent.",
        button("Connect Plex", async () => (await editConnection()) && refresh(true), "primary"),
        button("Connect another ERP", async () => (await editScriptConnection()) && refresh(true)),
      ),
    );
  }

  const shown = view(load, draw);
  return shown;
}
