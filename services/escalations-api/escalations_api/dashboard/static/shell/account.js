// The person's own dialog: their station, their password, and signing out.

import { gateway, request, rows } from "../lib/api.js";
import { action, button, report } from "../lib/buttons.js";
import { ask, dialog } from "../lib/dialogs.js";
import { h } from "../lib/dom.js";
import { field } from "../lib/forms.js";
import { t } from "../lib/i18n.js";
import { view } from "../lib/loading.js";
import { me } from "../lib/me.js";
import { toast } from "../lib/parts.js";
import { setStation } from "../lib/station.js";
import { lock } from "../tablet/lock-screen.js";
import { languageButtons } from "./language.js";

const STATION = "/api/me/station";

export const stationsOf = (line) => [
  ...new Set([...line.machines.map(({ machineId }) => machineId), ...line.roles.receivers, line.roles.exit]),
];

function changePassword() {
  const fields = [
    field("currentPassword", t("Current password"), {
      type: "password",
      autocomplete: "current-password",
      required: true,
    }),
    field("password", t("New password"), { type: "password", required: true, hint: t("At least 8 characters.") }),
  ];
  ask(t("Change password"), fields, t("Change password"), async (body) => {
    await rows.put("/api/me/password", body);
    toast(t("Your password is changed."));
  });
}

async function signOut() {
  await request("DELETE", "/session");
  if (me.tablet) lock();
  else location.assign("/");
}

export function setUpAccount(opener, label) {
  let station = null;
  let opened;

  function show(present) {
    station = present;
    setStation(present);
    label.textContent = station ? t("at {station}", { station: station.stationId }) : t("No station");
  }

  function stationButton({ siteId, lineId }, stationId) {
    const here = station?.stationId === stationId && station.siteId === siteId && station.lineId === lineId;
    const toggle = async () => {
      show(here ? await rows.delete(STATION) : await rows.put(STATION, { siteId, lineId, stationId }));
      opened.close();
      toast(here ? t("You left {station}.", { station: stationId }) : t("You are signed in at {station}.", { station: stationId }));
    };
    return action(here ? t("Leave {station}", { station: stationId }) : stationId, toggle, here ? "primary" : "");
  }

  const drawStations = (lines) =>
    lines.length
      ? lines.map((line) =>
          h(
            ".stack.tight",
            h("p.hint", `${line.siteId} / ${line.lineId}`),
            h(
              ".row",
              stationsOf(line).map((id) => stationButton(line, id)),
            ),
          ),
        )
      : h("p.muted", t("None of your roles is on a line yet."));

  opener.addEventListener("click", () => {
    const roles = [...new Set(me.grants.filter(({ access }) => access === "work").map(({ role }) => role))];
    const password = button(t("Change password"), () => {
      opened.close(); // it would cover the word that the password has been changed
      changePassword();
    });
    opened = dialog(me.fullName, [
      h(
        ".row.spread",
        h("p.muted", roles.length ? t("Roles: {roles}", { roles: roles.join(", ") }) : t("No roles yet")),
        h(
          ".row",
          languageButtons(),
          me.tablet ? button(t("Lock"), () => lock({ endsSession: true })) : password,
          action(t("Sign out"), signOut, "primary"),
        ),
      ),
      me.tablet
        ? h("p.hint", t("Locking keeps what you have claimed. Signing out releases it."))
        : [
            h("h3", t("Sign in at a station")),
            view(
              () => gateway.all("/api/lines"),
              (lines) => drawStations(lines.map(({ file }) => file)),
            ),
          ],
    ]);
  });

  rows.get("/api/me").then(
    (found) => show(found.station),
    (error) => report(error, () => {}),
  );
}
