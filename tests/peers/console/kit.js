// A browser at the console, which notes whatever it should never do.
import assert from "node:assert/strict";
import { after, afterEach } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import axe from "axe-core";
import { keepPicture, openBrowser } from "../chromium.js";
import { key, url } from "../gateway.js";
import { WRITES } from "./writes.js";

export const given = JSON.parse(process.env.GIVEN);
export const { browser, page } = await openBrowser();
export const main = page.getByRole("main");
export const panel = page.locator(".panel");

const faults = [];
const written = new Set();
page.on("pageerror", (error) => faults.push(error.message));
page.on("dialog", (dialog) => {
  if (dialog.type() !== "beforeunload") faults.push(`a script has run: ${dialog.message()}`);
  return dialog.accept();
});
page.on("console", (message) => message.text().startsWith("against the CSP") && faults.push(message.text()));
// Chromium itself tries to put a style on text that replaces coloured code, which the editor then redraws.
await page.addInitScript(() =>
  addEventListener("securitypolicyviolation", ({ effectiveDirective, blockedURI }) => {
    if (effectiveDirective !== "style-src-attr") console.error(`against the CSP: ${effectiveDirective} ${blockedURI}`);
  }),
);
page.on(
  "request",
  (request) => /^(data:|blob:|http:\/\/127\.0\.0\.1)/.test(request.url()) || faults.push(request.url()),
);
page.on("response", (response) => {
  if (response.ok())
    written.add(`${response.request().method()} ${new URL(response.url()).pathname.replace("/v1/tools", "")}`);
});

export function beginSuite(name) {
  afterEach(async (context) => {
    if (!context.passed) await keepPicture(page, `failed-${name}-${context.name.replace(/\W+/g, "-").slice(0, 40)}`);
    assert.deepEqual(faults.splice(0), []);
  });
  after(async () => {
    await browser.close();
    const wasMade = (write) =>
      [...written].some((made) => new RegExp(`^${write.replace(/\{\w+\}/g, "[^/]+")}$`).test(made));
    assert.deepEqual(
      WRITES[name].filter((write) => !wasMade(write)),
      [],
    );
  });
}

export const see = (text, within = page) => within.getByText(text).filter({ visible: true }).first().waitFor();
export const button = (name, within = page) => within.getByRole("button", { name, exact: true }).first();
export const press = (name, within) => button(name, within).click();
export const follow = (name, within = page) => within.getByRole("link", { name, exact: true }).first().click();
export const field = (label, within = page) => within.getByLabel(label, { exact: true });
export const editor = (label) => page.getByRole("textbox", { name: label, exact: true });
export const region = (name) => page.getByRole("region", { name, exact: true });
export const unfold = (title, within = page) => within.locator("summary").getByText(title, { exact: true }).click();
export const agree = (verb) => press(verb, page.getByRole("dialog"));
export const decline = () => press("Cancel", page.getByRole("dialog"));
export const seeError = (text) => page.getByRole("alert").filter({ hasText: text }).first().waitFor();

export async function fill(values, within) {
  for (const [label, value] of Object.entries(values)) await field(label, within).fill(value);
}

export async function addMember(noun, name, value, within = page) {
  await field(`Name of a new ${noun}`, within).fill(name);
  await page.keyboard.press("Enter");
  if (value !== undefined) await field(name, within).fill(value);
}

/** Waits until nothing is loading or being sent. */
export async function settle() {
  await page.evaluate(() => new Promise(requestAnimationFrame));
  await page.locator('[aria-busy="true"]').first().waitFor({ state: "detached" });
}

/** Presses a button, and waits for the page to show what came of it. */
export async function submit(name, within) {
  await press(name, within);
  await settle();
}

export async function visit(fragment) {
  await page.goto(`${url}/#${fragment}`);
  await page.getByRole("heading", { level: 1 }).waitFor();
  await settle();
}

export async function signIn(withKey = key) {
  await page.goto(url);
  await page.evaluate(() => sessionStorage.removeItem("key"));
  await page.reload();
  await field("API key or token").fill(withKey);
  await page.keyboard.press("Enter");
  await page.getByRole("heading", { name: "Overview" }).waitFor();
}

export async function eventually(read, expected) {
  const ATTEMPTS = 600;
  for (let attempt = 1; ; attempt++) {
    try {
      return assert.deepEqual(await read(), expected);
    } catch (error) {
      if (attempt === ATTEMPTS) throw error;
      await sleep(50);
    }
  }
}

/** Goes round the page with Tab, and gives the controls that it never reached. */
async function controlsBeyondTab() {
  const walk = await page.evaluateHandle(() => {
    const CONTROLS = "a[href], button, input, select, textarea, summary, [contenteditable=true]";
    const scope = document.querySelector("dialog[open]") ?? document;
    // Each editor is in a shadow root.
    const roots = [scope, ...[...scope.querySelectorAll("*")].flatMap((element) => element.shadowRoot ?? [])];
    // Arrow keys move among radio buttons, so Tab stops only at the checked one.
    const controls = roots
      .flatMap((root) => [...root.querySelectorAll(CONTROLS)])
      .filter((control) => control.checkVisibility() && !control.matches(":disabled, [type=radio]:not(:checked)"));
    const unreached = new Set(controls);
    addEventListener("focusin", (event) => unreached.delete(event.composedPath()[0]));
    const focused = document.activeElement;
    return { unreached, focusedBefore: focused.shadowRoot?.activeElement ?? focused };
  });
  const countUnreached = () => walk.evaluate(({ unreached }) => unreached.size);
  // A date field takes several presses, and so does leaving the page and coming back.
  const mostPresses = 2 * (await countUnreached()) + 30;
  for (let presses = 0; presses < mostPresses && (await countUnreached()) > 0; presses++) {
    await page.keyboard.press("Tab");
  }
  return walk.evaluate(({ unreached, focusedBefore }) => {
    const missed = [...unreached].filter((control) => control.isConnected).map((control) => control.outerHTML);
    focusedBefore.focus();
    return missed;
  });
}

/** Has axe-core judge the page as it is, in light and in dark, and checks that a keyboard reaches all of it. */
export async function inspect(name) {
  if ((await page.getByRole("dialog").count()) === 0) await settle();
  if (!(await page.evaluate(() => "axe" in window))) await page.evaluate(axe.source);
  for (const colorScheme of ["dark", "light"]) {
    await page.emulateMedia({ colorScheme, reducedMotion: "reduce" });
    const options = { resultTypes: ["violations"], ...(colorScheme === "dark" && { runOnly: ["color-contrast"] }) };
    const { violations } = await page.evaluate((asked) => window.axe.run(asked), options);
    const serious = violations.filter(({ impact }) => ["serious", "critical"].includes(impact));
    faults.push(
      ...serious.map(
        ({ id, nodes }) => `${name}, ${colorScheme}: ${id} at ${nodes[0].html} ${nodes[0].failureSummary}`,
      ),
    );
    await keepPicture(page, `${name}-${colorScheme}`);
  }
  const isTooWide = await page.evaluate(() => document.documentElement.scrollWidth > innerWidth);
  if (isTooWide) faults.push(`${name} is wider than its screen`);
  faults.push(...(await controlsBeyondTab()).map((control) => `${name}: Tab does not reach ${control}`));
}

/** Moves there as a person with no mouse would. */
export async function tabTo(target) {
  await target.waitFor();
  for (let presses = 0; presses < 150; presses++) {
    if (await target.evaluate((element) => element.matches(":focus"))) return;
    await page.keyboard.press("Tab");
  }
  assert.fail("Tab does not lead there");
}

export async function download(buttonName) {
  const [file] = await Promise.all([page.waitForEvent("download"), press(buttonName)]);
  return Buffer.concat(await (await file.createReadStream()).toArray()).toString();
}

export const asFile = (name, text) => ({ name, mimeType: "text/plain", buffer: Buffer.from(text) });
