import { button } from "../lib/buttons.js";
import { fill, h, page } from "../lib/dom.js";
import { field } from "../lib/forms.js";
import { t, tc } from "../lib/i18n.js";
import { address, empty } from "../lib/parts.js";
import { found } from "../trace/found.js";

const wanted = field("q", t("Unit, carrier, container or lot"), { maxlength: 200, spellcheck: "false" });
const result = h("div");

function show() {
  const text = address.get("q")?.trim();
  wanted.control.value = text ?? "";
  if (document.activeElement === wanted.control) wanted.control.select(); // so that the next scan replaces it
  fill(
    result,
    text
      ? found(text)
      : empty(
          t("Scan or type a label"),
          t("A lot gives every unit that was made from it, and where each is now. A unit or a pallet gives every lot in it."),
        ),
  );
}

function go(text = "") {
  history.pushState(null, "", `?${new URLSearchParams({ q: text })}`);
  show();
}

function search(event) {
  event.preventDefault();
  go(wanted.read());
}

document.addEventListener("lookup", (event) => {
  event.preventDefault();
  go(event.detail);
});
addEventListener("popstate", show);

fill(
  page,
  h(
    "form.filters.lookup",
    { onsubmit: search, onscanned: search },
    wanted,
    button(tc("verb", "Trace"), null, "primary", { type: "submit" }),
  ),
  result,
);
show();
