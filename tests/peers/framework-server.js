// A server on the official TypeScript SDK. Arguments: its port, and `stateful` or `stateless`.
// `/runs` gives how often each `id` has been run, and `wait` takes that many milliseconds.
import { createServer } from "node:http";
import { setTimeout } from "node:timers/promises";
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";
import { z } from "zod";

const [port, mode] = process.argv.slice(2);
const sessions = new Map();
const runs = {};

async function newTransport() {
  const server = new McpServer({ name: "peer", version: "1" });
  server.registerTool(
    "work",
    { inputSchema: { id: z.number(), wait: z.number().optional() } },
    async ({ id, wait }) => {
      runs[id] = (runs[id] ?? 0) + 1;
      if (wait) await setTimeout(wait);
      return { content: [{ type: "text", text: `did ${id}` }] };
    },
  );
  const transport = new StreamableHTTPServerTransport({
    sessionIdGenerator: mode === "stateful" ? () => crypto.randomUUID() : undefined,
    onsessioninitialized: (id) => sessions.set(id, transport),
    enableJsonResponse: true,
  });
  await server.connect(transport);
  return transport;
}

createServer(async (request, response) => {
  if (request.url === "/runs") return response.end(JSON.stringify(runs));
  // A session that is not known meets a transport that has not been initialised, as in the SDK's examples.
  const transport = sessions.get(request.headers["mcp-session-id"]) ?? (await newTransport());
  await transport.handleRequest(request, response);
}).listen(Number(port), "127.0.0.1");
