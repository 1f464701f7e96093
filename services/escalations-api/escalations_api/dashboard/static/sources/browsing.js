// A dialog that walks through a PLC's tags, to pick one.

/** @import { Schema } from "../lib/api.js" */
import { action } from "../lib/buttons.js";
import { dialog } from "../lib/dialogs.js";
import { fill, h } from "../lib/dom.js";
import { empty, notice } from "../lib/parts.js";
import { table } from "../lib/tables.js";

/** @typedef {Schema<"line-gateway", "Listing">} Listing */
/** @typedef {Schema<"line-gateway", "ListedTag">} Item */

/**
 * Gives the address that was picked, or undefined if the dialog was closed.
 * @param {Listing} top
 * @param {(folder?: string) => Promise<Listing>} list
 * @returns {Promise<string | undefined>}
 */
export function pickTag(top, list) {
  return new Promise((resolve) => {
    const content = h(".stack");
    const opened = dialog("Choose a tag", content, { wide: true, onclose: () => resolve(undefined) });

    /**
     * @param {Listing} listing
     * @param {Item[]} folders The way from the top to this listing.
     */
    function show({ items, failure, truncated }, folders) {
      /** @param {Item[]} to */
      const open = async (to) => show(await list(to.at(-1)?.address), to);
      /** @param {Item} item */
      function buttonFor(item) {
        const pick = () => {
          resolve(item.address);
          opened.close();
        };
        if (item.isFolder)
          return action("Open", () => open([...folders, item]), "small", {
            "aria-label": `Open ${item.name}`,
          });
        return item.type && action("Choose", pick, "small", { "aria-label": `Choose ${item.name}` });
      }
      /** @type {[string, (item: Item) => unknown, string?][]} */
      const columns = [
        ["Name", ({ name }) => name],
        ["Address", ({ address, isFolder }) => !isFolder && address, "mono"],
        ["Type", ({ type, isFolder }) => (isFolder ? "Folder" : (type ?? "Cannot be read"))],
        ["Choice", buttonFor, "actions"],
      ];
      fill(
        content,
        folders.length > 0 &&
          h(
            ".row",
            action("Up", () => open(folders.slice(0, -1)), "small"),
            h("strong", folders.map(({ name }) => name).join(" / ")),
          ),
        failure ? notice(failure.cause, "bad") : table(columns, items, empty("Nothing is here", "")),
        truncated && notice(`Only the first ${items.length} are listed. Type the address of any other.`),
      );
    }
    show(top, []);
  });
}
