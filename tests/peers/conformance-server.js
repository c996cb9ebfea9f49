// Puts the suite's tools behind toolbay, and prints the URL of a proxy that adds the key for the suite.
import { createServer, request as httpRequest } from "node:http";
import { json, text } from "node:stream/consumers";
import { pipeline } from "node:stream/promises";
import { methodsOfItems } from "./conformance-items.js";
import { methodsOfTasks, toolsOfTasks } from "./conformance-tasks.js";
import { tools as plainTools, schemas } from "./conformance-tools.js";
import { addServerAndActivate, api, authorization, listen, url } from "./gateway.js";

const tools = { ...plainTools, ...toolsOfTasks };
const methods = {
  ...methodsOfItems,
  ...methodsOfTasks,
  "server/discover": () => ({
    supportedVersions: ["2026-07-28"],
    capabilities: { tools: {}, prompts: {}, resources: {}, completions: {} },
  }),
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

/** The scenarios of tasks call names that no prefix can make, such as `greet`. */
const UNPREFIXED = new RegExp(`(?<=^|"name":")(?=(${Object.keys(toolsOfTasks).join("|")})("|$))`);

const proxy = createServer(async (request, response) => {
  const body = (await text(request)).replace(UNPREFIXED, "test_");
  const headers = { ...request.headers, authorization };
  if (headers["content-length"]) headers["content-length"] = Buffer.byteLength(body);
  if (headers["mcp-name"]) headers["mcp-name"] = headers["mcp-name"].replace(UNPREFIXED, "test_");
  const options = { method: request.method, headers };
  const forwarded = httpRequest(`${url}${request.url}`, options, (reply) => {
    response.writeHead(reply.statusCode, reply.headers).flushHeaders();
    pipeline(reply, response).catch(() => forwarded.destroy());
  });
  forwarded.on("error", () => response.destroy()).end(body);
});

const upstreamUrl = await listen(upstream);
// The suite wants `test_*` names, and one named `json_schema_2020_12_tool`.
await addServerAndActivate("test", upstreamUrl);
await api("POST", "/mcp/servers", { id: "json", name: "json", url: upstreamUrl });
await api("PUT", "/activation", { activate: ["json_schema_2020_12_tool"] });
await api("POST", "/skills", { name: "forms", description: "Fill forms", content: "Read it", files: { "a.md": "A" } });
await api("PUT", "/activation", { activate: ["skill_forms"] });
console.log(`${await listen(proxy)}/mcp`);
