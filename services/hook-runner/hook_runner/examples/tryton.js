// Books production and scrap in Tryton 8.2, through its REST API.
// It needs the secret "tryton-key", and Tryton's host among the allowed hosts.

const SETTINGS = {
  url: "https://tryton.example.com/DATABASE",
  company: 1, // the company's id
  warehouse: "WH", // the warehouse's code
  scrapLocation: "Lost and Found", // the name of a location of that type
  products: { "press-7": "BRACKET" }, // the code of the product that each workcenter makes
};

/** The model that holds each kind of write, and the action that takes a record out of each state. */
const WORKFLOWS = {
  production: {
    model: "production",
    actions: { draft: "wait", waiting: "assign_try", assigned: "run", running: "do" },
    moves: "outputs",
  },
  scrap: {
    model: "stock.shipment.internal",
    actions: { draft: "wait", waiting: "assign_try", assigned: "do" },
    moves: "moves",
  },
};

/** @typedef {{model: string, actions: Record<string, string>, moves: string}} Workflow */

/**
 * A booking takes several calls, and any may be the last. So the record carries Floorline's id as its
 * reference, and a later attempt takes up an unfinished one. Stock changes only in the last call.
 * @param {ErpContext} context
 */
function book(context) {
  return explained(() => {
    const workflow =
      workflowOf(context) ?? refuse(`the Tryton script books no ${context.kind.replaceAll("_", " ")}`);
    const record = doneRecord(workflow, context);
    if (!isAsRequested(workflow, record, context))
      return { outcome: "unconfirmed", reason: mismatch(record) };
    return { outcome: "booked", ...numbersOf(record) };
  });
}

/**
 * An unfinished record has moved no stock, so it counts as not found.
 * @param {ErpContext} context
 */
function find(context) {
  const workflow = workflowOf(context);
  const record = workflow && recordOf(workflow, context);
  if (!workflow || record?.state !== "done") return { outcome: "not_found" };
  if (!isAsRequested(workflow, record, context)) return { outcome: "cannot_tell", reason: mismatch(record) };
  return { outcome: "found", ...numbersOf(record) };
}

function check() {
  warehouse();
  scrapLocation();
  return { outcome: "ok" };
}

// The records

/** @type {(context: ErpContext) => Workflow | undefined} */
const workflowOf = ({ kind }) => (kind === "production" || kind === "scrap" ? WORKFLOWS[kind] : undefined);

/** @param {Workflow} workflow */
const fieldsOf = ({ moves }) => ["number", "state", `${moves}.quantity`, `${moves}.lot.number`];

/** @param {any} record */
const numbersOf = (record) => ({ reference: record.number, container: record.outputs?.[0]?.lot?.number });

/** @type {(workflow: Workflow, context: ErpContext) => any} */
function recordOf(workflow, { id }) {
  const domain = [
    ["reference", "=", id],
    ["state", "!=", "cancelled"],
  ];
  const records = search(workflow.model, domain, fieldsOf(workflow));
  return records.find((record) => record.state === "done") ?? records[0];
}

/**
 * A hook or an admin may have changed the request since the record was made.
 * Reserving stock splits a move among the places that hold the lot.
 * @type {(workflow: Workflow, record: any, context: ErpContext) => boolean}
 */
function isAsRequested(workflow, record, context) {
  /** @type {any[]} */
  const moves = record[workflow.moves];
  const total = moves.reduce((sum, move) => sum + move.quantity, 0);
  return (
    total.toPrecision(15) === context.request.quantity.toPrecision(15) &&
    moves.every((move) => move.lot?.number === lotNumberOf(context))
  );
}

/** @param {any} record */
const mismatch = (record) => `${record.number} has this id and is done, but for another request`;

/** @type {(workflow: Workflow, context: ErpContext) => any} */
function doneRecord(workflow, context) {
  try {
    const record = takeUp(workflow, context) ?? post(workflow.model, newRecord(context), fieldsOf(workflow));
    if (context.kind === "scrap") addNote(workflow, record, context.request.reason);
    return finish(workflow, record);
  } catch (/** @type {any} */ error) {
    // Tryton also refuses a step if an earlier attempt's late request has just finished the record.
    const record = error.outcome === "refused" && recordOf(workflow, context);
    if (record?.state === "done") return record;
    throw error;
  }
}

/**
 * The record that an earlier attempt left. An unfinished one for another request is cancelled.
 * @type {(workflow: Workflow, context: ErpContext) => any}
 */
function takeUp(workflow, context) {
  const record = recordOf(workflow, context);
  if (!record || record.state === "done" || isAsRequested(workflow, record, context)) return record;
  // Cancelling a running production takes a right that Floorline's user need not have.
  act(workflow, record, record.state === "running" ? "wait" : "cancel");
  return takeUp(workflow, context);
}

/** @type {(workflow: Workflow, record: any, message: string) => void} */
function addNote({ model }, { id }, message) {
  ensure("ir.note", { resource: `${model},${id}`, message });
}

/** @type {(workflow: Workflow, record: any) => any} */
function finish(workflow, record) {
  if (record.state === "done") return record;
  const action = workflow.actions[record.state];
  const next = action ? act(workflow, record, action) : record;
  if (next.state !== record.state) return finish(workflow, next);
  // With too little stock, assign_try reserves what there is and reports no error.
  act(workflow, record, "cancel");
  return refuse(
    action === "assign_try" ? "there is not enough in stock" : `${record.number} is ${record.state}`,
  );
}

/** @param {ErpContext} context */
const lotNumberOf = ({ kind, request, unitId, id }) =>
  kind === "scrap" ? request.container : (unitId ?? id);

/** @param {ErpContext} context */
function newRecord(context) {
  const common = { company: SETTINGS.company, reference: context.id };
  return { ...common, ...(context.kind === "scrap" ? newScrap(context) : newProduction(context)) };
}

/**
 * A production with one output, in a lot that stands for the container. It consumes nothing.
 * @param {ErpContext} context
 */
function newProduction(context) {
  const { workcenter } = context.details;
  const code = new Map(Object.entries(SETTINGS.products)).get(workcenter);
  if (!code) refuse(`the script's settings give no product for the workcenter ${workcenter}`);
  const product = one("product.product", [["code", "=", code]], ["default_uom"], `product ${code}`);
  const company = one("company.company", [["id", "=", SETTINGS.company]], ["currency"], "such company");
  const place = warehouse();
  const lot = ensure("stock.lot", { product: product.id, number: lotNumberOf(context) });
  const made = { product: product.id, unit: product.default_uom, quantity: context.request.quantity };
  const output = {
    ...made,
    company: company.id,
    lot: lot.id,
    from_location: place.production_location,
    to_location: place.production_output_location ?? place.storage_location,
    unit_price: { __class__: "Decimal", decimal: "0" },
    currency: company.currency,
  };
  return {
    ...made,
    warehouse: place.id,
    location: place.production_location,
    outputs: [["create", [output]]],
  };
}

/**
 * An internal shipment of the container's lot, from storage to the scrap location.
 * @param {ErpContext} context
 */
function newScrap({ request }) {
  const domain = [["number", "=", request.container]];
  const lot = one("stock.lot", domain, ["product.default_uom"], `lot ${request.container}`);
  const route = { from_location: warehouse().storage_location, to_location: scrapLocation().id };
  const move = {
    ...route,
    company: SETTINGS.company,
    product: lot.product.id,
    unit: lot.product.default_uom,
    lot: lot.id,
    quantity: request.quantity,
  };
  return { ...route, moves: [["create", [move]]] };
}

function warehouse() {
  const domain = [
    ["type", "=", "warehouse"],
    ["code", "=", SETTINGS.warehouse],
  ];
  const fields = ["storage_location", "production_location", "production_output_location"];
  return one("stock.location", domain, fields, `warehouse ${SETTINGS.warehouse}`);
}

function scrapLocation() {
  const domain = [
    ["type", "=", "lost_found"],
    ["name", "=", SETTINGS.scrapLocation],
  ];
  return one("stock.location", domain, ["id"], `location ${SETTINGS.scrapLocation}`);
}

// Tryton's REST API

/** @type {(model: string, domain: unknown[], fields: string[]) => any[]} */
function search(model, domain, fields) {
  const url = urlOf(model, fields);
  url.searchParams.set("d", base64Json(domain));
  return answerOf(http.get(url, { headers: headers(), readOnly: true }));
}

/** @type {(model: string, domain: unknown[], fields: string[], what: string) => any} */
function one(model, domain, fields, what) {
  const found = search(model, domain, fields);
  return found.length === 1 ? found[0] : refuse(`there is ${found.length ? "more than one" : "no"} ${what}`);
}

/**
 * The record with these values, which is created if there is none.
 * @type {(model: string, values: object) => any}
 */
function ensure(model, values) {
  const domain = Object.entries(values).map(([name, value]) => [name, "=", value]);
  return search(model, domain, ["id"])[0] ?? post(model, values, ["id"]);
}

/** @type {(path: string, body: object, fields: string[]) => any} */
function post(path, body, fields) {
  const response = http.post(urlOf(path, fields), body, { headers: headers() });
  // A search has just got through, so this is no outage, which would hold up the workcenter for ever.
  if (response.status === 403) refuse(`${path} is forbidden (403), by the user's rights or by a firewall`);
  return answerOf(response);
}

/** @type {(workflow: Workflow, record: any, action: string) => any} */
const act = (workflow, { id }, action) => post(`${workflow.model}/${id}/${action}`, {}, fieldsOf(workflow));

/** @type {(path: string, fields: string[]) => URL} */
function urlOf(path, fields) {
  const query = new URLSearchParams(fields.map((field) => ["f", field]));
  return new URL(`${SETTINGS.url}/rest/model/${path}?${query}`);
}

const headers = () => ({
  Authorization: `Bearer ${secrets.get("tryton-key").trim()}`,
  "X-Tryton-Context": base64Json({ company: SETTINGS.company }),
});

/** @param {unknown} value */
function base64Json(value) {
  const bytes = unescape(encodeURIComponent(JSON.stringify(value)));
  return btoa(bytes).replaceAll("+", "-").replaceAll("/", "_");
}

// The outcomes

/** @param {ScriptResponse} response */
function answerOf(response) {
  if (response.ok) return response.json();
  // Tryton answers 400 when a business rule fails, and has then changed nothing.
  if (response.status === 400 && response.headers["content-type"]?.includes("json")) {
    const error = response.json();
    refuse(error.message ?? error.description ?? response.body);
  }
  const credentials = response.status === 401;
  const message = credentials
    ? "Tryton rejects the key"
    : `Tryton answered ${response.status} ${response.statusText}`;
  throw Object.assign(new Error(message), { outcome: "not_reached", credentials });
}

/** @type {(reason: string) => never} */
function refuse(reason) {
  throw Object.assign(new Error(reason), { outcome: "refused" });
}

/**
 * Turns an error into its outcome. Floorline makes "not_reached" unconfirmed if anything may have changed.
 * @param {() => object} work
 */
function explained(work) {
  try {
    return work();
  } catch (/** @type {any} */ error) {
    if (!error.outcome && error.mayHaveArrived === undefined) throw error;
    return { outcome: error.outcome ?? "not_reached", reason: error.message, credentials: error.credentials };
  }
}
