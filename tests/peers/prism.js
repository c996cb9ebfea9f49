// Prism's mock server for the document given, on a free loopback port.
import { Server } from "node:http";

const listen = Server.prototype.listen;
Server.prototype.listen = function (...given) {
  return listen.call(this, 0, "127.0.0.1", () => {
    console.log(`http://127.0.0.1:${this.address().port}`);
    given.at(-1)();
  });
};

process.argv.splice(2, 0, "mock", "--multiprocess=false");
await import("@stoplight/prism-cli/dist/index.js");
