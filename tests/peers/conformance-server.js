// Puts the suite's tools behind toolbay, and prints the URL of a proxy that adds the key for the suite.
import { createServer, request as httpRequest } from "node:http";
import { json } from "node:stream/consumers";
import { pipeline } from "node:stream/promises";
import { schemas, tools } from "./conformance-tools.js";
import { addServerAndActivate, api, authorization, listen, url } from "./gateway.js";

const methods = {
  "server/discover": () => ({ supportedVersions: ["2026-07-28"], capabilities: { tools: {} } }),
  "tools/list": () => ({
    tools: Object.keys(tools).map((name) => ({ name, description: name, inputSchema: schemas[name] })),
  }),
  "tools/call": (params, report) => tools[params.name](params, report),
};

const upstream = createServer(async (request, response) => {
  const { id, method, params } = await json(request);
  response.setHeader("content-type", "text/event-stream");
  const send = (message) => response.write(`data: ${JSON.stringify({ jsonrpc: "2.0", ...message })}\n\n`);
  const { progressToken } = params._meta;
  const report = (progress) =>
    progressToken && send({ method: "notifications/progress", params: { progressToken, progress, total: 100 } });
  try {
    send({ id, result: await methods[method](params, report) });
  } catch (error) {
    send({ id, error });
  }
  response.end();
});

const proxy = createServer((request, response) => {
  const options = { method: request.method, headers: { ...request.headers, authorization } };
  const forwarded = httpRequest(`${url}${request.url}`, options, (reply) => {
    response.writeHead(reply.statusCode, reply.headers).flushHeaders();
    pipeline(reply, response).catch(() => forwarded.destroy());
  });
  pipeline(request, forwarded).catch(() => response.destroy());
});

const upstreamUrl = await listen(upstream);
// The suite wants `test_*` names, and one named `json_schema_2020_12_tool`.
await addServerAndActivate("test", upstreamUrl);
await addServerAndActivate("json", upstreamUrl);
await api("POST", "/skills", { name: "forms", description: "Fill forms", content: "Read it", files: { "a.md": "A" } });
await api("PUT", "/activation", { activate: ["skill_forms"] });
console.log(`${await listen(proxy)}/mcp`);
