// `node:crypto` with `hash`, and the module hook that puts it in the original's place.
// A built-in module cannot be given another named export.

import { createHash } from "node:crypto";

export * from "node:crypto";

export const hash = (algorithm, data, encoding = "hex") =>
  createHash(algorithm).update(data).digest(encoding);

export function resolve(specifier, context, next) {
  const isReplaced = specifier === "node:crypto" && context.parentURL?.includes("/oidc-provider/");
  return next(isReplaced ? import.meta.url : specifier, context);
}
