// Lists and calls through an official client, 1.x or 2.x, and prints what it saw as JSON.
import * as v2 from "@modelcontextprotocol/client";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { api, authorization, url } from "./gateway.js";

const isOld = process.argv[2] === "1";
const sdk = isOld ? { Client, StreamableHTTPClientTransport } : v2;
let onChanged;
const changed = new Promise((resolve) => {
  onChanged = resolve;
});
const client = new sdk.Client(
  { name: "interop", version: "1" },
  { versionNegotiation: { mode: "auto" }, listChanged: { tools: { onChanged } } },
);
const options = { requestInit: { headers: { authorization } } };
const transport = new sdk.StreamableHTTPClientTransport(new URL(`${url}/v1/mcp`), options);
await client.connect(transport);

const { tools } = await client.listTools();
const texts = [];
for (const name of ["old_get-sum", "new_get-sum"]) {
  texts.push((await client.callTool({ name, arguments: { a: 2, b: 3 } })).content[0].text);
}
const skill = await client.callTool({ name: "skill_triage", arguments: {} });

const progress = [];
const slow = { name: "old_trigger-long-running-operation", arguments: { duration: 0.3, steps: 3 } };
const listening = { onprogress: (report) => progress.push(report.progress) };
await (isOld ? client.callTool(slow, undefined, listening) : client.callTool(slow, listening));

await api("PUT", "/activation", { deactivate: ["old_echo"] });
await changed;

const seen = { version: transport.protocolVersion, tools: tools.length, texts, skill: skill.structuredContent.content };
console.log(JSON.stringify({ ...seen, firstProgress: progress[0] }));
await client.close();
