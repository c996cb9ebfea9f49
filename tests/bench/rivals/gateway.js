// A gateway on workerd. The plugin is in an isolate that is kept, and nothing is authenticated, checked or recorded.
const main = `
import plugin from "./plugin.js";

async function forward(upstream, args) {
  const body = JSON.stringify({ jsonrpc: "2.0", id: 1, method: "tools/call", params: { name: "echo", arguments: args } });
  const response = await fetch(upstream, { method: "POST", headers: { "content-type": "application/json" }, body });
  return (await response.json()).result;
}

export default {
  async fetch(request, env) {
    const { name, arguments: args } = await request.json();
    return Response.json({ name, result: await (name === "forward" ? forward(env.UPSTREAM, args) : plugin.tools[name].run(args)) });
  },
};`;

export default {
  fetch(request, { LOADER, PLUGIN, UPSTREAM }) {
    const load = () => ({
      compatibilityDate: "2026-10-01",
      mainModule: "main.js",
      modules: {
        "main.js": main,
        "plugin.js": PLUGIN,
        toolbay: { js: "export const definePlugin = (plugin) => plugin;" },
      },
      env: { UPSTREAM },
    });
    return LOADER.get("plugin", load).getEntrypoint().fetch(request);
  },
};
