// The control port of a simulated PLC. A test sends one line of JSON with changes, and gets the PLC's state back.

import net from "node:net";
import readline from "node:readline";

export const config = JSON.parse(process.argv[2]);

/** Each write that a client asked for, as `[variable, value]`. */
export const writes = [];

/** Opens the port, which also tells the test that the PLC is ready. */
export function serveControl(handle) {
  net
    .createServer((socket) => {
      socket.on("error", () => socket.destroy());
      readline.createInterface({ input: socket }).on("line", async (line) => {
        const request = JSON.parse(line);
        socket.end(`${JSON.stringify(request.listWrites ? { writes } : await handle(request))}\n`);
      });
    })
    .listen(config.controlPort, "127.0.0.1");
}
