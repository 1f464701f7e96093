// An OPC UA server on node-opcua. It needs a user, and reads only five nodes in a request, as a small PLC might.

import { webcrypto } from "node:crypto";
import path from "node:path";
import opcua from "node-opcua";
import { config, serveControl, writes } from "./control.mjs";

globalThis.crypto ??= webcrypto; // Node.js 18 has no such global

const { DataValue, MessageSecurityMode, OPCUACertificateManager, OPCUAServer, SecurityPolicy, StatusCodes } =
  opcua;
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

const clients = new OPCUACertificateManager({
  rootFolder: path.join(config.folder, "pki"),
  automaticallyAcceptUnknownCertificate: true,
});
const server = new OPCUAServer({
  host: "127.0.0.1",
  hostname: "127.0.0.1",
  port: config.port,
  serverCertificateManager: clients,
  userCertificateManager: new OPCUACertificateManager({ rootFolder: path.join(config.folder, "users") }),
  securityModes: [MessageSecurityMode.None, MessageSecurityMode.SignAndEncrypt],
  securityPolicies: [SecurityPolicy.None, SecurityPolicy.Basic256Sha256],
  allowAnonymous: false,
  userManager: { isValidUser: (user, password) => user === config.user && password === config.password },
  serverCapabilities: { maxSessions: 100, operationLimits: { maxNodesPerRead: 5 } },
});
await server.initialize();

const { addressSpace } = server.engine;
const namespace = addressSpace.registerNamespace(config.namespace);
const press = namespace.addObject({ organizedBy: addressSpace.rootFolder.objects, browseName: "Press" });
const values = {};
const statuses = {};
for (const [name, variable] of Object.entries(config.variables)) {
  const dataType = DATA_TYPES[variable.type];
  const access = variable.readOnly ? "CurrentRead" : "CurrentRead | CurrentWrite";
  values[name] = variable.value;
  namespace.addVariable({
    componentOf: press,
    browseName: name,
    nodeId: `s=${name}`,
    dataType,
    accessLevel: access,
    userAccessLevel: access,
    minimumSamplingInterval: 100,
    value: {
      timestamped_get: () =>
        new DataValue({
          value: { dataType, value: values[name] },
          statusCode: StatusCodes[statuses[name] ?? "Good"],
          sourceTimestamp: new Date(),
        }),
      timestamped_set: (data, done) => {
        values[name] = data.value.value;
        writes.push([name, values[name]]);
        done(null, StatusCodes.Good);
      },
    },
  });
}
const many = namespace.addObject({
  organizedBy: addressSpace.rootFolder.objects,
  browseName: "Many",
  nodeId: "s=Many",
});
for (let index = 0; index < config.manyObjects; index++)
  namespace.addObject({ organizedBy: many, browseName: `N${index}` });

await server.start();
serveControl((request) => {
  Object.assign(values, request.values);
  Object.assign(statuses, request.statuses);
  clients.automaticallyAcceptUnknownCertificate =
    request.acceptClients ?? clients.automaticallyAcceptUnknownCertificate;
  return {
    values,
    sessions: server.currentSessionCount,
    certificate: server.getCertificate().toString("base64"),
  };
});
