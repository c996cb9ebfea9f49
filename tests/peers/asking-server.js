// A server on the official 1.x SDK that asks on its session's stream, which does not say which call asks.
import { randomUUID } from "node:crypto";
import { createServer } from "node:http";
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";
import { z } from "zod";
import { listen } from "./gateway.js";

const sessions = new Map();

async function newSession() {
  const server = new McpServer({ name: "asking", version: "1" });
  server.registerTool("delete", { inputSchema: { what: z.string() } }, async ({ what }) => {
    const { action } = await server.server.elicitInput({
      message: `Delete ${what}?`,
      requestedSchema: { type: "object", properties: {} },
    });
    return { content: [{ type: "text", text: `${what}: ${action}` }] };
  });
  server.registerTool("hang", {}, ({ sendNotification, _meta }) => {
    sendNotification({ method: "notifications/progress", params: { ..._meta, progress: 0, message: "Begun" } });
    return new Promise(() => {});
  });
  const transport = new StreamableHTTPServerTransport({
    sessionIdGenerator: randomUUID,
    onsessioninitialized: (id) => sessions.set(id, transport),
  });
  await server.connect(transport);
  return transport;
}

const http = createServer(async (request, response) =>
  (sessions.get(request.headers["mcp-session-id"]) ?? (await newSession())).handleRequest(request, response),
);
console.log(`${await listen(http)}/mcp`);
