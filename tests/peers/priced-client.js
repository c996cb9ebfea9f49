// The 1.x client lists a priced tool, calls it, and prints the version of the request for payment that it gets.
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { authorization, url } from "./gateway.js";

const client = new Client({ name: "interop", version: "1" });
await client.connect(
  new StreamableHTTPClientTransport(new URL(`${url}/v1/mcp`), { requestInit: { headers: { authorization } } }),
);
await client.listTools();
console.log((await client.callTool({ name: "up_work", arguments: {} })).structuredContent.x402Version);
await client.close();
