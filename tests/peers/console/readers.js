// Properties of the parts of the console that read what users and upstreams write. They need no browser.
import assert from "node:assert/strict";
import { createRequire } from "node:module";
import { test } from "node:test";
import { fileURLToPath } from "node:url";
import fc from "fast-check";

const folder = new URL("../../../host/assets/console/", import.meta.url);
const modules = ["api/json.ts", "forms/faults.ts", "forms/numbers.ts", "forms/schema.ts", "pages/add/mcp-entries.ts"];
const { outputFiles } = await createRequire(folder)("esbuild").build({
  stdin: {
    contents: modules.map((path) => `export * from "./src/${path}";`).join(""),
    resolveDir: fileURLToPath(folder),
  },
  bundle: true,
  format: "esm",
  write: false,
});
const { check, entriesIn, isSame, isUnfinished, numberIn, parseJson } = await import(
  `data:text/javascript,${encodeURIComponent(outputFiles[0].text)}`
);

const holds = (...arguments_) => fc.assert(fc.property(...arguments_), { seed: 1, numRuns: 300 });

test("a number is sent with the digits that it came with", () => {
  holds(fc.stringMatching(/^-?(0|[1-9]\d{0,24})(\.\d{1,24})?(e[+-]?\d{1,3})?$/), (number) => {
    assert.equal(JSON.stringify(parseJson(`[${number}]`)), `[${number}]`);
    assert.equal(JSON.stringify(numberIn(number, false)), number);
  });
});

test("typed text is the number that it says, or else no number", () => {
  holds(fc.stringMatching(/^[0-9.eE+, -]{1,6}$/), (text) => {
    const value = numberIn(text, false);
    if (!text.trim()) assert.equal(value, undefined);
    else if (Number.isNaN(Number(text))) assert.ok(isUnfinished(value));
    else assert.equal(JSON.parse(JSON.stringify(value)), Number(text));
  });
});

test("checking a form changes no value that it has, whatever the schema", () => {
  const { schema } = fc.letrec((tie) => ({
    schema: fc.oneof(
      { maxDepth: 3 },
      fc.constantFrom(true, {}, { $ref: "#" }, { type: "string" }, { type: ["number", "null"] }, { enum: [1, "a"] }),
      fc.record({ properties: fc.dictionary(fc.constantFrom("a", "constructor"), tie("schema")) }),
      fc.record({ items: tie("schema") }),
      fc.dictionary(fc.constantFrom("anyOf", "oneOf", "allOf"), fc.array(tie("schema"), { maxLength: 3 })),
    ),
  }));
  holds(
    schema,
    fc.dictionary(fc.constantFrom("a", "constructor", "b"), fc.jsonValue({ maxDepth: 3 })),
    (given, value) => {
      assert.ok(isSame(check(given, value).value, value));
    },
  );
});

test("no key of an mcp.json is left in a config", () => {
  const names = fc.constantFrom("Authorization", "X-Api-Key", "api_key", "GITHUB_TOKEN", "password");
  holds(names, fc.stringMatching(/^Z[A-Za-z0-9_-]{11,30}$/), fc.constantFrom("", "Bearer "), (name, key, scheme) => {
    const mcpServers = {
      remote: { url: `https://a.example/mcp?${name}=${key}&page=1`, headers: { [name]: scheme + key } },
      local: {
        command: "npx",
        args: [
          "-y",
          "@a/b@1",
          `--${name}`,
          key,
          `--${name}=${key}`,
          "--header",
          `${name}: ${scheme}${key}`,
          `postgres://me:${key}@db/x`,
        ],
        env: { [name]: key },
      },
    };
    for (const { form } of entriesIn(JSON.stringify({ mcpServers }))) {
      assert.ok(!JSON.stringify(form.config).includes(key));
      assert.deepEqual(new Set(Object.values(form.secrets)), new Set([key]));
    }
  });
});

test("each variable of an mcp.json is its own secret to fill in, unless it has a plain default", () => {
  const variable = (inside) => `$\{${inside}}`;
  const headers = {
    a: variable("API_KEY:-none"),
    b: variable("env:TEAM"),
    c: variable("REGION:-eu"),
    d: "Bearer $TOKEN",
  };
  const [{ form }] = entriesIn(
    JSON.stringify({ servers: { one: { url: `${variable("BASE:-https://a.example")}/mcp`, headers } } }),
  );
  assert.deepEqual(form.config, {
    url: "https://a.example/mcp",
    headers: { a: "{API_KEY}", b: "{TEAM}", c: "eu", d: "Bearer {TOKEN}" },
  });
  assert.deepEqual(Object.keys(form.secrets), ["API_KEY", "TEAM", "TOKEN"]);
  assert.ok(Object.values(form.secrets).every(isUnfinished));
});
