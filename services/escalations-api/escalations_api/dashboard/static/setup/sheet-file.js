// Turns a chosen CSV file into text. Excel saves plain CSV in a code page that the file does not name.

import { Problem } from "../lib/api.js";
import { ask } from "../lib/dialogs.js";
import { h } from "../lib/dom.js";
import { field } from "../lib/forms.js";

const MAX_BYTES = 1_000_000;
const UNREADABLE = "\ufffd";
const CODE_PAGES = {
  "windows-1252": "Windows, Western",
  "windows-1250": "Windows, Central European",
  macintosh: "Mac",
};

/**
 * A byte order mark, which Excel's Unicode formats have, outranks `encoding`.
 * @type {(file: File, encoding: string) => Promise<string>}
 */
const read = (file, encoding) =>
  new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(String(reader.result));
    reader.onerror = () => reject(new Problem({ detail: `${file.name} cannot be read. Choose it again.` }));
    reader.readAsText(file, encoding);
  });

/** @param {string} text */
const linesOf = (text) => text.split(/\r\n?|\n/);

/**
 * Asks which code page reads the file's accented words rightly.
 * @type {(file: File, line: number) => Promise<string | undefined>}
 */
async function askForCodePage(file, line) {
  const options = await Promise.all(
    Object.entries(CODE_PAGES).map(async ([encoding, name]) => {
      const words = (await read(file, encoding)).split(/[\s,;"|]+/).filter((word) => /[^ -~]/.test(word));
      return [encoding, `${[...new Set(words)].slice(0, 4).join(" ").slice(0, 60)} (${name})`];
    }),
  );
  const content = [
    h("p", `Line ${line} has accents, and the file does not say how they are stored.`),
    field("encoding", "Which of these is spelt right?", {
      type: "choice",
      options,
      value: options[0]?.[0],
      hint: "If none is, save the file again as CSV UTF-8.",
    }),
  ];
  return ask("Check the accents", content, "Continue", (/** @type {{ encoding: string }} */ { encoding }) =>
    read(file, encoding),
  );
}

/**
 * Gives nothing if the person closes the question about accents.
 * @param {File} file
 */
export async function textOf(file) {
  if (file.size > MAX_BYTES) throw new Problem({ detail: "A file has at most 1 MB. Split it." });
  const text = await read(file, "utf-8");
  if (text.includes("\0")) {
    throw new Problem({
      detail: `${file.name} is not a CSV file. In Excel, choose Save As, then CSV UTF-8.`,
    });
  }
  const unreadable = linesOf(text).findIndex((line) => line.includes(UNREADABLE));
  return unreadable < 0 ? text : askForCodePage(file, unreadable + 1);
}
