// Rules, approvals, guards, keys, money and the records of it all.
import assert from "node:assert/strict";
import { test } from "node:test";
import { api, key, url } from "../gateway.js";
import {
  addMember,
  agree,
  asFile,
  beginSuite,
  button,
  download,
  editor,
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
  region,
  see,
  seeError,
  settle,
  signIn,
  submit,
  unfold,
  visit,
} from "./kit.js";
import { install, mcpServer, serve, text, tool } from "./mocks.js";

beginSuite("governing");

const REPORTS = Array.from({ length: 17 }, (_, index) => `report${index}`);
const erp = await mcpServer({
  tools: ["refund", "card", ...REPORTS].map((name) => tool(name, { type: "object" })),
  call: () => text("Paid by 4242 4242 4242 4242"),
});
await install("erp", erp.url);
const clerk = await api("POST", "/keys", { user: "clerk", role: "member", groups: ["finance"] });
await signIn();

async function callAs(asKey, name, args = {}, project = "default") {
  const headers = { authorization: `Bearer ${asKey}`, "x-project-id": project };
  return (
    await fetch(`${url}/v1/tools/call`, { method: "POST", headers, body: JSON.stringify({ name, arguments: args }) })
  ).json();
}

const keysOf = async (user) => (await api("GET", "/keys")).keys.filter((each) => each.user === user);
const save = () => panel.locator("button[type=submit]").click();

async function deleteOpenItem() {
  await press("Delete", panel);
  await agree("Delete");
  await see("Deleted");
}

test("a rule is made, and keeps a rule that a colleague has added meanwhile", async () => {
  await visit("/rules?new=1");
  await fill({ Name: "big-refunds", Tools: "erp_refund" }, panel);
  await field("Effect").selectOption("approve");
  await editor("Condition").fill("args.amount > 500");
  await unfold("Who it is about");
  await panel.getByRole("textbox", { name: "Groups", exact: true }).fill("finance");
  await inspect("rules");
  const theirs = { name: "no-cards", effect: "deny", tools: ["erp_card"], who: { users: ["clerk"] } };
  await api("PUT", "/rules", { rules: [theirs] });
  await submit("Save");
  await seeError("has been changed since you read it");
  await submit("Save");
  const mine = {
    name: "big-refunds",
    effect: "approve",
    tools: ["erp_refund"],
    who: { groups: ["finance"] },
    when: "args.amount > 500",
  };
  assert.deepEqual((await api("GET", "/rules")).rules, [theirs, mine]);
});

test("the tester explains a decision", async () => {
  await fill({ Tool: "erp_refund" });
  await addMember("argument", "amount");
  await field("Kind of amount").selectOption("number");
  await fill({ amount: "900" });
  await unfold("As somebody else");
  await fill({ "As the user": "clerk", "In the groups": "finance" });
  await press("Explain");
  await see("This call would wait for approval");
  await page.getByRole("row", { name: /big-refunds.*It decides/ }).waitFor();
  await inspect("rule-tester");
  assert.equal(erp.calls.length, 0);
});

test("an approval is given on a phone, and another is rejected with its note", async () => {
  const first = await callAs(clerk.key, "erp_refund", { amount: 900, to: "ada\u202e" });
  const second = await callAs(clerk.key, "erp_refund", { amount: 901 });
  await visit("/");
  await see("needs you", region("Waiting approvals"));
  await visit("/approvals");
  await inspect("approvals");

  const desktop = page.viewportSize();
  await page.setViewportSize({ width: 360, height: 640 });
  await page.goto(first.approval.url);
  await see("ada\\u{202e}");
  await inspect("approval-on-a-phone");
  await field("Note").press("Enter");
  await settle();
  assert.equal((await api("GET", `/approvals/${first.approval.id}`)).state, "pending");
  await press("Approve");
  await see("has decided");
  assert.ok((await callAs(clerk.key, "erp_refund", { amount: 900, to: "ada\u202e" })).result);
  for (const section of ["Overview", "Tools", "Audit"]) {
    await press("Menu");
    await follow(section);
    await inspect(`${section.toLowerCase()}-on-a-phone`);
  }
  await page.setViewportSize(desktop);

  await page.goto(second.approval.url);
  await fill({ Note: "Too much" });
  await press("Reject");
  await see("has decided");
  assert.match((await callAs(clerk.key, "erp_refund", { amount: 901 })).detail, /Too much/);
});

test("a guard redacts, and recording keeps what it has left", async () => {
  await visit("/guards");
  await fill({ "Tools to record": "erp_*\nrelay_*" });
  await submit("Save the recording");
  await follow("New guard");
  await fill({ Name: "cards", Tools: "erp_*" }, panel);
  await field("card").check();
  await inspect("guards");
  await save();
  await see("The guard is added");
  assert.deepEqual((await api("GET", "/guards/cards")).config, { kinds: ["card"] });
  assert.equal((await callAs(key, "erp_card")).result.content[0].text, "Paid by [card]");
});

test("a failed call's record has its cause, its nested calls and what was recorded", async () => {
  const source = `export default { tools: { go: { description: "Go", run: async (_, ctx) => { await ctx.tools.call("erp_card", {}); throw new Error("the relay broke"); } } } };`;
  await api("POST", "/plugins/build", { name: "relay", source, tools: ["erp_card"] });
  await api("PUT", "/activation", { activate: ["relay_go"] });
  await callAs(key, "relay_go", { errand: "stamps" });

  await visit("/audit");
  await field("Outcome").selectOption("error");
  await fill({ "Tool or resource": "relay_go" });
  await eventually(() => main.getByRole("row").count(), 2);
  await follow("tools.call relay_go");
  await seeError("the relay broke");
  await see("stamps", region("Recorded arguments"));
  await inspect("audit");
  await follow("erp_card", region("Calls that it made"));
  await see("Paid by [card]", region("Recorded result"));
  assert.deepEqual(
    (await download("Save as JSON Lines"))
      .trim()
      .split("\n")
      .map((line) => JSON.parse(line).resource),
    ["relay_go"],
  );

  await visit("/guards?open=cards");
  await deleteOpenItem();
  assert.deepEqual((await api("GET", "/guards")).guards, []);
});

test("usage adds up, follows the project, and is saved as a file", async () => {
  const names = REPORTS.map((name) => `erp_${name}`);
  await fetch(`${url}/v1/tools/activation`, {
    method: "PUT",
    headers: { authorization: `Bearer ${key}`, "x-project-id": "lab" },
    body: JSON.stringify({ activate: names }),
  });
  for (const name of [...names, names[0]]) await callAs(key, name, {}, "lab");

  await visit("/usage?project=lab");
  await see("18 calls and $0.36 in fees, in the project lab");
  const counts = await page.locator("tbody td:nth-child(2)").allTextContents();
  assert.equal(counts.length, 17);
  assert.equal(
    counts.reduce((sum, count) => sum + Number(count), 0),
    18,
  );
  await inspect("usage");
  assert.equal((await download("Save as CSV")).trim().split("\n").length, 18);
  await field("All projects").click();
  await see(`${(await api("GET", "/usage")).calls} calls and`);

  await follow("Audit");
  await see("erp_report16");
  assert.equal(await main.getByText("relay_go").count(), 0);
});

test("a double click makes one key, and a failure takes the last key off the page", async () => {
  await visit("/keys?new=1");
  await fill({ User: "build-bot", "Only these tools": "erp_report*", "Last day (UTC)": "2999-01-31" });
  await button("Make a key").dblclick({ delay: 150 });
  const shown = await panel.locator("pre").textContent();
  await settle();
  assert.deepEqual(
    (await keysOf("build-bot")).map(({ tools, expiresAt }) => ({ tools, expiresAt })),
    [{ tools: ["erp_report*"], expiresAt: Date.UTC(2999, 1) / 1000 - 1 }],
  );
  assert.ok((await callAs(shown, "erp_report1")).result);
  await inspect("keys");

  await fill({ User: "second", "Only in this project": "no such" });
  await press("Make a key");
  await seeError("project");
  assert.equal(await page.getByText(shown).count(), 0);

  await page.getByRole("button", { name: /^Revoke .* of build-bot/ }).click();
  await agree("Revoke");
  await eventually(() => keysOf("build-bot"), []);
});

test("a budget is set, and the first page shows what is spent of it", async () => {
  await visit("/limits");
  await press("Add a budget");
  await fill({ Project: "lab", "Most calls": "20" }, main);
  await press("Add a rate limit");
  await fill({ "In seconds": "60" });
  await page.getByRole("textbox", { name: "Calls", exact: true }).fill("600");
  await submit("Save the policy");
  const { budgets, rateLimits } = await api("GET", "/policy");
  assert.deepEqual(budgets, [{ project: "lab", period: "month", calls: 20, imposed: false }]);
  assert.deepEqual(rateLimits, [{ per: "org", calls: 600, seconds: 60, imposed: false }]);
  await inspect("limits");
  await visit("/");
  await see("18 of 20 calls");
  await inspect("overview");
});

test("a price is set and dropped, and a pending payment is resolved", async () => {
  await visit("/payments?new=1");
  await fill({ Tool: "erp_card", Amount: "0.05", Recipient: given.recipient });
  await save();
  await follow("erp_card");
  assert.equal((await api("GET", "/prices/erp_card")).amount, "0.05");
  await deleteOpenItem();
  assert.deepEqual(Object.keys((await api("GET", "/prices")).prices), ["shop_buy"]);

  await follow("shop_buy", region("Payments"));
  await field("What you found on the chain").selectOption("failed");
  await inspect("payments");
  await press("Resolve");
  await agree("Record");
  await eventually(async () => (await api("GET", "/payments")).payments[0].state, "failed");
});

test("a webhook shows its secret once, is tested, and says when a test fails", async () => {
  let status = 200;
  const receiver = await serve(() => ({ status }));
  await visit("/webhooks?new=1");
  await fill({ Name: "ops", URL: receiver.url });
  await field("pin.changed").check();
  await save();
  await see(/^whsec_/);
  await inspect("webhooks");
  await follow("ops");
  await press("Send a test event");
  await see("The test event was delivered");
  assert.equal(JSON.parse(receiver.seen[0].body).type, "webhook.test");
  status = 500;
  await press("Send a test event");
  await seeError("was not delivered");

  await fill({ URL: `${receiver.url}/mine` });
  await api("DELETE", "/webhooks/ops");
  await page.reload();
  await submit("Save mine over theirs");
  assert.equal((await api("GET", "/webhooks/ops")).url, `${receiver.url}/mine`);
  await deleteOpenItem();
  assert.deepEqual((await api("GET", "/webhooks")).webhooks, []);
});

test("the org is exported, and a file is applied after its plan", async () => {
  await visit("/org-file");
  await field("From a file").setInputFiles(asFile("org.json", await download("Export")));
  await see('"toolbay": 1');
  await press("See the plan");
  await see("The org is as the file says already");

  await editor("Org file").fill("toolbay: 1\ninstalls:\n  skill/notes:\n    config: { content: Take notes }");
  await press("See the plan");
  await see("skill/notes", page.getByRole("dialog"));
  await inspect("org-file");
  await assert.rejects(api("GET", "/installs/skill/notes"));
  await api("POST", "/skills", { name: "notes", description: "Theirs", content: "Written meanwhile" });
  await agree("Apply");
  await seeError("has been changed since you read it");
  await press("See the plan");
  await see("~ install skill/notes", page.getByRole("dialog"));
  await agree("Apply");
  await see("It is applied");
  assert.equal((await api("GET", "/installs/skill/notes")).config.content, "Take notes");
});

test("a member sees only what they can use", async () => {
  await api("PUT", "/activation", { deactivate: ["erp_report0"] });
  await signIn(clerk.key);
  const sections = await page.getByRole("navigation", { name: "Sections" }).getByRole("link").allTextContents();
  assert.deepEqual(sections, [
    "Overview",
    "Approvals",
    "Tools",
    "Prompts",
    "Resources",
    "Scripts",
    "Tasks",
    "Connect",
    "Accounts",
    "Grants",
  ]);
  for (const section of sections) {
    await follow(section, page.getByRole("navigation"));
    await settle();
    assert.equal(await main.getByRole("alert").count(), 0, section);
    if (["Overview", "Accounts"].includes(section)) await inspect(`member-${section.toLowerCase()}`);
  }
  await visit("/tools");
  await see("erp_refund");
  assert.equal((await main.getByText(/erp_card|erp_report0/).count()) + (await page.getByRole("switch").count()), 0);
  await visit("/installs/of/mcp/erp");
  await see("Your own account");
  await visit("/connect?project=lab");
  await see(`${url}/v1/mcp?project=lab`);
  await visit("/rules");
  await see("Not for your role");
});

test("an admin of one project is offered no page that refuses them", async () => {
  await signIn((await api("POST", "/keys", { user: "lead", role: "admin", project: "lab" })).key);
  const sections = await page.getByRole("navigation").getByRole("link").allTextContents();
  assert.ok(sections.includes("Audit") && !sections.includes("Rules"));
  for (const section of sections) {
    await follow(section, page.getByRole("navigation"));
    await settle();
    assert.equal(await main.getByRole("alert").count(), 0, section);
  }
});

test("a person is off-boarded after a look at what would go", async () => {
  await signIn();
  await visit("/keys");
  await fill({ "User to off-board": "clerk" });
  await press("See what would go");
  await see(clerk.id, page.getByRole("dialog"));
  assert.equal((await keysOf("clerk")).length, 1);
  await agree("Off-board");
  await see("Off-boarded");
  assert.equal((await callAs(clerk.key, "erp_report1")).code, "unauthenticated");
});
