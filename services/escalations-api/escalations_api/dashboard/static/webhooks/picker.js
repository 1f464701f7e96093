// Chooses a variable. An id in the event opens onto its entity, and that one's ids onto theirs.

import { dialog } from "../lib/dialogs.js";
import { fill, h } from "../lib/dom.js";
import { field } from "../lib/forms.js";
import { toJson } from "../lib/json.js";

const MOST_LINKS = 4;
const MOST_FOUND = 100;

/** Every path of the event types, of the previewed event, and of the entities behind them. */
function pathsOf({ types, kinds, seen }) {
  const paths = new Set();
  function open(prefix, kind, through) {
    const { fields, opens } = kinds.find((each) => each.kind === kind);
    for (const name of fields) paths.add(`${prefix}.${name}`);
    if (through.length === MOST_LINKS) return;
    for (const next of opens)
      if (!through.includes(next)) open(`${prefix}.${next}`, next, [...through, next]);
  }
  for (const { name, opens } of types.flatMap(({ variables }) => variables)) {
    paths.add(name);
    if (opens) open(name.replace(/Id$/, ""), opens, [opens]);
  }
  return [...new Set([...paths, ...Object.keys(seen)])];
}

/** `types` are catalog entries, `kinds` the kinds of entity, and `seen` the previewed event's values. Gives a path, or nothing. */
export function pickVariable(known) {
  const paths = pathsOf(known);
  const { promise, resolve } = Promise.withResolvers();

  function choice(path, label) {
    const choose = () => {
      opened.close();
      resolve(path);
    };
    const example = Object.hasOwn(known.seen, path) && toJson(known.seen[path]);
    return h(
      "li",
      h(
        "button",
        { type: "button", "aria-label": path, onclick: choose },
        h("code", label),
        h("span.muted.small", example),
      ),
    );
  }

  function branch(prefix) {
    const below = paths
      .filter((path) => path.startsWith(prefix))
      .map((path) => path.slice(prefix.length).split("."));
    const groups = new Set(below.filter((steps) => steps.length > 1).map(([name]) => name));
    const leaves = below.filter(([name, ...rest]) => !rest.length && !groups.has(name));
    const group = (name) => {
      const isEntity = known.kinds.some(({ kind }) => kind === name);
      const summary = h("summary", h("code", name), isEntity && h("span.small", " linked record"));
      const ontoggle = ({ target }) =>
        target.children.length === 1 && target.append(branch(`${prefix}${name}.`));
      return h("li", h("details", { ontoggle }, summary));
    };
    return h(
      "ul.plain",
      leaves.map(([name]) => choice(prefix + name, name)),
      [...groups].map(group),
    );
  }

  const list = h(".picker", branch(""));
  function search() {
    const text = query.read()?.toLowerCase();
    const found = paths
      .filter((path) => path.toLowerCase().includes(text))
      .toSorted((a, b) => a.length - b.length);
    const none = h(
      "p.muted",
      "No variable has that name. A linked record's fields are listed once your systems have sent some.",
    );
    fill(
      list,
      !text
        ? branch("")
        : found.length
          ? h(
              "ul.plain",
              found.slice(0, MOST_FOUND).map((path) => choice(path, path)),
            )
          : none,
    );
  }
  const query = field("query", "Search", { oninput: search });
  const opened = dialog(
    "Choose a variable",
    known.types.length ? [query, list] : h("p", "Choose an event first. Its variables then appear here."),
    { onclose: () => resolve() },
  );
  query.control.focus();
  return promise;
}
