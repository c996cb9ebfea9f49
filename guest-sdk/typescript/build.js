// `node build.js runtime|bundler OUTFILE`. Cargo's build scripts run it, and embed what it writes.
import { fileURLToPath } from "node:url";
import { build } from "esbuild";

const [what, outfile] = process.argv.slice(2);
const common = { absWorkingDir: fileURLToPath(new URL(".", import.meta.url)), bundle: true, format: "esm" };

async function library(entry, options) {
  const stdin = { contents: entry, resolveDir: common.absWorkingDir };
  const { outputFiles } = await build({ ...common, stdin, write: false, target: "es2023", ...options });
  return outputFiles[0].text;
}

if (what === "runtime") {
  await build({ ...common, entryPoints: ["runtime/main.ts"], target: "es2023", outfile });
} else {
  const libraries = {
    toolbay: await library('export * from "./sdk/toolbay.ts"'),
    zod: await library('export * from "zod"; export { default } from "zod"', { minify: true, lineLimit: 200 }),
    "@activepieces/pieces-framework": await library('export * from "./sdk/activepieces/framework.ts"'),
    "@activepieces/pieces-common": await library('export * from "./sdk/activepieces/common.ts"'),
    "@activepieces/shared": await library('export * from "./sdk/activepieces/shared.ts"'),
  };
  const define = { LIBRARIES: JSON.stringify(libraries) };
  await build({ ...common, entryPoints: ["bundler/main.ts"], platform: "node", define, outfile });
}
