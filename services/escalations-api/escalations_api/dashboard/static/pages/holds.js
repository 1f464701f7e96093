import { holdList } from "../holds/list.js";
import { oneHold } from "../holds/one.js";
import { fill, page } from "../lib/dom.js";
import { address } from "../lib/parts.js";

const id = address.get("id");
fill(page, id ? oneHold(id) : holdList());
