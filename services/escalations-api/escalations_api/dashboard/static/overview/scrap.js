// Scrap as bars: one for each reason, over all machines.

/** @import { Schema } from "../lib/api.js" */
import { scrapReasonOf } from "../lib/codes.js";
import { count } from "../lib/parts.js";

/** @param {Schema<"escalations-api", "Figures">["scrap"]} scrap */
export const scrapByReason = (scrap) =>
  [...Map.groupBy(scrap, ({ reason }) => reason)].map(([reason, alike]) => {
    const units = alike.reduce((sum, each) => sum + each.units, 0);
    const machines = [...new Set(alike.map(({ machine }) => machine))];
    return {
      name: scrapReasonOf(reason),
      note: `${count(units, "unit")} at ${machines.join(", ")}`,
      value: alike.reduce((sum, each) => sum + Number(each.quantity), 0),
      tone: "bad",
    };
  });
