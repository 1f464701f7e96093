import { hooks, path } from "../lib/api.js";
import { button } from "../lib/buttons.js";
import { h } from "../lib/dom.js";
import { view } from "../lib/loading.js";
import { address, badge, empty, toast } from "../lib/parts.js";
import { table } from "../lib/tables.js";
import { when } from "../lib/time.js";
import { deleteButton, intro, opener } from "../office/parts.js";
import { versioned, without } from "../office/versions.js";
import { editScript } from "./editor.js";
import { isErpScript, newErpScript } from "./erp.js";

async function load() {
  const [scripts, all] = await Promise.all([hooks.all("/api/scripts"), hooks.all("/api/hooks")]);
  return scripts
    .map((script) => ({ ...script, usedBy: all.filter(({ scriptId }) => scriptId === script.id) }))
    .toSorted((a, b) => a.name.localeCompare(b.name));
}

export function scriptList() {
  async function open(script) {
    const saved = await editScript(script, script?.usedBy?.[0]);
    if (!saved) return;
    toast(`${saved.name} is saved as version ${saved.version}.`);
    list.refresh();
  }

  // The list may be hours old.
  const openLatest = async (listed) => open({ ...listed, ...(await hooks.get(path`/api/scripts/${listed.id}`)) });

  const usedBy = ({ usedBy, functions }) =>
    isErpScript({ functions })
      ? h("a", { href: "/setup?tab=erp" }, "For an ERP connection")
      : usedBy.length
      ? h("a", { href: "/hooks" }, `Hook ${usedBy.map(({ number }) => number).join(", ")}`)
      : h("a.muted", { href: "/hooks" }, "No hook yet");
  const columns = [
    [
      "Script",
      (script) =>
        h(
          ".row",
          opener(script.name, () => openLatest(script)),
          !script.active && badge("Inactive"),
        ),
    ],
    ["Version", ({ version }) => version],
    ["Used by", usedBy],
    ["Changed", ({ updatedAt }) => when(updatedAt)],
    [
      "Actions",
      ({ id, name, ...script }) => [
        h("a.button.small", { href: path`/executions?scriptId=${id}` }, "Executions"),
        deleteButton(name, "Its versions go with it. Its executions stay.", () =>
          versioned(hooks, path`/api/scripts/${id}`, { name, ...script }, { editable: without("functions", "usedBy") }).delete().then(list.refresh),
        ),
      ],
      "actions",
    ],
  ];

  function draw(scripts) {
    const linked = address.get("id");
    const example = address.get("example");
    address.set({ id: null, example: null });
    const script = scripts.find(({ id }) => id === linked);
    if (example) newErpScript(example).then(open);
    else if (script || linked === "new") open(script);
    else if (linked) toast("That script has been deleted.", "warn");
    return table(
      columns,
      scripts,
      empty("No scripts yet", "Write one, try it, and then give it to a transaction hook."),
    );
  }

  const list = view(load, draw);
  return [
    intro(
      "JavaScript with a main(context), which hooks run, or with a book(context), which connects an ERP. Each save is a new version.",
      button("New ERP script", () => newErpScript().then(open)),
      button("New script", () => open(), "primary"),
    ),
    list,
  ];
}
