// The dialog that imports people or workcenters from a spreadsheet's CSV, after a preview.

/** @import { Report } from "./sheet-preview.js" */
import { outbox, Problem, rows } from "../lib/api.js";
import { action, lock, report } from "../lib/buttons.js";
import { dialog } from "../lib/dialogs.js";
import { fill, h } from "../lib/dom.js";
import { notice, toast } from "../lib/parts.js";
import { textOf } from "./sheet-file.js";
import { drawPreview, rowsTo } from "./sheet-preview.js";

/**
 * Resolves to whether anything was imported.
 * @param {object} kind
 * @param {string} kind.plural
 * @param {string[]} kind.example The lines of a small CSV file, with every heading.
 * @param {(csv: string) => Promise<Report>} kind.preview
 * @param {(csv: string, revision: string) => Promise<Report>} kind.apply
 * @returns {Promise<boolean>}
 */
function importSheet({ plural, example, preview, apply }) {
  /** @type {{ csv: string, revision: string } | undefined} */
  let previewed;
  let turn = 0;
  /** @type {(imported: boolean) => void} */
  let resolve;
  const [trouble, shown, chosen] = [h("div"), h(".stack.import-preview"), h("span.muted")];
  /** @param {Problem} problem */
  const onProblem = (problem) => fill(trouble, notice(problem.message, "bad"));

  /** @param {Promise<string | undefined> | string} reading */
  async function showPreview(reading) {
    const mine = ++turn;
    previewed = undefined;
    lock(send, true);
    fill(trouble);
    fill(shown, h("p.muted", "Checking…"));
    try {
      const csv = await reading;
      const found = csv === undefined ? undefined : await preview(csv);
      if (mine !== turn) return;
      fill(shown, found && drawPreview(found));
      if (csv === undefined || !found) return;
      previewed = { csv, revision: found.revision };
      lock(send, rowsTo(found, "refuse") > 0 || rowsTo(found, "keep") === found.rows.length);
    } catch (failure) {
      if (mine !== turn) return;
      fill(shown);
      report(failure, onProblem);
    }
  }

  function onchange() {
    const file = input.files?.[0];
    if (!file) return;
    // A browser reports no change when the same file is chosen again, as it is after a correction.
    input.value = "";
    fill(chosen, file.name);
    void showPreview(textOf(file));
  }

  async function save() {
    if (!previewed) return;
    const { csv, revision } = previewed;
    try {
      const done = await apply(csv, revision);
      toast(`Imported: ${rowsTo(done, "add")} added, ${rowsTo(done, "change")} changed.`);
    } catch (failure) {
      if (failure instanceof Problem && failure.code === "preview-outdated") await showPreview(csv);
      throw failure;
    }
    resolve(true);
    opened.close();
  }

  const input = h("input", { type: "file", accept: ".csv,.txt,.tsv,text/csv", hidden: true, onchange });
  const choose = h("button.button", { type: "button", onclick: () => input.click() }, "Choose a CSV file");
  const send = action("Import", save, "primary", { onProblem });
  lock(send, true);
  const href = `data:text/csv,${encodeURIComponent(`\ufeff${example.join("\r\n")}\r\n`)}`;
  const content = [
    h(
      "p",
      `Headings, of which the first is required: ${example[0]?.replaceAll(",", ", ")}. `,
      h("a", { href, download: `${plural}.csv` }, "Download an example"),
    ),
    h("p.hint", 'An empty cell keeps what is stored, and the word "none" clears it. Nothing is deleted.'),
    h(".row.spread", h(".row", input, choose, chosen), send),
    trouble,
    shown,
  ];
  const opened = dialog(`Import ${plural}`, content, { wide: true, onclose: () => resolve(false) });
  return new Promise((settle) => {
    resolve = settle;
  });
}

export const importPeople = () =>
  importSheet({
    plural: "people",
    example: [
      "User name,Full name,Email,Language,Badge,Roles,Disabled",
      "ana,Ana Núñez,,es,40012345,line-operator at site-1/line-1; packer,no",
      "ben,Ben Carter,ben@example.com,en,,approver; quality,no",
    ],
    preview: (csv) => rows.post("/api/imports/people/preview", { csv }),
    apply: (csv, revision) => rows.post("/api/imports/people", { csv, revision }),
  });

export const importWorkcenters = () =>
  importSheet({
    plural: "workcenters",
    example: [
      "Workcenter,Site,Plex key,Plex code,Active,Needs an operator,Max quantity,Needs approval,Scrap reasons,Statuses",
      "Cutting,site-1,61,CUT,yes,no,500,scrap,Burr; Crack,Production=1; Idle=2",
    ],
    preview: (csv) => outbox.post("/api/imports/workcenters/preview", { csv }),
    apply: (csv, revision) => outbox.post("/api/imports/workcenters", { csv, revision }),
  });
