// A server on the official SDK that speaks only the 2026-07-28 revision.
import { createServer } from "node:http";
import { toNodeHandler } from "@modelcontextprotocol/node";
import { createMcpHandler, McpServer } from "@modelcontextprotocol/server";
import { z } from "zod";

function makeServer() {
  const server = new McpServer({ name: "modern", version: "1.0.0" });
  server.registerTool(
    "get-sum",
    { description: "Add two numbers", inputSchema: z.object({ a: z.number(), b: z.number() }) },
    ({ a, b }) => ({ content: [{ type: "text", text: `The sum of ${a} and ${b} is ${a + b}.` }] }),
  );
  return server;
}

const http = createServer(toNodeHandler(createMcpHandler(makeServer, { legacy: "reject" })));
http.listen(0, "127.0.0.1", () => console.log(`http://127.0.0.1:${http.address().port}/mcp`));
