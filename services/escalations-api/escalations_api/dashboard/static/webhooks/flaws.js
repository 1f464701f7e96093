// Templates whose JSON or XML is not well formed.

/** @import { Schema } from "../lib/api.js" */
import { Problem, webhooks } from "../lib/api.js";
import { confirm } from "../lib/dialogs.js";

/** @param {Schema<"webhook-dispatcher", "SyntaxProblem">} flaw */
export const flawText = ({ line, column, message }) =>
  `Not well formed at line ${line}, column ${column}: ${message}`;

/**
 * Whether to go on and save. It tries the payload afresh, since the live preview lags behind the typing.
 * @param {Schema<"webhook-dispatcher", "WebhookDraft">} draft A payload, and the event to try it on.
 */
export async function confirmIfFlawed(draft) {
  const preview = await webhooks.post("/api/webhooks/preview", draft).catch((error) => {
    // Saving reports a mistake in the draft beside its field.
    if (error instanceof Problem && error.status === 422) return null;
    throw error;
  });
  if (!preview?.flaw) return true;
  const consequence = `${flawText(preview.flaw)}. The receiver will probably refuse every message.`;
  return Boolean(
    await confirm("Save a template that is not well formed?", consequence, "Save anyway", () => true),
  );
}
