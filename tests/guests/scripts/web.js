// Uses the web's globals. A test runs it in Node and in toolbay, and expects the same from both.
const hex = (buffer) => Array.from(new Uint8Array(buffer), (byte) => byte.toString(16).padStart(2, "0")).join("");
const utf8 = (text) => new TextEncoder().encode(text);
const sleep = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

const cases = {
  url() {
    const url = new URL("../b c/é?x=1&x=2#h", "https://User@bücher.example:443/a/z/");
    url.searchParams.append("q", "a&b é+");
    url.searchParams.set("x", "3");
    url.port = "8080";
    const first = [url.href, url.origin, url.pathname, url.search, JSON.stringify(url)];
    url.search = "?k=v";
    return [first, [...url.searchParams], URL.canParse("nope")];
  },
  badUrl: () => new URL("nope"),
  query() {
    const query = new URLSearchParams({ b: 2, a: "1 1" });
    query.append("b", "\ud800");
    query.sort();
    query.delete("b", "2");
    return [
      `${query}`,
      query.size,
      query.has("a"),
      query.get("z"),
      Object.fromEntries(new URLSearchParams("?a=%zz+&&b")),
    ];
  },
  text() {
    const bytes = utf8("\ufeffé世🦀\ud800");
    const decoder = new TextDecoder();
    const streamed = Array.from(bytes, (byte) => decoder.decode(new Uint8Array([byte]), { stream: true }));
    return [
      hex(bytes),
      streamed.join("") + decoder.decode(),
      new TextDecoder().decode(new Uint8Array([0x61, 0xff]).buffer),
    ];
  },
  fatalText: () => new TextDecoder("utf-8", { fatal: true }).decode(new Uint8Array([0xff])),
  base64: () => [btoa("é a"), atob("6SBh")],
  badBase64: () => btoa("世"),
  headers() {
    const headers = new Headers([
      ["B", " 1 "],
      ["a", "2"],
      ["b", "3"],
      ["Set-Cookie", "x"],
      ["set-cookie", "y"],
    ]);
    headers.delete("A");
    return [[...headers], headers.get("B"), headers.has("a"), headers.getSetCookie()];
  },
  badHeader: () => new Headers({ a: "line\nbreak" }),
  clone() {
    const value = { when: new Date(5), set: new Set([1]), map: new Map([["k", [2n]]]), bytes: new Uint8Array([7]) };
    value.self = value;
    const copy = structuredClone(value);
    return [
      copy !== value,
      copy.self === copy,
      copy.when.getTime(),
      [...copy.set],
      `${copy.map.get("k")}`,
      copy.bytes[0],
    ];
  },
  async digests() {
    const digests = ["SHA-1", "sha-256", "SHA-384", { name: "SHA-512" }].map((name) =>
      crypto.subtle.digest(name, utf8("abc")),
    );
    const key = await crypto.subtle.importKey("raw", utf8("key"), { name: "HMAC", hash: "SHA-256" }, false, [
      "sign",
      "verify",
    ]);
    const signature = await crypto.subtle.sign("HMAC", key, utf8("abc"));
    const verified = ["abc", "abd"].map((text) => crypto.subtle.verify("HMAC", key, signature, utf8(text)));
    return [(await Promise.all(digests)).map(hex), hex(signature), await Promise.all(verified)];
  },
  randomness: () => [
    /^[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}$/.test(crypto.randomUUID()),
    crypto.getRandomValues(new Uint32Array(8)).some(Boolean),
  ],
  async timers() {
    const order = [];
    setTimeout(() => queueMicrotask(() => order.push("job")), 0);
    setTimeout((word) => order.push(word), 0, "second");
    clearTimeout(setTimeout(() => order.push("never"), 0));
    await Promise.all(Array.from({ length: 300 }, () => sleep(1)));
    await new Promise((resolve) => {
      const id = setInterval(() => {
        order.push("tick");
        if (order.length === 5) {
          clearInterval(id);
          resolve();
        }
      }, 1);
    });
    return order;
  },
  async bodies() {
    const response = Response.json({ a: 1 }, { status: 201 });
    const request = new Request("https://example.com", { method: "post", body: new URLSearchParams({ a: "b" }) });
    const read = [await response.clone().text(), await response.json(), await request.clone().text()];
    return [
      read,
      response.ok,
      response.bodyUsed,
      request.method,
      [...request.headers],
      await new Blob(["a", utf8("b")]).text(),
    ];
  },
  async fetch(base) {
    const body = JSON.stringify({ é: 1 });
    const response = await fetch(new URL("/echo?a=1", base), { method: "PUT", headers: { "x-key": "v" }, body });
    return [response.status, response.headers.get("Content-Type"), await response.json()];
  },
  async form(base) {
    const body = new FormData();
    body.append('na"me', "é");
    body.append("file", new Blob(["content"], { type: "text/csv" }), "a.csv");
    const echo = await (await fetch(`${base}/echo`, { method: "POST", body })).json();
    return echo.body.replaceAll(echo.type.split("boundary=")[1], "BOUNDARY");
  },
  async redirects(base) {
    const [followed, kept] = await Promise.all([
      fetch(`${base}/moved`),
      fetch(`${base}/moved`, { redirect: "manual" }),
    ]);
    return [followed.status, followed.redirected, followed.url, kept.status];
  },
  /** The server answers none of these until it has all of them. */
  concurrent: (base) => Promise.all([1, 2, 3, 4].map(async () => (await fetch(`${base}/together`)).status)),
  timeout: (base) => fetch(`${base}/never`, { signal: AbortSignal.timeout(20) }),
  abort(base) {
    const controller = new AbortController();
    setTimeout(() => controller.abort(), 20);
    return fetch(`${base}/never`, { signal: AbortSignal.any([controller.signal]) });
  },
};

async function run({ base }) {
  const results = {};
  for (const [name, attempt] of Object.entries(cases)) {
    try {
      results[name] = await attempt(base);
    } catch (error) {
      results[name] = `threw ${error.name}`;
    }
  }
  return results;
}

export default { tools: { run: { description: "Run every case", run } } };
