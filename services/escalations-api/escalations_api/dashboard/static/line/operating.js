// What the controls for a machine's lots, order and container share.

/** @import { Schema } from "../lib/api.js" */
import { t } from "../lib/i18n.js";
import { may } from "../lib/me.js";
import { toast } from "../lib/parts.js";

/** @typedef {{ siteId: string, lineId: string, machineId: string }} Place */
/** @typedef {Schema<"line-gateway", "Board">["line"]["file"]} LineFile */
/** @typedef {Schema<"line-gateway", "MachineView">} Machine */

/** @param {Place} place */
export const machinePath = ({ siteId, lineId, machineId }) =>
  /** @type {const} */ (
    `/api/lines/${encodeURIComponent(siteId)}/${encodeURIComponent(lineId)}/machines/${encodeURIComponent(machineId)}`
  );

/** @param {LineFile} line */
const peopleOf = ({ roles, machines }) => [
  roles.operator,
  roles.exit,
  ...roles.receivers,
  ...machines.flatMap(({ manualRole, rework }) => [manualRole ?? [], rework?.role ?? []].flat()),
];

/** @param {LineFile} line */
export const mayOperate = (line) => ["integrator", ...peopleOf(line)].some((role) => may(role, line));

/** For when the gateway answers before it has applied a change, with the machine as it still is. */
export const warnOfPendingChange = () =>
  toast(t("The change is saved, but the line has not taken it yet. It shows here once it has."), "warn");
