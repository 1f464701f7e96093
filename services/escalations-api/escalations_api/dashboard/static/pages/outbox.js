import { outbox } from "../lib/api.js";
import { button } from "../lib/buttons.js";
import { ask } from "../lib/dialogs.js";
import { fill, h, page, tools } from "../lib/dom.js";
import { field } from "../lib/forms.js";
import { withLocalTimes } from "../lib/i18n.js";
import { view } from "../lib/loading.js";
import { me } from "../lib/me.js";
import { address, notice, tabs } from "../lib/parts.js";
import { when } from "../lib/time.js";
import { nounOf } from "../outbox/decisions.js";
import { openEntry } from "../outbox/details.js";
import { entryList } from "../outbox/list.js";

const REFRESH_MS = 3000;

function pause() {
  const effect = h(
    "p",
    "Writes and moves are still accepted, and stay queued until somebody resumes. Calls that are under way finish.",
  );
  return ask(`Pause sending to ${me.erpName}`, [effect, field("note", "Why")], "Pause", (body) =>
    outbox.post("/api/sender/pause", body),
  );
}

function resume({ afterRestore, since }) {
  const effect = afterRestore
    ? notice(
        `The database was restored. First settle whatever is already in ${me.erpName}, or it will be booked twice.`,
        "warn",
      )
    : h("p", `Everything that is queued goes to ${me.erpName}, in order.`);
  return ask(`Resume sending to ${me.erpName}`, effect, "Resume", () => outbox.post("/api/sender/resume", { since }));
}

function drawSender({ plexIsSetUp, paused, outage }) {
  const change = async () => (await (paused ? resume(paused) : pause())) && sender.refresh();
  fill(
    tools,
    me.isAdmin && button(paused ? "Resume sending" : "Pause sending", change, paused ? "primary" : ""),
  );
  const setUp = me.isAdmin
    ? h("a", { href: "/setup?tab=erp" }, "Open the connection")
    : "Tell an admin.";
  return [
    !plexIsSetUp && notice(["Plex is not set up, nor is another ERP, so nothing can be sent. ", setUp], "warn"),
    paused && notice(["Paused since ", when(paused.since), ". ", withLocalTimes(paused.reason)], "warn"),
    outage &&
      notice(
        [
          `Waiting for ${me.erpName} since `,
          when(outage.since),
          ". ",
          outage.reason,
          " ",
          outage.credentials && setUp,
        ],
        "warn",
      ),
  ];
}

const sender = view(() => outbox.get("/api/sender"), drawSender, { everyMs: REFRESH_MS });
sender.classList.add("aside");

const id = address.get("id");
if (id) address.set({ tab: `${nounOf({ id })}s` });
fill(page, sender, tabs({ Writes: () => entryList("write"), Moves: () => entryList("move") }, "tab"));
if (id) openEntry(id, sender.refresh);
