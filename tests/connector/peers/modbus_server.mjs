// A Modbus TCP device on modbus-serial. Like many real ones, it refuses any request that spans an unmapped address.

import Modbus from "modbus-serial";
import { config, serveControl, writes } from "./control.mjs";

const ILLEGAL_ADDRESS = { modbusErrorCode: 2 };
const ACCESSORS = {
  int16: "Int16BE",
  uint16: "UInt16BE",
  int32: "Int32BE",
  uint32: "UInt32BE",
  float32: "FloatBE",
  float64: "DoubleBE",
};
const tables = { holding: new Map(), input: new Map(), coil: new Map(), discrete: new Map() };
let requests = 0;

function offsets({ offset, size, wordOrder }) {
  const all = Array.from({ length: size }, (_, index) => offset + index);
  return wordOrder === "little" ? all.reverse() : all;
}

function store(variable, value) {
  const bytes = Buffer.alloc(variable.size * 2);
  if (variable.type === "string") bytes.write(value);
  else bytes[`write${ACCESSORS[variable.type] ?? "UInt16BE"}`](Number(value));
  for (const [index, offset] of offsets(variable).entries()) {
    tables[variable.table].set(offset, bytes.readUInt16BE(index * 2));
  }
}

function load(variable) {
  const bytes = Buffer.alloc(variable.size * 2);
  for (const [index, offset] of offsets(variable).entries()) {
    bytes.writeUInt16BE(tables[variable.table].get(offset), index * 2);
  }
  if (variable.type === "string") return bytes.toString().replaceAll("\0", "");
  return variable.type === "bool" ? bytes[1] === 1 : bytes[`read${ACCESSORS[variable.type]}`]();
}

const reader = (table) => (offset, _unit) => {
  if (!tables[table].has(offset)) throw ILLEGAL_ADDRESS;
  return tables[table].get(offset);
};

function setRegister(offset, value, _unit) {
  const [name, variable] =
    Object.entries(config.variables).find(
      ([, each]) => each.table === "holding" && offsets(each).includes(offset),
    ) ?? [];
  if (!variable || variable.readOnly) throw ILLEGAL_ADDRESS;
  tables.holding.set(offset, value);
  if (offset === variable.offset + variable.size - 1) writes.push([name, load(variable)]);
}

for (const variable of Object.values(config.variables)) store(variable, variable.value);

const server = new Modbus.ServerTCP(
  {
    getHoldingRegister: reader("holding"),
    getInputRegister: reader("input"),
    getCoil: reader("coil"),
    getDiscreteInput: reader("discrete"),
    setRegister,
  },
  { host: "127.0.0.1", port: config.port, unitID: 1 },
);
server._server.on("connection", (socket) => socket.on("data", () => requests++));
server.on("initialized", () =>
  serveControl(({ values }) => {
    for (const [name, value] of Object.entries(values)) store(config.variables[name], value);
    const held = Object.entries(config.variables).map(([name, variable]) => [name, load(variable)]);
    return { values: Object.fromEntries(held), requests };
  }),
);
