// From an empty host to a first call, and all the ways in which work could be lost on the way.
import assert from "node:assert/strict";
import { test } from "node:test";
import { api, key, url } from "../gateway.js";
import {
  agree,
  beginSuite,
  button,
  decline,
  editor,
  eventually,
  field,
  fill,
  follow,
  inspect,
  main,
  page,
  panel,
  press,
  region,
  see,
  seeError,
  settle,
  signIn,
  submit,
  tabTo,
  visit,
} from "./kit.js";

beginSuite("newcomer");

const CODE = "/installs/of/plugin/sums/code";
const code = () => editor("The code of index.ts");
const storedCode = async () => (await api("GET", "/plugins/authored/sums")).files["index.ts"];
const pluginThat = (expression) =>
  `export default { tools: { add: { description: "Adds", run: ({ a, b }) => ${expression} } } };`;
const activation = async () => (await api("GET", "/activation/projects")).projects;
const sections = () =>
  page
    .getByRole("navigation", { name: "Sections" })
    .getByRole("link")
    .evaluateAll((links) => links.map((link) => link.hash.slice(1)));

test("a key is taken in curly quotes, and a wrong one is named as that", async () => {
  await page.goto(url);
  for (const [typed, cause] of [
    ["wrong", "key is unknown"],
    ["tb_é1", 'No key has "é"'],
  ]) {
    await field("API key or token").fill(typed);
    await page.keyboard.press("Enter");
    await seeError(cause);
  }
  await inspect("sign-in");
  await signIn(` “${key}” `);
});

test("every section can be shown while it is empty", async () => {
  for (const section of await sections()) {
    await visit(section);
    assert.equal(await main.getByRole("alert").count(), 0, section);
    await inspect(`empty-${section.slice(1) || "overview"}`);
  }
});

test("every section that reads from the host says so when that fails, and recovers", async () => {
  const readNothing = ["/scripts", "/connect", "/org-file"];
  const problem = { code: "store_unavailable", detail: "the store cannot be read: try again in a moment" };
  await page.route(/\/v1\/tools(?!\/me)/, (route) => route.fulfill({ status: 503, json: problem }));
  for (const section of (await sections()).filter((each) => !readNothing.includes(each))) {
    await visit(section);
    await seeError("The store cannot be read");
    if (process.env.SCREENSHOTS || section === "/") await inspect(`failing-${section.slice(1) || "overview"}`);
  }
  await page.unrouteAll();
  await press("Try again");
  await see("built in");
});

test("the first page leads to a first call, by keyboard alone", async () => {
  const enter = async (target) => {
    await tabTo(target);
    await page.keyboard.press("Enter");
  };
  await visit("/");
  await enter(page.getByRole("link", { name: "a small plugin" }));
  await tabTo(field("Name"));
  await page.keyboard.type("sums");
  await inspect("add-plugin");
  await enter(button("Add"));
  await enter(page.getByRole("switch", { name: "sums_add is on" }));
  await page.getByRole("switch", { checked: true }).waitFor();
  await inspect("install");
  await enter(page.getByRole("link", { name: "sums_add" }));
  await tabTo(field("a"));
  await page.keyboard.type("2");
  await tabTo(field("b"));
  await page.keyboard.type(".5\n");
  await see("2.5", region("Result"));
  assert.equal((await api("GET", "/usage")).calls, 1);
});

test("a tool is found by the start of its name, and the view is in the URL", async () => {
  await visit("/tools");
  await field("Search tools").fill("zzz");
  await see("No tool matches");
  await field("Search tools").fill("su");
  await follow("sums_add");
  await page.reload();
  await see("Adds two numbers", panel);
  assert.equal(await field("Search tools").inputValue(), "su");
});

test("a change lands in the project that is on show, and a bad name opens none", async () => {
  await visit("/tools");
  await field("Project").selectOption({ label: "Another project…" });
  await field("Project name").fill("team blue");
  await press("Open");
  await seeError("project");
  await inspect("project");
  await field("Project name").fill("team-blue");
  await press("Open");
  await follow("Installs");
  await follow("Tools");
  await page.getByRole("switch", { checked: false }).click();
  const on = { enabled: ["sums_add"], pinned: [] };
  await eventually(activation, { default: on, "team-blue": on });

  await visit("/tools?project=team blue");
  await see("This project cannot be opened");
  assert.equal(await page.getByRole("switch").count(), 0);
});

test("typed code outlasts leaving the page, a reload and the end of the session", async () => {
  const made = await api("POST", "/keys", { user: "dev", role: "admin" });
  await signIn(made.key);
  await visit(CODE);
  await code().fill(pluginThat("a * b"));
  await follow("Tools");
  await page.reload();
  await follow("1 unsaved");
  await inspect("unsaved");

  await api("DELETE", `/keys/${made.id}`);
  await follow("Go on with it");
  await seeError("You have been signed out");
  await field("API key or token").fill((await api("POST", "/keys", { user: "dev", role: "admin" })).key);
  await press("Sign in");
  await see("a * b");
  await press("Build");
  await see("Version 2 is live");
  assert.equal(await storedCode(), pluginThat("a * b"));
  assert.equal(await page.getByRole("link", { name: "unsaved" }).count(), 0);
});

test("a build from an outdated editor is refused, and the text is kept", async () => {
  await code().fill(pluginThat('"mine"'));
  await api("POST", "/plugins/build", { name: "sums", source: pluginThat('"theirs"') });
  await press("Build");
  await seeError("has been changed since you read it");
  await see('"theirs"', page.locator(".diff"));
  await inspect("conflict");
  await submit("Build");
  assert.equal(await storedCode(), pluginThat('"theirs"'));
  assert.equal(await code().textContent(), pluginThat('"mine"'));

  await press("Save mine over theirs");
  await see("Version 4 is live");
  assert.equal(await storedCode(), pluginThat('"mine"'));
});

test("a new plugin cannot take the name of one that exists", async () => {
  await visit("/installs/add/plugin");
  await field("Name").fill("sums");
  await press("Add");
  await seeError("exists already");
  assert.equal(await storedCode(), pluginThat('"mine"'));
  await press("Discard changes");
  await agree("Discard changes");
});

test("a build error's link lands on its place after text that is not ASCII", async () => {
  await visit(CODE);
  await code().fill(`const greeting = "日本語のあいさつ 🌏 ééé"; const broken = ;\n// next\n// line\n`);
  await press("Build");
  const link = page.getByRole("button", { name: /^index\.ts:1:/ });
  await link.waitFor();
  // Before the click, as its walk with Tab can move the cursor.
  await inspect("build-error");
  await link.click();
  await eventually(() => code().evaluate((content) => content.matches(":focus")), true);
  await page.keyboard.type("1");
  await see("const broken = 1;");
  await press("Discard changes");
  await agree("Discard changes");
  await eventually(() => code().textContent(), pluginThat('"mine"'));
});

test("a rollback shows what it would replace, and asks", async () => {
  await visit("/installs/of/plugin/sums/versions");
  await follow("Version 3");
  await see('"theirs"', panel);
  await press("Roll back to this version");
  await see('"mine"', page.getByRole("dialog"));
  await inspect("rollback");
  await decline();
  await settle();
  assert.equal(await storedCode(), pluginThat('"mine"'));

  await press("Roll back to this version");
  await agree("Roll back");
  await see("Version 5");
  assert.equal(await storedCode(), pluginThat('"theirs"'));
});

test("origins are shown, and can be emptied", async () => {
  const allowed = async () => (await api("GET", "/installs/plugin/sums")).allow;
  await visit("/installs/of/plugin/sums/settings");
  await fill({ "Origins that it may reach": "HTTP://127.0.0.1:8/" });
  await submit("Save");
  assert.deepEqual(await allowed(), ["http://127.0.0.1:8"]);
  assert.equal(await field("Origins that it may reach").inputValue(), "http://127.0.0.1:8");
  await inspect("install-settings");
  await fill({ "Origins that it may reach": "" });
  await submit("Save");
  assert.deepEqual(await allowed(), []);
});

test("a plugin or a skill that reaches nothing offers no sign-in", async () => {
  await api("POST", "/skills", { name: "notes", description: "Notes", content: "Take notes" });
  for (const install of ["plugin/sums", "skill/notes"]) {
    await visit(`/installs/of/${install}/account`);
    await see("Health and tools");
    assert.equal(await main.getByText(/sign in|account/i).count(), 0);
  }
});

test("an install is deleted once that is agreed to", async () => {
  await press("Delete");
  await agree("Delete");
  await page.getByRole("heading", { name: "Installs" }).waitFor();
  assert.deepEqual(
    (await api("GET", "/installs")).installs.map(({ name }) => name),
    ["sums"],
  );
  await press("Sign out");
  await see("Sign in to toolbay");
});
