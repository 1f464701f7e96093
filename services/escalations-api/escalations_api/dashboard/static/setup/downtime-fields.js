// The line editor's fields for stops' reasons and the shift's target.

/** @import { Schema } from "../lib/api.js" */
import { h } from "../lib/dom.js";
import { field } from "../lib/forms.js";
import { more } from "../office/parts.js";

/** @param {Partial<Schema<"line-gateway", "Line">["file"]>} file */
export const downtimeFields = ({ downtime, targetOee }) =>
  more("Downtime and target", [
    field("downtime.reasons", "Reasons for a stop", {
      type: "list",
      value: downtime?.reasons,
      hint: "With commas between. The operator chooses one. With none, nobody is asked.",
    }),
    h(
      ".fields",
      field("downtime.askAfter", "Ask after", {
        value: downtime?.askAfter,
        placeholder: "2m",
        hint: "Shorter ones are small stops.",
      }),
      field("downtime.supervisor", "Role that may change a stop", {
        value: downtime?.supervisor,
        placeholder: "supervisor",
      }),
      field("targetOee", "Target OEE", {
        type: "number",
        value: targetOee?.valueOf(),
        placeholder: "0.85",
        hint: "For wall mode's target.",
      }),
    ),
  ]);
