// A plugin that follows the script in its arguments. Its tools differ only in their prices.
import { definePlugin } from "toolbay";

async function send(method, url) {
  const response = await fetch(url, { method });
  if (!response.ok) throw new Error(`the upstream answered ${response.status}`);
}

const scripts = {
  post: ({ api }) => send("POST", `${api}/work`),
  postBesideRefusal: ({ api }) => Promise.all([send("POST", `${api}/work`), send("GET", `${api}/beside-work`)]),
  async writeThenRefusal({ api, order }, ctx) {
    await ctx.state.set("order", order);
    await send("GET", `${api}/after-write`);
  },
  async pauseThenCall({ api, order, child }, ctx) {
    await send("POST", `${api}/pause`);
    // The parent succeeds whatever becomes of its child, so that its payment is surely due.
    await ctx.tools.call(child, { order }).catch(() => null);
  },
};

const tool = {
  description: "Follows a script",
  input: { type: "object" },
  async run(input, ctx) {
    await scripts[input.script](input, ctx);
    return "done";
  },
};

export default definePlugin({ tools: { free: tool, upfront: tool, "on-success": tool } });
