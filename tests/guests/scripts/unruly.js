// A plugin that does, well or badly, whatever a test asks.
import { definePlugin } from "toolbay";
import { z } from "zod";

let calls = 0;
Math.random();

function fail() {
  throw new RangeError("on line nine");
}

const handlers = {
  count() {
    const seen = [++calls, globalThis.left ?? null, {}.polluted ?? null];
    globalThis.left = "behind";
    Object.prototype.polluted = true;
    return seen;
  },
  random: () => [Math.random(), crypto.randomUUID()],
  async throws() {
    await null;
    fail();
  },
  throwsInTimer: () => new Promise(() => setTimeout(fail)),
  spin() {
    for (;;);
  },
  recurse: () => handlers.recurse() + 1,
  hoard: () => Array.from({ length: 1000 }, () => new Uint8Array(1 << 20).fill(1)).length,
  hang: () => new Promise(() => {}),
  nothing() {},
  big: (_, ctx) => ({ raw: ctx.rawArguments, exact: 9007199254740993n }),
  context: (_, { config, secrets, auth }) => ({ config, secrets, auth }),
  async echoSecret({ url }, ctx) {
    const response = await fetch(url, {
      headers: { authorization: `Basic ${btoa(`me:${ctx.auth}`)}`, "x-key": ctx.auth },
    });
    return response.text();
  },
  async state(_, { state }) {
    const added = [await state.set("k", { n: 1 }, { ifAbsent: true }), await state.set("k", 2, { ifAbsent: true })];
    const { value, version } = await state.entry("k");
    const swapped = [await state.set("k", 3, { ifVersion: version }), await state.set("k", 4, { ifVersion: version })];
    return [added, value, swapped, await state.get("k"), await state.delete("k"), (await state.get("k")) ?? "gone"];
  },
  report(_, ctx) {
    console.log("a %s of", "line", { nested: [1, "two"] }, "\nforged");
    ctx.progress(1, 2, "half");
  },
  nested: async ({ name }, { tools }) => [
    (await tools.list()).map((tool) => tool.name),
    await tools.call(name, { a: 1 }),
  ],
};

const tools = Object.fromEntries(Object.entries(handlers).map(([name, run]) => [name, { description: name, run }]));
const input = z.object({ n: z.number().default(2), even: z.number().refine((n) => n % 2 === 0, "must be even") });

export default definePlugin({
  config: z.object({ region: z.string().default("eu") }),
  tools: { ...tools, typed: { description: "typed", input, run: (args) => args } },
});
