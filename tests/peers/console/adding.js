// Each kind of source is added with no JSON typed, and an install's secrets are kept apart from one's own.
import assert from "node:assert/strict";
import { mkdirSync, writeFileSync } from "node:fs";
import { test } from "node:test";
import { buildSchema, graphql } from "graphql";
import { api } from "../gateway.js";
import {
  addMember,
  agree,
  asFile,
  beginSuite,
  editor,
  eventually,
  field,
  fill,
  follow,
  given,
  inspect,
  page,
  panel,
  press,
  region,
  see,
  seeError,
  settle,
  signIn,
  submit,
  unfold,
  visit,
} from "./kit.js";
import { mcpServer, serve, tool } from "./mocks.js";

beginSuite("adding");
await signIn();

const installed = (name) => api("GET", `/installs/${name}`);
const toolsOf = (name, tools) => eventually(async () => (await installed(name)).tools, tools);

async function add(name) {
  await press("Add");
  await page.getByRole("heading", { name, exact: true }).waitFor();
}

async function begin(title, values) {
  await visit("/installs/add");
  await page.getByRole("link", { name: title }).click();
  await fill(values);
}

const crm = await mcpServer({ tools: [tool("search")], token: "the-right-token" });

test("a server that refuses its secret shows the step that failed", async () => {
  await visit("/installs/add");
  await inspect("add");
  await begin("An MCP server at a URL", { Name: "crm", URL: crm.url, Secret: "a-wrong-token" });
  await inspect("add-url");
  await page.reload();
  assert.equal(await field("URL").inputValue(), crm.url);
  assert.doesNotMatch(await page.evaluate(() => JSON.stringify(sessionStorage)), /a-wrong-token/);
  await see("This secret was not kept");
  await fill({ Secret: "a-wrong-token" });
  await add("mcp/crm");
  await seeError('The step "credential" failed');
  await inspect("install-failing");
  await visit("/");
  await see("mcp/crm", region("Failing installs"));
});

test("a new secret under the org's secrets is the one that agents use", async () => {
  await visit("/installs/of/mcp/crm/secrets");
  await fill({ "The org's new value": "the-right-token" });
  await press("Store for the org");
  await agree("Replace");
  await see("The org's secret is stored");
  await inspect("install-secrets");
  await follow("Health and tools");
  await submit("List again");
  await api("PUT", "/activation", { activate: ["crm_search"] });
  await api("POST", "/call", { name: "crm_search" });
  assert.equal(crm.calls.at(-1).authorization, "Bearer the-right-token");
  assert.equal((await installed("mcp/crm")).credential, undefined);
});

test("one's own account is stored, lent, taken back and disconnected", async () => {
  const lent = async () => (await installed("mcp/crm")).credential?.lent;
  await follow("Your own account");
  await fill({ "Your own secret": "my-own-the-right-token" });
  await submit("Store for yourself");
  assert.equal(await lent(), false);
  for (const checked of [false, true]) {
    await page.getByRole("switch", { checked }).click();
    await page.getByRole("switch", { checked: !checked }).waitFor();
    assert.equal(await lent(), !checked);
    await settle();
  }
  await inspect("install-account");
  await press("Disconnect");
  await agree("Disconnect");
  await see("not connected");
  assert.equal(await lent(), undefined);
});

test("an OAuth sign-in ends in another tab, or by its code", async () => {
  await begin("An MCP server at a URL", { Name: "guarded", URL: given.guarded });
  await add("mcp/guarded");
  const link = () => page.getByRole("link", { name: "Continue at the service" }).getAttribute("href");

  await follow("The org's secrets");
  await press("Sign in for the org");
  const otherTab = await page.context().newPage();
  await otherTab.goto(`${await link()}&account=the-org`);
  await otherTab.close();
  await see(/^connected$/);
  await toolsOf("mcp/guarded", ["guarded_whoami"]);

  await follow("Your own account");
  await press("Sign in at the service");
  const lastPage = await (await fetch(`${await link()}&account=mine`)).text();
  await unfold("The sign-in has ended with a code");
  await fill({ Code: /id="code">([^<]+)/.exec(lastPage)[1] });
  await submit("Confirm");
  await api("PUT", "/activation", { activate: ["guarded_whoami"] });
  assert.equal((await api("POST", "/call", { name: "guarded_whoami" })).result.content[0].text, "mine");
});

test("a listing is found by two words, curated and enabled", async () => {
  await visit("/catalog");
  await submit("Sync with the registry");
  await follow("<b>Markup</b>");
  await see("<img src=x onerror=alert(1)>", panel);
  assert.equal(await page.locator('a[href^="javascript"]').count(), 0);

  await field("Search the catalog").fill("github issues");
  await see("1 listing");
  await follow("Everything");
  await unfold("Curate it, for every org");
  await page.getByRole("switch", { name: "featured" }).click();
  await eventually(async () => (await api("GET", "/catalog?featured=true")).total, 1);
  await press("Enable");
  await see("This is needed");
  await inspect("catalog");
  await fill({ api_key: "a-key-for-the-demo" });
  await press("Enable");
  await page.getByRole("heading", { name: "mcp/demo-org" }).waitFor();
  assert.deepEqual((await installed("mcp/demo-org")).secretNames, ["api_key"]);
});

test("an OpenAPI file gives just the operations that are ticked", async () => {
  const operation = (summary) => `{ summary: ${summary}, responses: { "200": { description: Done } } }`;
  const lines = [
    "\ufeffopenapi: 3.0.3",
    "info: { title: Pets, version: '1' }",
    "paths:",
    "  /pets:",
    `    get: ${operation("List pets")}`,
    `    post: ${operation("Add a pet")}`,
    "  /stores:",
    `    get: ${operation("List stores")}`,
  ];
  await begin("An API with an OpenAPI file", { Name: "pets", "Base URL": crm.url });
  await field("OpenAPI file").setInputFiles(asFile("pets.yaml", lines.join("\r\n")));
  await field("GET /pets").check();
  await field("GET /stores").check();
  await inspect("add-openapi");
  await add("connector/pets");
  await toolsOf("connector/pets", ["pets_get_pets", "pets_get_stores"]);

  await follow("Config and grants");
  await field("GET /stores").uncheck();
  await submit("Save");
  await toolsOf("connector/pets", ["pets_get_pets"]);
});

test("a GraphQL endpoint is added", async () => {
  const schema = buildSchema("type Query { books: [String] }");
  const { url } = await serve(async ({ body }) => ({
    json: await graphql({ schema, source: JSON.parse(body).query }),
  }));
  await begin("A GraphQL endpoint", { Name: "library", URL: url });
  await add("graphql/library");
  await toolsOf("graphql/library", ["library_books"]);
});

test("a remote agent, or a hosted one, is added", async () => {
  await begin("A remote agent", { Name: "greeter", URL: given.agent });
  await add("agent/greeter");
  await toolsOf("agent/greeter", ["agent_greeter"]);
  await begin("A hosted agent", { Name: "helper", Instructions: "Be brief", "Its tools": "crm_search" });
  await inspect("add-agent");
  await add("agent/helper");
  assert.deepEqual((await installed("agent/helper")).config, { instructions: "Be brief", tools: ["crm_search"] });
});

test("a skill is added from its folder", async () => {
  const folder = `${process.env.FILES}/triage`;
  mkdirSync(`${folder}/notes`, { recursive: true });
  writeFileSync(`${folder}/SKILL.md`, "---\nname: triage\ndescription: Sorts tickets\n---\nRead the ticket.\n");
  writeFileSync(`${folder}/notes/logo.bin`, Buffer.from([0xff, 0xfe, 0x00, 0xd8]));
  writeFileSync(`${folder}/.env`, "SECRET=1");
  await begin("A skill", {});
  await field("From a folder").setInputFiles(folder);
  await see("Read the ticket.");
  await inspect("add-skill");
  await add("skill/triage");
  assert.deepEqual((await installed("skill/triage")).config.files, { "notes/logo.bin": { base64: "//4A2A==" } });
});

test("a function is added with its arguments", async () => {
  await begin("A function", { Name: "double" });
  await editor("Code").fill("export default ({ n }) => { console.log('doubling', n); return 2 * n; };");
  await press("Add Arguments");
  await addMember("argument", "n");
  await field("Type").selectOption("number");
  await inspect("add-function");
  await page.locator("button[type=submit]").click();
  await page.getByRole("switch").click();
  await page.getByRole("switch", { checked: true }).waitFor();
  assert.deepEqual((await installed("function/double")).config.inputSchema, {
    type: "object",
    properties: { n: { type: "number" } },
  });
  assert.equal((await api("POST", "/call", { name: "function_double", arguments: { n: 4 } })).result.output, 8);
  await follow("Logs");
  await see("doubling 4");
  await inspect("install-logs");
});

test("a plugin is written by the model from a description", async () => {
  await begin("A plugin from a description", { Name: "sums", "What it is to do": "Add two numbers" });
  await add("plugin/sums");
  await toolsOf("plugin/sums", ["sums_add"]);
});

test("a component is uploaded with its config", async () => {
  await begin("A component from a file", { Name: "compiled", "Origins that it may reach": "http://127.0.0.1:8" });
  await field("Component").setInputFiles(`${process.env.FILES}/first.wasm`);
  await unfold("Config");
  await addMember("setting", "url", "http://127.0.0.1:8/é");
  await page.locator("button[type=submit]").click();
  await page.getByRole("heading", { name: "plugin/compiled" }).waitFor();
  assert.deepEqual((await installed("plugin/compiled")).config, { url: "http://127.0.0.1:8/é" });
});

test("an mcp.json is moved in, with its keys as secrets", async () => {
  const file = `\ufeff{ // Cursor's\r\n "mcpServers": {
    "My CRM": { "url": "${crm.url}", "headers": { "Authorization": "Bearer the-right-token" } },
    "weather": { "command": "npx", "args": ["-y", "weather@1.2.0"], "env": { "UNITS": "metric", "API_KEY": "\${env:WEATHER_KEY}" } },
    "time": { "command": "uvx", "args": ["mcp-server-time"] },
  } }`;
  await begin("The servers in an mcp.json", {});
  await field("mcp.json").setInputFiles(asFile("mcp.json", file));
  await see("toolbay bridge", region("time"));
  await inspect("add-mcp-json");
  await region("My CRM").locator("button[type=submit]").click();
  await see("with 1 tool", region("My CRM"));
  assert.deepEqual((await installed("mcp/my-crm")).config.headers, { Authorization: "Bearer {Authorization}" });

  const weather = region("weather");
  await weather.locator("button[type=submit]").click();
  await see("Fill this in");
  await fill({ WEATHER_KEY: "key-of-the-weather" }, weather);
  await field("It keeps nothing between calls").check();
  await weather.locator("button[type=submit]").click();
  await see("with 1 tool", weather);
  assert.deepEqual((await installed("mcp/weather")).secretNames, ["WEATHER_KEY"]);
});

test("a package from npm is added", async () => {
  await begin("An MCP server from npm", { Name: "forecasts", Package: "weather" });
  await field("It keeps nothing between calls").check();
  await addMember("variable", "UNITS", "imperial");
  await inspect("add-npm");
  await page.locator("button[type=submit]").click();
  await page.getByRole("heading", { name: "mcp/forecasts" }).waitFor();
  await api("PUT", "/activation", { activate: ["forecasts_forecast"] });
  assert.equal((await api("POST", "/call", { name: "forecasts_forecast" })).result.content[0].text, '"imperial"');
  await visit("/installs");
  await inspect("installs");
});
