// An MCP App on the official SDK, behind toolbay: its view renders in Chromium, and its button calls its tool.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { createServer } from "node:http";
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { RESOURCE_MIME_TYPE, registerAppResource, registerAppTool } from "@modelcontextprotocol/ext-apps/server";
import { toNodeHandler } from "@modelcontextprotocol/node";
import { createMcpHandler, McpServer } from "@modelcontextprotocol/server";
import { openBrowser } from "./chromium.js";
import { addServerAndActivate, api, authorization, listen, url } from "./gateway.js";

const ESBUILD = ["--yes", "--prefer-offline", "esbuild@0.28.2", "--bundle", "--format=esm", "--minify"];
const bundle = (input) => execFileSync("npx", ESBUILD, { input, encoding: "utf8", maxBuffer: 1 << 24 });

const viewScript = bundle(`
  import { App } from "@modelcontextprotocol/ext-apps";
  const app = new App({ name: "counter", version: "1" });
  const show = (result) => { document.querySelector("output").textContent = result.content[0].text; };
  app.ontoolresult = show;
  document.querySelector("button").onclick = () => app.callServerTool({ name: "add-one", arguments: {} }).then(show);
  await app.connect();
`);
const view = `<!doctype html><output></output><button>Add one</button><script type="module">${viewScript}</script>`;

const resourceUri = "ui://counter/view.html";
let count = 41;
const told = () => ({ content: [{ type: "text", text: `The count is ${count}.` }] });
function makeServer() {
  const server = new McpServer({ name: "counter", version: "1" });
  registerAppTool(server, "show", { description: "Shows the count", _meta: { ui: { resourceUri } } }, told);
  registerAppTool(
    server,
    "add-one",
    { description: "Adds to the count", _meta: { ui: { resourceUri, visibility: ["app"] } } },
    () => {
      count += 1;
      return told();
    },
  );
  registerAppResource(server, "view", resourceUri, {}, () => ({
    contents: [{ uri: resourceUri, mimeType: RESOURCE_MIME_TYPE, text: view }],
  }));
  return server;
}
await addServerAndActivate("counter", `${await listen(createServer(toNodeHandler(createMcpHandler(makeServer))))}/mcp`);
// The view of an activated tool needs no activation of its own.
await api("PUT", "/activation", { deactivate: ["counter_view"] });

// A chat client in a page, as the SDK's bridge has it. Only `tools/call` and the like go to its own server, which adds the key.
const chatScript = bundle(`
  import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
  import { AppBridge, PostMessageTransport, RESOURCE_MIME_TYPE, getToolUiResourceUri } from "@modelcontextprotocol/ext-apps/app-bridge";
  const capabilities = { extensions: { "io.modelcontextprotocol/ui": { mimeTypes: [RESOURCE_MIME_TYPE] } } };
  const client = new Client({ name: "chat", version: "1" }, { capabilities, versionNegotiation: { mode: location.hash.slice(1) } });
  await client.connect(new StreamableHTTPClientTransport(new URL("/v1/mcp", location.href)));
  const tool = (await client.listTools()).tools.find(({ name }) => name === "counter_show");
  const { contents } = await client.readResource({ uri: getToolUiResourceUri(tool) });
  const frame = Object.assign(document.createElement("iframe"), { sandbox: "allow-scripts" });
  document.body.append(frame);
  const bridge = new AppBridge(client, { name: "chat", version: "1" }, { serverTools: {} });
  bridge.oninitialized = async () => {
    await bridge.sendToolInput({ arguments: {} });
    await bridge.sendToolResult(await client.callTool({ name: tool.name, arguments: {} }));
  };
  await bridge.connect(new PostMessageTransport(frame.contentWindow, frame.contentWindow));
  frame.srcdoc = contents[0].text;
`);
const chat = await listen(
  createServer((_, response) =>
    response
      .setHeader("content-type", "text/html")
      .end(`<!doctype html><body><script type="module">${chatScript}</script>`),
  ),
);

const { browser, page } = await openBrowser();
page.on("pageerror", (error) => console.error(error));
await page.route("**/v1/mcp", async (route) => {
  const request = route.request();
  if (request.method() !== "POST") return route.fulfill({ status: 405 });
  const headers = Object.entries(request.headers()).filter(([name]) => /^(mcp-|accept$|content-type)/.test(name));
  const reply = await fetch(`${url}/v1/mcp`, {
    method: "POST",
    headers: [...headers, ["authorization", authorization]],
    body: request.postData(),
  });
  await route.fulfill({ status: reply.status, headers: Object.fromEntries(reply.headers), body: await reply.text() });
});
for (const mode of ["legacy", "auto"]) {
  await page.goto(`${chat}/${mode}#${mode}`);
  const frame = page.frameLocator("iframe");
  const before = count;
  await frame.getByText(`The count is ${before}.`).waitFor();
  await frame.getByRole("button").click();
  await frame.getByText(`The count is ${before + 1}.`).waitFor();
}
await browser.close();

const model = new Client({ name: "model", version: "1" });
await model.connect(
  new StreamableHTTPClientTransport(new URL(`${url}/v1/mcp`), { requestInit: { headers: { authorization } } }),
);
assert.deepEqual(
  (await model.listTools()).tools.map(({ name }) => name),
  ["counter_show"],
);
console.log(count);
process.exit();
