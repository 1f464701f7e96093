// Polyfills for what oidc-provider uses and Debian 12's Node.js 18 lacks. Import it before that is loaded.

import crypto from "node:crypto";
import { register } from "node:module";

globalThis.crypto ??= crypto.webcrypto;
globalThis.CryptoKey ??= crypto.webcrypto.CryptoKey;
URL.parse ??= (url, base) => (URL.canParse(url, base) ? new URL(url, base) : null);
if (!crypto.hash) register("./node18_crypto.mjs", import.meta.url);
