// Uses every feature of the reference server twice with one official client, directly and through toolbay, and compares.
import assert from "node:assert/strict";
import * as v2 from "@modelcontextprotocol/client";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { SSEClientTransport } from "@modelcontextprotocol/sdk/client/sse.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { ElicitRequestSchema } from "@modelcontextprotocol/sdk/types.js";
import { authorization, url } from "./gateway.js";

const [version, serverUrl] = process.argv.slice(2);
const isOld = version === "1";
const sdk = isOld ? { Client, SSEClientTransport, StreamableHTTPClientTransport } : v2;

/** What is not compared, and why. */
const EXCEPTIONS = {
  "toggle-simulated-logging": "its result names the session, and toolbay declares no logging",
  "toggle-subscriber-updates": "its result names the session, and toolbay declares no subscriptions to a resource",
};

/** Over HTTP+SSE a session is one stream, which toolbay holds for one call. What the server keeps in it is gone by the next. */
const keepsSessions = !serverUrl.endsWith("/sse");

async function connect(transport) {
  const options = { capabilities: { elicitation: { form: {}, url: {} } }, versionNegotiation: { mode: "auto" } };
  const client = new sdk.Client({ name: "compared", version: "1" }, options);
  const asked = [];
  client.setRequestHandler(isOld ? ElicitRequestSchema : "elicitation/create", ({ params }) => {
    const { _meta, elicitationId, mode = "form", ...question } = params;
    asked.push({ mode, ...question });
    if (mode === "url") return { action: "accept" };
    const content = params.requestedSchema.properties.interpretation
      ? { interpretation: "programming" }
      : { name: "Ada" };
    return { action: "accept", content };
  });
  await client.connect(transport);
  return { client, asked };
}

const Direct = keepsSessions ? sdk.StreamableHTTPClientTransport : sdk.SSEClientTransport;
const direct = { ...(await connect(new Direct(new URL(serverUrl)))), prefix: "" };
const gateway = new sdk.StreamableHTTPClientTransport(new URL(`${url}/v1/mcp`), {
  requestInit: { headers: { authorization } },
});
const through = { ...(await connect(gateway)), prefix: "all_" };
assert.equal(gateway.protocolVersion, isOld ? "2025-11-25" : "2026-07-28");

/** Names aside, and what differs between any two runs. */
function plain(value) {
  const text = JSON.stringify(value, (key, member) =>
    key === "blob" && atob(member).includes("created at") ? "a blob with the time" : member,
  )
    .replace(/toolbay:\/\/all\/(~[^/]*\/)?/g, "")
    .replace(/"name":"all_/g, '"name":"')
    .replace(/\d+:\d\d:\d\d\s?[AP]M/g, "the time")
    .replace(/[0-9a-f]{8}-[0-9a-f-]{27}/g, "an id");
  const parsed = JSON.parse(text);
  // The era's own members, and the id of the task.
  for (const member of ["resultType", "ttlMs", "cacheScope", "_meta"]) delete parsed[member];
  return parsed;
}

const compared = [];
async function compare(feature, use) {
  const seen = [];
  for (const side of [direct, through]) {
    side.asked.length = 0;
    seen.push({ result: plain(await use(side.client, side.prefix)), asked: plain(side.asked) });
  }
  assert.deepEqual(seen[1], seen[0], feature);
  compared.push(feature);
  return seen[0];
}

const sorted = (rows, key) => rows.toSorted((left, right) => plain(left)[key].localeCompare(plain(right)[key]));
const nameless = (rows, key) => sorted(rows, key).map(({ name, ...row }) => row);
const { result: tools } = await compare("tools", async (client) =>
  // The modern era has no `execution`.
  sorted((await client.listTools()).tools, "name").map((tool) => (isOld ? tool : { ...tool, execution: undefined })),
);
await compare("prompts", async (client) => sorted((await client.listPrompts()).prompts, "name"));
await compare("resources", async (client) => nameless((await client.listResources()).resources, "uri"));
await compare("templates", async (client) =>
  nameless((await client.listResourceTemplates()).resourceTemplates, "uriTemplate"),
);

const readAll = (client, uris) => Promise.all(uris.map(async (uri) => plain(await client.readResource({ uri }))));
await compare("reading every resource", async (client) =>
  readAll(
    client,
    sorted((await client.listResources()).resources, "uri").map(({ uri }) => uri),
  ),
);
await compare("reading and completing every template", async (client) => {
  const templates = sorted((await client.listResourceTemplates()).resourceTemplates, "uriTemplate").map(
    (row) => row.uriTemplate,
  );
  const complete = (uri) =>
    client.complete({ ref: { type: "ref/resource", uri }, argument: { name: "resourceId", value: "3" } });
  return [
    await readAll(
      client,
      templates.map((uri) => uri.replace("{resourceId}", "7")),
    ),
    (await Promise.all(templates.map(complete))).map(plain),
  ];
});
await compare("a resource that is not there", (client) =>
  client.readResource({ uri: "demo://nothing" }).then(assert.fail, () => ({ isRefused: true })),
);

const prompts = {
  "simple-prompt": {},
  "args-prompt": { city: "Oslo" },
  "completable-prompt": { department: "Sales", name: "Eve" },
  "resource-prompt": { resourceType: "Text", resourceId: "2" },
};
assert.equal((await direct.client.listPrompts()).prompts.length, Object.keys(prompts).length);
for (const [name, values] of Object.entries(prompts)) {
  await compare(name, (client, prefix) => client.getPrompt({ name: prefix + name, arguments: values }));
}
const completed = await compare("completing a prompt", (client, prefix) =>
  client.complete({
    ref: { type: "ref/prompt", name: `${prefix}completable-prompt` },
    argument: { name: "name", value: "" },
    context: { arguments: { department: "Sales" } },
  }),
);
assert.ok(completed.result.completion.values.length > 0);

const call = (client, params, options) =>
  isOld ? client.callTool(params, undefined, options) : client.callTool(params, options);
const calls = [
  ["echo", { message: "h\u00e9llo" }],
  ["get-annotated-message", { messageType: "error", includeImage: true }],
  ["get-env", {}],
  ["get-resource-links", { count: 4 }],
  ["get-resource-reference", { resourceType: "Blob", resourceId: 2 }],
  ["get-structured-content", { location: "Chicago" }],
  ["get-sum", { a: 2, b: 3.5 }],
  ["get-tiny-image", {}],
  [
    "gzip-file-as-resource",
    { name: "a.gz", data: "data:text/plain,hello", outputType: keepsSessions ? "resourceLink" : "resource" },
  ],
  ["trigger-elicitation-request", {}],
  ["trigger-url-elicitation", { url: "https://example.com/pay" }],
];
for (const [name, values] of calls) {
  const { result, asked } = await compare(name, async (client, prefix) => {
    const result = await call(client, { name: prefix + name, arguments: values });
    const links = result.content.filter((block) => block.type === "resource_link");
    return {
      result: plain(result),
      linked: await readAll(
        client,
        links.map(({ uri }) => uri),
      ),
    };
  });
  assert.ok(!result.result.isError, name);
  assert.equal(asked.length, name.includes("elicitation") ? 1 : 0, name);
}

await compare("trigger-long-running-operation", async (client, prefix) => {
  const reports = [];
  const params = { name: `${prefix}trigger-long-running-operation`, arguments: { duration: 0.6, steps: 3 } };
  const result = await call(client, params, { onprogress: (report) => reports.push(report) });
  // The client may drop a report that comes together with the result.
  return { result: plain(result), reports: reports.slice(0, 2) };
});

// A client of 2026 has no error for pages to visit, and no tasks of 2025. What it gets instead is held to what the old client gets.
const pages = { name: "trigger-url-elicitation", arguments: { url: "https://example.com/first", errorPath: true } };
const research = { name: "simulate-research-query", arguments: { topic: "python", ambiguous: true } };
const named = (params, prefix) => ({ ...params, name: prefix + params.name });
if (isOld) {
  const refused = await compare("pages to visit first", async (client, prefix) => {
    const { code, data } = await call(client, named(pages, prefix)).then(assert.fail, (error) => error);
    return { code, data, afterwards: keepsSessions && plain(await call(client, named(pages, prefix))) };
  });
  assert.equal(refused.result.code, -32042);
  const task = await compare(research.name, async (client, prefix) => {
    const messages = await Array.fromAsync(
      client.experimental.tasks.callToolStream(named(research, prefix), undefined, { task: { ttl: 60_000 } }),
    );
    const { taskId } = messages[0].task;
    const listed = (await client.experimental.tasks.listTasks()).tasks.find((task) => task.taskId === taskId);
    return { first: messages[0].type, status: listed.status, result: plain(messages.at(-1).result ?? messages.at(-1)) };
  });
  assert.deepEqual([task.result.status, task.asked.length], ["completed", 1]);
  await compare("cancelling a task", async (client, prefix) => {
    const { value } = await client.experimental.tasks
      .callToolStream(named(research, prefix), undefined, { task: {} })
      .next();
    return [(await client.experimental.tasks.cancelTask(value.task.taskId)).status];
  });
} else {
  if (keepsSessions) {
    through.asked.length = 0;
    assert.match((await call(through.client, named(pages, "all_"))).content[0].text, /User completed/);
    assert.deepEqual(
      through.asked.map(({ url }) => url),
      ["https://modelcontextprotocol.io", pages.arguments.url],
    );
  }
  assert.match(
    (await call(through.client, named(research, "all_"))).content[0].text,
    /Research Report: python \(programming\)/,
  );
  compared.push(research.name);
}

const untried = tools.map(({ name }) => name).filter((name) => !compared.includes(name));
assert.deepEqual(untried, Object.keys(EXCEPTIONS));
console.log(`${compared.length} features agree`);
process.exit();
