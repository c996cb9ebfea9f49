// What a SuperAdmin does: other orgs, teams' sources, and packages.
import assert from "node:assert/strict";
import { test } from "node:test";
import { api } from "../gateway.js";
import {
  addMember,
  agree,
  beginSuite,
  download,
  eventually,
  field,
  fill,
  follow,
  given,
  inspect,
  main,
  page,
  panel,
  press,
  see,
  settle,
  signIn,
  submit,
  unfold,
  visit,
} from "./kit.js";

beginSuite("operating");

const ADDRESS = "http://127.0.0.1:8";
const acme = await api("POST", "/keys", { org: "acme", user: "boss", role: "admin" });
await signIn();

const liveVersionOf = async (source) =>
  (await api("GET", `/sources/${source}/versions`)).versions.find(({ live }) => live).version;
const send = () => main.locator("button[type=submit]").first().click();

async function mount(values, file) {
  await visit("/sources?new=1");
  await fill(values);
  if (file) await field("Component").setInputFiles(`${process.env.FILES}/${file}`);
  await press("Review");
  await agree("Mount");
  await see("Who uses it");
}

test("a team's source is mounted, and an org installs it through the form that it declares", async () => {
  await mount({ Name: "team" }, "first.wasm");
  await signIn(acme.key);
  await visit("/installs/add");
  await page.getByRole("link", { name: "An install of team" }).click();
  await fill({ Name: "t", url: ADDRESS });
  await inspect("add-of-source");
  await send();
  await page.getByRole("heading", { name: "team/t" }).waitFor();
  assert.deepEqual((await api("GET", "/installs/team/t?org=acme")).config, { url: ADDRESS });
  await signIn();
});

test("a version is tried by one org, promoted and rolled back", async () => {
  await mount({ Name: "team", "Only for this org": "acme" }, "second.wasm");
  await panel.getByRole("row", { name: /^acme t/ }).waitFor();
  await panel.getByRole("row", { name: /^2 acme/ }).waitFor();
  await inspect("sources");
  await unfold("Promote the version on trial, or roll back");
  await press("Promote");
  await agree("Promote");
  await eventually(() => liveVersionOf("team"), 2);
  await settle();
  await field("Go on even if it breaks something").check();
  await press("Roll back");
  await agree("Roll back");
  await eventually(() => liveVersionOf("team"), 1);
});

test("a source from a registry is upgraded and unmounted", async () => {
  await mount({ Name: "pulled", "Or a reference": given.package });
  await unfold("Upgrade from its registry");
  await press("Upgrade");
  await agree("Upgrade");
  await eventually(() => liveVersionOf("pulled"), 2);
  await press("Unmount");
  await agree("Unmount");
  await see("Unmounted");
  assert.ok(!(await api("GET", "/sources")).sources.some(({ source }) => source === "pulled"));
});

test("a plugin from a registry is found to be outdated, and is upgraded", async () => {
  await visit("/installs/add/registry");
  await fill({ Name: "p", Reference: given.package, "Origins that it may reach": ADDRESS });
  await unfold("Config");
  await addMember("setting", "url", ADDRESS);
  await send();
  await agree("Install");
  await page.getByRole("heading", { name: "plugin/p" }).waitFor();

  await visit("/packages");
  await press("Look for newer versions");
  await follow("plugin/p");
  await press("Review the upgrade");
  await see("p_new", page.getByRole("dialog"));
  await inspect("upgrade");
  await agree("Upgrade");
  await see("Version 2");
  assert.match((await api("GET", "/installs/plugin/p")).package.oci, /p:1\.1\.0/);
});

test("a registry's login and a signer are stored", async () => {
  await visit("/packages");
  await addMember("key", "release", given.pem);
  await submit("Save the signers");
  assert.deepEqual(Object.keys((await api("GET", "/trust")).fingerprints), ["release"]);

  await follow("New registry login");
  await fill({ Registry: given.registry, "User name": "ci", "Password or token": "a-long-password" });
  await panel.locator("button[type=submit]").click();
  await follow(given.registry);
  await inspect("packages");
  assert.deepEqual((await api("GET", "/registries")).registries, [{ registry: given.registry, username: "ci" }]);
  await press("Delete");
  await agree("Delete");
  await eventually(async () => (await api("GET", "/registries")).registries, []);
});

test("every org is listed, and each of its pages shows that org", async () => {
  await visit("/orgs");
  await inspect("orgs");
  assert.match(await download("Save as CSV"), /^"acme",/m);
  await follow("acme");
  await see("team/t");
  const tabs = page.getByRole("navigation", { name: "Parts of the org" });
  const shown = {
    Usage: "0 calls",
    Audit: "installs.put team/t",
    "People and keys": "boss",
    Grants: "There are no grants",
    Payments: "There are no such payments",
  };
  for (const [tab, text] of Object.entries(shown)) {
    await follow(tab, tabs);
    await see(text);
    await settle();
    assert.equal(await main.getByRole("alert").count(), 0, tab);
  }
  await follow("Budgets and quotas", tabs);
});

test("a budget, a quota and a private origin are set for another org, and not for one's own", async () => {
  await press("Add a budget");
  await fill({ "Most fees, in cents": "500" });
  await submit("Save the policy");
  await field("Quota").selectOption("installs");
  await fill({ "New limit": "3" });
  await submit("Set the quota");
  await see("1 of 3");
  await fill({ "Private origin": "http://127.0.0.1:7710" });
  await submit("Open the origin");
  await inspect("org");

  assert.deepEqual((await api("GET", "/policy?org=acme")).budgets, [{ period: "month", cents: 500, imposed: true }]);
  assert.deepEqual((await api("GET", "/private-origins?org=acme")).origins, ["http://127.0.0.1:7710"]);
  assert.deepEqual((await api("GET", "/policy")).budgets, []);
  assert.ok((await api("GET", "/quotas")).quotas.every(({ isDefault }) => isDefault));
});
