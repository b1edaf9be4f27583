// @ts-check
// An edge node made with the package sparkplug-client. It runs each line of its input, and then prints an empty line.
const [serverUrl, edgeNode, births] = process.argv.slice(1);
const client = require("sparkplug-client").newClient({
  serverUrl, edgeNode, groupId: "plant", clientId: edgeNode, username: "", password: "", version: "spBv1.0",
});

/** @param {object[]} metrics */
const payload = (...metrics) => ({ timestamp: Date.now(), metrics });

client.on("birth", () => {
  eval(births);
  console.log();
});
client.on("ncmd", (/** @type {{metrics: {name: string, value: unknown}[]}} */ command) => {
  if (command.metrics.some((m) => m.name === "Node Control/Rebirth" && m.value === true)) {
    console.error("rebirth");
    eval(births);
  }
});
require("readline").createInterface({ input: process.stdin })
  .on("line", (line) => {
    eval(JSON.parse(line));
    console.log();
  })
  .on("close", () => process.exit());
