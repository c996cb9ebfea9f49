// Follows an approval's link as an approver would, reads the call, and approves it.
import assert from "node:assert/strict";
import { keepPicture, openBrowser } from "./chromium.js";
import { api, key } from "./gateway.js";

const [link, shownArguments] = process.argv.slice(2);
const { browser, page } = await openBrowser();
const stateNow = async () => (await api("GET", `/approvals/${link.split("/").at(-1)}`)).state;

await page.goto(link);
await page.getByLabel("API key or token").fill(key);
await page.getByRole("button", { name: "Sign in" }).click();
assert.equal(await page.locator("pre").textContent(), JSON.stringify(JSON.parse(shownArguments), null, 2));
assert.equal(await stateNow(), "pending");
await keepPicture(page, "approval");

await page.getByRole("button", { name: "Approve", exact: true }).click();
await page.getByText("has decided").waitFor();
assert.equal(await stateNow(), "approved");
await browser.close();
