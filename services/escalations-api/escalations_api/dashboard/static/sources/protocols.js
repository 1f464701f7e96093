// What the source form shows for each PLC protocol.

/**
 * @typedef {object} Protocol
 * @property {string} name
 * @property {string} scheme
 * @property {string} urlExample
 * @property {string} urlHint
 * @property {string} addressExample
 * @property {string} addressHint
 */

/** @satisfies {Record<string, Protocol>} */
export const PROTOCOLS = {
  modbus: {
    name: "Modbus TCP",
    scheme: "modbus://",
    urlExample: "modbus://10.0.4.21:502/1",
    urlHint: "The host, the port and the unit id.",
    addressExample: "holding:0",
    addressHint: "Write holding:N, input:N, coil:N or discrete:N, from 0. A manual's 40001 is holding:0.",
  },
  opcua: {
    name: "OPC UA",
    scheme: "opc.tcp://",
    urlExample: "opc.tcp://10.0.4.21:4840",
    urlHint: "The server's endpoint.",
    addressExample: "ns=1;s=Count",
    addressHint: "Write a node id, or browse for one.",
  },
  logix: {
    name: "Allen-Bradley Logix",
    scheme: "logix://",
    urlExample: "logix://10.0.4.21:44818/0",
    urlHint: "The host, the port and the controller's slot.",
    addressExample: "GoodCount",
    addressHint: "Write a tag's name, or browse for one.",
  },
  sparkplug: {
    name: "Sparkplug B",
    scheme: "sparkplug://",
    urlExample: "sparkplug://Plant/Edge-1/Press-1",
    urlHint: "The group, the edge node and the device.",
    addressExample: "Counts/Good",
    addressHint: "Write a metric's name, or browse for one.",
  },
};

/** @typedef {keyof typeof PROTOCOLS} ProtocolId */

export const PROTOCOL_IDS = /** @type {ProtocolId[]} */ (Object.keys(PROTOCOLS));

/** @param {string} url */
export const protocolOf = (url) => PROTOCOL_IDS.find((id) => url.trim().startsWith(PROTOCOLS[id].scheme));
