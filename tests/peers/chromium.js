// A real browser that can reach nothing but loopback.
import { execFileSync } from "node:child_process";
import { chromium } from "playwright-core";

export async function openBrowser() {
  const executablePath = execFileSync("sh", ["-c", "command -v chromium"], { encoding: "utf8" }).trim();
  const browser = await chromium.launch({
    executablePath,
    args: ["--disable-quic", "--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"],
  });
  const page = await (await browser.newContext({ viewport: { width: 1280, height: 760 } })).newPage();
  page.setDefaultTimeout(Number(process.env.BROWSER_TIMEOUT_MS ?? 90_000));
  return { browser, page };
}

export async function keepPicture(page, name) {
  if (process.env.SCREENSHOTS) await page.screenshot({ path: `${process.env.SCREENSHOTS}/${name}.png` });
}
