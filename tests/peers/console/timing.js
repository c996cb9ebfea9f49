// Prints how long each page takes until nothing on it is loading, and how long a key takes to show.
import assert from "node:assert/strict";
import { keepPicture, openBrowser } from "../chromium.js";
import { key, url } from "../gateway.js";

const ROUNDS = 5;
const MORE_PAGES = [
  "/tools?q=tool99",
  "/tools?open=up_tool9999",
  "/installs/of/mcp/up",
  "/catalog?q=product+0399",
  "/usage?everywhere=1&from=2000-01-01",
  "/audit?everywhere=1",
  "/audit?everywhere=1&outcome=unknown",
  "/audit?everywhere=1&actor=nobody",
];
const TYPED_IN = {
  "/tools": "Search tools",
  "/catalog": "Search the catalog",
  "/audit": "Tool or resource",
  "/scripts": "Script",
};

const { browser, page } = await openBrowser();
await page.addInitScript((own) => sessionStorage.setItem("key", own), key);

/** In the page's own clock, which starts as the browser begins to load it. */
async function load(fragment) {
  await page.goto("about:blank");
  await page.goto(`${url}/#${fragment}`, { waitUntil: "commit" });
  const isUsable = () =>
    document.querySelector("h1") && !document.querySelector('[aria-busy="true"]') && performance.now();
  const time = await (await page.waitForFunction(isUsable)).jsonValue();
  assert.equal(await page.getByRole("alert").count(), 0, fragment);
  return Math.round(time);
}

await load("/");
const sections = await page
  .getByRole("navigation")
  .getByRole("link")
  .evaluateAll((links) => links.map((link) => link.hash.slice(1)));
console.log("\n| Page | First load, ms | Median, ms |\n|---|--:|--:|");
for (const fragment of [...sections, ...MORE_PAGES]) {
  const times = [];
  while (times.length < ROUNDS) times.push(await load(fragment));
  console.log(`| \`${fragment}\` | ${times[0]} | ${times.toSorted((one, other) => one - other)[ROUNDS >> 1]} |`);
  await keepPicture(page, `full${fragment.replace(/\W+/g, "-")}`);
}

console.log("\n| Typing in | Slowest key, ms |\n|---|--:|");
for (const [fragment, label] of Object.entries(TYPED_IN)) {
  await load(fragment);
  await page.getByLabel(label, { exact: true }).focus();
  // The browser reports only the events that take 16 ms or more.
  await page.evaluate(() => {
    window.slowest = 0;
    const note = (list) => {
      window.slowest = Math.max(window.slowest, ...list.getEntries().map(({ duration }) => duration));
    };
    new PerformanceObserver(note).observe({ type: "event", durationThreshold: 16 });
  });
  // Some pauses are long enough for the list to be read again between two keys.
  for (const delay of [60, 200]) await page.keyboard.type("tool 12 says it", { delay });
  console.log(`| ${label} | ${(await page.evaluate(() => window.slowest)) || "under 16"} |`);
}
await browser.close();
