// The webhooks that are not up to date, as bars of the messages that their receivers lack.

/** @import { Schema } from "../lib/api.js" */

/** @param {Schema<"webhook-dispatcher", "Webhook">[]} webhooks */
export const webhooksBehind = (webhooks) =>
  webhooks
    .filter(({ status, backlog, givenUp }) => backlog || givenUp || status === "failing")
    .map(({ name, status, backlog, givenUp }) => {
      const troubles = [status !== "active" && status, givenUp && `${givenUp.toLocaleString()} given up`];
      const note = troubles.filter(Boolean).join(", ");
      return { name, note, tone: note ? "warn" : "", value: Number(backlog) + Number(givenUp) };
    });
