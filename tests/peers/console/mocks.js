// Upstreams whose behaviour a suite can change as it goes.
import { createServer } from "node:http";
import { api, listen } from "../gateway.js";

export async function serve(answer) {
  const seen = [];
  const server = createServer(async (request, response) => {
    const body = Buffer.concat(await request.toArray()).toString();
    const asked = { method: request.method, url: request.url, headers: request.headers, body };
    seen.push(asked);
    const { status = 200, json } = (await answer(asked)) ?? {};
    response
      .writeHead(status, { "content-type": "application/json" })
      .end(typeof json === "string" ? json : JSON.stringify(json));
  });
  return { url: await listen(server.unref()), seen };
}

export const tool = (name, inputSchema = { type: "object", properties: {} }) => ({
  name,
  description: `Does ${name}`,
  inputSchema,
});
export const text = (value) => ({ content: [{ type: "text", text: value }] });

/** `call` gives a tool's result. With `token`, any other caller gets 401. */
export async function mcpServer(settings) {
  const mock = { call: () => text("done"), calls: [], ...settings };
  const { url } = await serve(async ({ method, headers, body }) => {
    if (method !== "POST") return { status: 405 };
    if (mock.token && !headers.authorization?.endsWith(mock.token)) return { status: 401 };
    const { id, method: asked, params } = JSON.parse(body);
    if (id === undefined) return { status: 202 };
    if (asked === "tools/call") mock.calls.push({ ...params, body, authorization: headers.authorization });
    const result = await {
      initialize: () => ({
        protocolVersion: "2025-11-25",
        capabilities: { tools: {} },
        serverInfo: { name: "mock", version: "1" },
      }),
      "tools/list": () => ({ tools: mock.tools }),
      "tools/call": () => mock.call(params),
    }[asked]?.();
    return { json: { jsonrpc: "2.0", id, ...(result ? { result } : { error: { code: -32601, message: "unknown" } }) } };
  });
  return Object.assign(mock, { url });
}

/** A host that has just started may not answer its first listing in time. */
export async function install(name, url, more = {}) {
  await api("PUT", `/installs/mcp/${name}`, { config: { url }, ...more });
  const { tools } = await api("POST", `/installs/mcp/${name}/refresh`);
  await api("PUT", "/activation", { activate: tools });
}
