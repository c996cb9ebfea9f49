import { definePlugin } from "toolbay";
import { z } from "zod";
import { version } from "./version";

export default definePlugin({
  config: z.object({ url: z.string().optional() }),
  tools: {
    version: {
      description: "Says which version of the code runs",
      run: () => version,
    },
    remember: {
      description: "Keeps a value, for `amount` milliseconds if that is given",
      input: z.object({ key: z.string(), value: z.string(), amount: z.number().optional() }),
      run: ({ key, value, amount }, ctx) => {
        console.log(`remembering ${key}`);
        return ctx.state.set(key, value, { ttlMs: amount });
      },
    },
    recall: {
      description: "Gives a value that was kept",
      input: z.object({ key: z.string() }),
      run: async ({ key }, ctx) => (await ctx.state.get(key)) ?? null,
    },
    send: {
      description: "Sends the secrets to the configured URL",
      run: async (_, ctx) => {
        const headers = { authorization: `Bearer ${ctx.auth}`, "x-account": ctx.secrets.account ?? "" };
        const response = await fetch(String(ctx.config.url), { headers });
        return response.json();
      },
    },
    nested: {
      description: "Calls a granted tool",
      run: (_, ctx) => ctx.tools.call("skill_guide"),
    },
    fail: {
      description: "Throws",
      run: () => {
        throw new Error("the plugin failed on request");
      },
    },
  },
});
