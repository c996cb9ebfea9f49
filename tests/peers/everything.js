// The reference server, as published. It would listen on every interface and on a fixed port.
import { Server } from "node:http";

const transport = process.argv[2] ?? "streamableHttp";
const path = transport === "sse" ? "sse" : "mcp";
// It logs each message of the older transport.
if (transport === "sse") console.error = () => {};
const listen = Server.prototype.listen;
Server.prototype.listen = function () {
  return listen.call(this, 0, "127.0.0.1", () => console.log(`http://127.0.0.1:${this.address().port}/${path}`));
};

process.argv[2] = transport;
await import("@modelcontextprotocol/server-everything/dist/index.js");
