// A webhook relay on Node-RED: HTTP in, a function that matches and signs, HTTP request. It stores nothing.
module.exports = {
  uiHost: "127.0.0.1",
  flowFile: `${__dirname}/node_red_flow.json`,
  httpAdminRoot: false,
  credentialSecret: false,
  telemetry: { enabled: false },
  logging: { console: { level: "error" } },
  functionGlobalContext: { crypto: require("crypto"), webhooks: JSON.parse(process.env.WEBHOOKS) },
};
