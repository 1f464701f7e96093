// The fields of one tag in the source form. Only those that its purpose and protocol use are shown.

/** @import { ProtocolId } from "./protocols.js" */
/** @import { TagRow } from "./tag-rows.js" */
import { action } from "../lib/buttons.js";
import { h } from "../lib/dom.js";
import { field } from "../lib/forms.js";
import { PROTOCOLS } from "./protocols.js";
import { MEASUREMENT, PURPOSES } from "./tag-rows.js";

const TYPES = ["uint16", "int16", "uint32", "int32", "uint64", "int64", "float32", "float64", "string"];
const WORD_ORDERS = [
  [null, "Choose"],
  ["big", "High first (ABCD)"],
  ["little", "Low first (CDAB)"],
];
const BYTE_ORDERS = [
  [null, "Standard"],
  ["little", "Bytes swapped"],
];

/**
 * @param {(name: string) => unknown} at Gives a field's name in the form.
 * @param {TagRow} tag
 * @param {() => Promise<string | undefined>} browse Lets the admin pick an address.
 */
export function tagFields(at, tag, browse) {
  /** @type {(name: keyof TagRow, label: string, options?: object) => ReturnType<typeof field>} */
  const one = (name, label, options) => field(at(name), label, { value: tag[name], ...options });
  const types = [[null, "Choose"], ...new Set([...TYPES, tag.type ?? "uint16"])];
  const purpose = one("purpose", "Purpose", { type: "select", options: Object.entries(PURPOSES) });
  const name = one("name", "Name", { placeholder: "force" });
  const address = one("address", "Tag");
  const type = one("type", "Type", { type: "select", options: types });
  const wordOrder = one("wordOrder", "Word order", { type: "select", options: WORD_ORDERS });
  const byteOrder = one("byteOrder", "Byte order", { type: "select", options: BYTE_ORDERS });
  const length = one("length", "Characters", { type: "number" });
  const material = one("material", "Material", { placeholder: "steel" });
  const scale = one("scale", "Multiply by", { type: "number", placeholder: "1" });
  const codes = one("codes", "Codes", { type: "textarea", rows: 2, hint: " " });

  async function pickAddress() {
    const picked = await browse();
    if (!picked) return;
    address.control.value = picked;
    address.control.dispatchEvent(new Event("input", { bubbles: true }));
  }
  const browseButton = action("Browse", pickAddress, "browse");

  /** @param {ProtocolId} protocol */
  function update(protocol) {
    const [isModbus, chosen, chosenType] = [protocol === "modbus", purpose.read(), type.read() ?? ""];
    const isRegister = isModbus && !/^\s*(coil|discrete)|\.\d+\s*$|^\s*$/.test(address.control.value);
    address.control.placeholder = PROTOCOLS[protocol].addressExample;
    browseButton.hidden = isModbus;
    name.hidden = scale.hidden = chosen !== MEASUREMENT;
    type.hidden = isModbus ? !isRegister : !tag.type;
    byteOrder.hidden = !isRegister;
    wordOrder.hidden = !(isRegister && /32|64/.test(chosenType));
    length.hidden = !(isRegister && chosenType === "string");
    material.hidden = chosen !== "lot";
    codes.hidden = chosen !== "state" && chosen !== "fault";
    codes.querySelector(".hint").textContent =
      chosen === "state"
        ? "Write PackML, or a code and its mode on each line, such as: 1 running"
        : "A code and its text on each line, such as: 12 Die jam";
  }

  const fields = [purpose, name, address, browseButton, type, wordOrder, byteOrder, length, material, scale];
  return { element: h(".tag", h(".tag-fields", fields), codes), update };
}
