// Bundles one job. Run by the toolbay binary as `node <this> <esbuild's folder>`.
import { existsSync, readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { posix } from "node:path";
import { json } from "node:stream/consumers";
import { decode } from "@jridgewell/sourcemap-codec";
import type * as Esbuild from "esbuild";
import { COMMON, esbuild, WITHOUT_AWAIT } from "./esbuild.ts";
import { ASYNC_HOOKS, GLOBALS, loadNodeModules, NODE, nodeModuleOf } from "./node-modules.ts";
import { bundlePackage } from "./package.ts";
import type { Diagnostic, Job, Outcome, Places } from "./protocol.ts";

/** The modules that the host supplies, by the name that they are imported under. Put in by the build. */
declare const LIBRARIES: Record<string, string>;

const SUBMITTED = "submitted";
const LIBRARY = "library";
const LOADERS: Record<string, Esbuild.Loader> = {
  ".js": "js",
  ".mjs": "js",
  ".cjs": "js",
  ".json": "json",
  ".md": "text",
  ".txt": "text",
};
const SUFFIXES = ["", ".ts", ".js", ".mjs", ".json", "/index.ts", "/index.js"];

const libraryOf = (name: string): string | undefined =>
  [name, name.replace(/^zod\/v4$/, "zod")].find((known) => Object.hasOwn(LIBRARIES, known));

/** The files that a relative import may mean, in the order to try them. */
function candidatesFor(path: string, importer: string): string[] {
  const target = posix.join(posix.dirname(importer), path).replace(/\/$/, "");
  return [...SUFFIXES.map((suffix) => posix.normalize(target + suffix)), target.replace(/\.js$/, ".ts")];
}

/** Answers every import itself, so esbuild never turns to the disk. */
function virtualFiles(files: Map<string, string>, entry: string, nodeModules: Set<string>): Esbuild.Plugin {
  const resolve = ({ path, importer, kind, namespace }: Esbuild.OnResolveArgs): Esbuild.OnResolveResult => {
    if (kind === "entry-point" && path !== GLOBALS) return { path: entry, namespace: SUBMITTED };
    const library = libraryOf(path);
    if (library) return { path: library, namespace: LIBRARY };
    const nodeModule = nodeModuleOf(path);
    if (nodeModule) {
      if (namespace === SUBMITTED) nodeModules.add(nodeModule);
      return { path: nodeModule, namespace: NODE };
    }
    if (namespace === SUBMITTED && path.startsWith(".")) {
      const found = candidatesFor(path, importer).find((candidate) => files.has(candidate));
      if (found) return { path: found, namespace: SUBMITTED };
    }
    const offered = `the submitted files, Node's modules, and ${Object.keys(LIBRARIES).join(", ")}`;
    return {
      errors: [
        {
          text: `cannot import ${JSON.stringify(path)}: there are only ${offered}. \`toolbay plugin push\` bundles npm packages in`,
        },
      ],
    };
  };
  return {
    name: "toolbay",
    setup(build): void {
      build.onResolve({ filter: /^/ }, resolve);
      loadNodeModules(build);
      build.onLoad({ filter: /^/ }, ({ path, namespace }) =>
        namespace === LIBRARY
          ? { contents: LIBRARIES[path], loader: "js" }
          : { contents: withoutMapFiles(files.get(path) ?? ""), loader: LOADERS[posix.extname(path)] ?? "ts" },
      );
    },
  };
}

/** esbuild follows such a comment to a file. A map that is in the comment itself is kept. */
const withoutMapFiles = (source: string): string =>
  source.replace(/(\/[/*][#@] source)M(appingURL=(?!data:))/g, "$1m$2");

function placesIn(map: string): Places {
  const { sources, mappings }: { sources: string[]; mappings: string } = JSON.parse(map);
  const places: Places = { files: sources.map((source) => source.replace(`${SUBMITTED}:`, "")), lines: {} };
  decode(mappings).forEach((segments, index) => {
    const spans: Places["lines"][number] = [];
    for (const [start, file, line = 0, column = 0] of segments) {
      const [, lastFile, lastLine] = spans.at(-1) ?? [];
      const isAuthors = file !== undefined && ![LIBRARY, NODE].includes(sources[file]?.split(":")[0] ?? "");
      if (isAuthors && (file !== lastFile || line + 1 !== lastLine)) spans.push([start, file, line + 1, column + 1]);
    }
    if (spans.length > 0) places.lines[index + 1] = spans;
  });
  return places;
}

async function bundleSubmitted(files: Record<string, string>, entry: string): Promise<Outcome> {
  const nodeModules = new Set<string>();
  const plugins = [virtualFiles(new Map(Object.entries(files)), entry, nodeModules)];
  const options = { ...COMMON, entryPoints: ["entry"], plugins, sourcemap: "external" as const, tsconfigRaw: {} };
  let { outputFiles = [] } = await esbuild.build(options);
  // Node's globals come only with its modules, as libraries take `process` for a sign that they run on Node.
  if (nodeModules.size > 0) {
    const supported = nodeModules.has(ASYNC_HOOKS) ? WITHOUT_AWAIT : {};
    ({ outputFiles = [] } = await esbuild.build({ ...options, inject: [GLOBALS], supported }));
  }
  const output = (suffix: string): string => outputFiles.find((file) => file.path.endsWith(suffix))?.text ?? "";
  return { code: output(".js"), places: placesIn(output(".map")) };
}

const ENCODINGS: Record<string, string> = { fffe: "utf-16le", feff: "utf-16be" };

/** esbuild would take any bytes for UTF-8, and garble the rest in silence. */
const authorsFiles: Esbuild.Plugin = {
  name: "decoding",
  setup(build): void {
    build.onLoad({ filter: /\.([cm]?[jt]sx?|json|txt)$/, namespace: "file" }, ({ path }) => {
      if (path.includes("/node_modules/")) return undefined;
      const bytes = readFileSync(path);
      try {
        const decoder = new TextDecoder(ENCODINGS[bytes.toString("hex", 0, 2)], { fatal: true });
        return { contents: decoder.decode(bytes), loader: "default" };
      } catch {
        return { errors: [{ text: `${path} is neither UTF-8 nor UTF-16 with a byte order mark: save it as UTF-8` }] };
      }
    });
  },
};

/** Leaves Node's modules for the host, unless the folder has a package of that name or a `browser` field drops it. */
const leaveNodeModules: Esbuild.Plugin = {
  name: "node-modules",
  setup(build): void {
    build.onResolve({ filter: /^[a-z]/ }, async ({ path, kind, importer, resolveDir, namespace, pluginData }) => {
      const name = nodeModuleOf(path);
      if (!name || pluginData === NODE) return undefined;
      // A `require` must give the module itself, which is the default of an import.
      if (namespace === NODE)
        return kind === "require-call" ? { path: `${name}?default`, namespace } : { path: name, external: true };
      const own = await build.resolve(path, { kind, importer, resolveDir, pluginData: NODE });
      if (own.errors.length === 0) return undefined;
      return kind === "require-call" ? { path: name, namespace: NODE } : { path: name, external: true };
    });
    build.onLoad({ filter: /^/, namespace: NODE }, ({ path }) => {
      const [name, isDefault] = path.split("?");
      return {
        contents: isDefault ? `export { default } from "${name}"` : `module.exports = require("${name}").default`,
      };
    });
  },
};

/** What the host supplies is left for it. An author's own zod comes along, as its version may differ. */
async function bundleFolder(folder: string, entry: string): Promise<Outcome> {
  const hasOwnZod = createRequire(`${folder}/`)
    .resolve.paths("zod")
    ?.some((modules) => existsSync(`${modules}/zod`));
  const external = Object.keys(LIBRARIES).filter((name) => name !== "zod" || !hasOwnZod);
  // esbuild leaves a `require` of an external as a call at run time. Through this it becomes an import.
  const reexport: Esbuild.Plugin = {
    name: "toolbay",
    setup(build): void {
      build.onResolve({ filter: /^[^.]/ }, ({ path, kind }) => {
        if (!external.includes(libraryOf(path) ?? "")) return undefined;
        return kind === "require-call" ? { path, namespace: LIBRARY } : { path, external: true };
      });
      build.onLoad({ filter: /^/, namespace: LIBRARY }, ({ path }) => ({
        contents: `export * from ${JSON.stringify(path)}`,
      }));
    },
  };
  const { outputFiles = [] } = await esbuild.build({
    ...COMMON,
    absWorkingDir: folder,
    entryPoints: [entry],
    plugins: [reexport, leaveNodeModules, authorsFiles],
    sourcemap: "inline",
  });
  return { code: outputFiles[0]?.text ?? "" };
}

function diagnosticOf({ location, text }: Esbuild.Message): Diagnostic {
  const file = location?.file.replace(`${SUBMITTED}:`, "").replace(/^.*\.store\/\d+\/node_modules\//, "") ?? "";
  // esbuild counts bytes, where editors and source maps count as JavaScript does.
  const column = location ? Buffer.from(location.lineText).subarray(0, location.column).toString().length + 1 : 0;
  return { file, line: location?.line ?? 0, column, message: text };
}

function bundle(job: Job): Promise<Outcome> {
  if ("files" in job) return bundleSubmitted(job.files, job.entry);
  return "packages" in job ? bundlePackage(job.packages, job.entry) : bundleFolder(job.folder, job.entry);
}

const outcome = await bundle((await json(process.stdin)) as Job).catch((failure: Esbuild.BuildFailure): Outcome => {
  if (!failure.errors) throw failure;
  return { diagnostics: failure.errors.slice(0, 20).map(diagnosticOf) };
});
process.stdout.write(JSON.stringify(outcome));
