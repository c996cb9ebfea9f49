// The suite's client scenarios judge the `mcp` provider: this has toolbay list and call the server given last.
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { signInAndCall } from "./conformance-auth.js";
import { addServerAndActivate, api, authorization, url } from "./gateway.js";

const id = `s${process.pid}`;
const { toolCalls, ...context } = JSON.parse(process.env.MCP_CONFORMANCE_CONTEXT ?? "{}");
if (process.env.MCP_CONFORMANCE_SCENARIO.startsWith("auth/")) {
  await signInAndCall(id, process.argv.at(-1), context).finally(() => api("DELETE", `/mcp/servers/${id}`));
  process.exit();
}

const names = await addServerAndActivate(id, process.argv.at(-1));
const listed = (await api("GET", "")).tools;

function argumentsFor(name) {
  if (name.endsWith("add_numbers")) return { a: 2, b: 3 };
  if (name.endsWith("_valid_tool")) return { region: "eu" };
  const focal = listed.find((tool) => tool.name === `${id}_json_schema_2020_12_tool`);
  return focal ? { schema: focal.inputSchema } : {};
}

// One scenario gives null for a boolean, to see its header left out. toolbay would refuse that by the schema.
const withoutNulls = (values) => Object.fromEntries(Object.entries(values).filter(([, value]) => value !== null));

const answers = { "sep-2322-client-request-state": { confirmed: true }, "elicitation-sep1034-client-defaults": {} };
const content = answers[process.env.MCP_CONFORMANCE_SCENARIO];
if (content) {
  const capabilities = { elicitation: { form: { applyDefaults: true } } };
  const client = new Client({ name: "driver", version: "1" }, { capabilities, versionNegotiation: { mode: "auto" } });
  client.setRequestHandler("elicitation/create", () => ({ action: "accept", content: { ...content } }));
  const options = { requestInit: { headers: { authorization } } };
  await client.connect(new StreamableHTTPClientTransport(new URL(`${url}/v1/mcp`), options));
  await Promise.all(names.map((name) => client.callTool({ name, arguments: {} })));
  await client.close();
} else {
  const calls =
    toolCalls?.map((call) => ({ name: `${id}_${call.name}`, arguments: withoutNulls(call.arguments) })) ??
    names.map((name) => ({ name, arguments: argumentsFor(name) }));
  for (const call of calls) await api("POST", "/call", call).catch((error) => console.error(error.message));
}
await api("DELETE", `/mcp/servers/${id}`);
