// A Sparkplug B edge node with one device, on sparkplug-client. After the birth it names metrics only by alias.

import sparkplug from "sparkplug-client";
import { config, serveControl, writes } from "./control.mjs";

const DATA_TYPES = {
  bool: "Boolean",
  int16: "Int16",
  uint16: "UInt16",
  int32: "Int32",
  uint32: "UInt32",
  float32: "Float",
  float64: "Double",
  string: "String",
};
const names = Object.keys(config.variables);
const values = Object.fromEntries(names.map((name) => [name, config.variables[name].value]));
let births = 0;
let deviceOnline = true;

const client = sparkplug.newClient({
  serverUrl: `mqtt://127.0.0.1:${config.port}`,
  username: config.user,
  password: config.password,
  groupId: config.group,
  edgeNode: config.node,
  clientId: config.node,
  keepalive: config.keepalive,
});

function metric(name, extra) {
  const type = DATA_TYPES[config.variables[name].type];
  return { alias: names.indexOf(name) + 1, type, value: values[name], ...extra };
}

function announce() {
  births++;
  const rebirth = { name: "Node Control/Rebirth", type: "Boolean", value: false };
  client.publishNodeBirth({
    timestamp: Date.now(),
    metrics: [rebirth, { name: "Uptime", type: "Int32", value: 5 }],
  });
  const metrics = names.map((name) => metric(name, { name: `Tags/${name}` }));
  if (deviceOnline) client.publishDeviceBirth(config.device, { timestamp: Date.now(), metrics });
}

function change(changes, { extra, compress } = {}) {
  Object.assign(values, changes);
  const metrics = Object.keys(changes).map((name) => metric(name, extra));
  client.publishDeviceData(
    config.device,
    { timestamp: Date.now(), metrics },
    { compress: !!compress, algorithm: compress },
  );
}

client.on("birth", announce);
client.on("ncmd", ({ metrics }) => {
  if (metrics.some(({ name, value }) => name === "Node Control/Rebirth" && value)) announce();
});
client.on("dcmd", (_device, { metrics }) => {
  for (const { alias, value } of metrics) {
    const name = names[Number(alias) - 1];
    if (config.variables[name].readOnly) continue;
    writes.push([name, value]);
    change({ [name]: value });
  }
});
client.once("birth", () =>
  serveControl((request) => {
    if (request.lose) {
      Object.assign(values, request.lose);
      client.incrementSeqNum();
    }
    if (Object.keys(request.values).length) change(request.values, request);
    if (request.deviceOnline !== undefined) {
      deviceOnline = request.deviceOnline;
      if (deviceOnline) announce();
      else client.publishDeviceDeath(config.device, { timestamp: Date.now() });
    }
    return { values, births };
  }),
);
