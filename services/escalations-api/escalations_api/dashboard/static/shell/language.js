// The buttons with which a person chooses their own language.

import { rows } from "../lib/api.js";
import { action } from "../lib/buttons.js";
import { language } from "../lib/i18n.js";
import { languages } from "../lib/languages.js";

/** @param {[string, string]} choice */
function languageButton([code, name]) {
  const choose = async () => {
    await rows.put("/api/me/language", { language: code });
    location.reload();
  };
  const button = action(name, choose);
  button.lang = code;
  return button;
}

export const languageButtons = () => languages.filter(([code]) => code !== language).map(languageButton);
