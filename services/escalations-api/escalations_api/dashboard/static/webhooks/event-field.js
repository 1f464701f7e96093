import { fill, h } from "../lib/dom.js";
import { field } from "../lib/forms.js";
import { words } from "../lib/parts.js";

const FLOOR = "Floor events";

const familyOf = ({ type, postable }) => (postable ? FLOOR : `${words(type.split(".")[0])} events`);

/** The catalog's types to tick, by family. A family is folded until one of its types is chosen. */
export function eventField(types, chosen) {
  const ordered = types.toSorted((a, b) => b.postable - a.postable);
  const options = ordered.map(({ type, description }) => [type, h("span", { title: description }, type)]);
  const events = field("events", "Send these events", { type: "choices", options, value: chosen });
  const families = Map.groupBy([...events.control.children], (_, index) => familyOf(ordered[index]));
  const isTicked = (label) => label.control.checked;
  const family = ([name, labels]) =>
    h("details", { open: name === FLOOR || labels.some(isTicked) }, h("summary", name), h(".types", labels));
  fill(events.control, [...families].map(family)).className = "events";
  return events;
}
