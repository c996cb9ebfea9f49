// Runs in QuickJS before an author's bundle: sets up the web's globals, and gives the Rust side its entry points.
import { console } from "./console.ts";
import { CryptoKey, crypto, digest } from "./crypto.ts";
import { TextDecoder, TextEncoder } from "./encoding.ts";
import { hasUncaught, queueMicrotask, throwUncaught } from "./ending.ts";
import { type Form, functionForm, pluginForm } from "./forms.ts";
import { define, defineLacking, lacking, makeCommonMethods } from "./globals.ts";
import type { WireVerdict } from "./guards.ts";
import type { ItemRequest } from "./items.ts";
import { exactJson, fromJson, toJson } from "./json.ts";
import { defineLibraries, library, loadNamedLibraries } from "./libraries.ts";
import { behaveLikeV8 } from "./like-v8.ts";
import { native } from "./native.ts";
import { NODE_HOST, type NodeHost } from "./node-host.ts";
import { type Failure, hasOperations } from "./operations.ts";
import { scriptForm } from "./script.ts";
import { URLSearchParams } from "./search-params.ts";
import type { Server, ServerLibrary } from "./server/server.ts";
import { framesOf, headline, usePlaces, withTrace } from "./stack.ts";
import { clearTimeout, setInterval, setTimeout } from "./timers.ts";
import { URL } from "./url.ts";
import { refuseLocaleMethods } from "./without-intl.ts";

export { nextStep, trackRejection } from "./ending.ts";
export { deliver } from "./operations.ts";

let timeOrigin: number | undefined;

// The engine's own would count from the day of the snapshot.
const performance = {
  get timeOrigin(): number {
    timeOrigin ??= Date.now();
    return timeOrigin;
  },
  now: (): number => -performance.timeOrigin + Date.now(),
};
defineLacking(performance, "performance", ["mark", "measure", "clearMarks", "clearMeasures", "getEntries"]);

define(globalThis, {
  URL,
  URLSearchParams,
  TextEncoder,
  TextDecoder,
  setTimeout,
  setInterval,
  clearTimeout,
  clearInterval: clearTimeout,
  queueMicrotask,
  console,
  crypto,
  CryptoKey,
  performance,
  self: globalThis,
});
const nodeHost: NodeHost = {
  lacking,
  memoryBytes: native.memoryBytes,
  digest: (hash, data, key) => new Uint8Array(digest(hash, data as BufferSource, key)),
};
Reflect.set(globalThis, Symbol.for(NODE_HOST), nodeHost);
// The engine's own would give the same numbers after every start from the snapshot.
define(Math, { random: native.random });
for (const method of ["toString", "toTimeString"] as const) {
  const withoutZoneName = Date.prototype[method];
  define(Date.prototype, {
    [method](this: Date): string {
      return withoutZoneName.call(this).replace(/GMT\+0000$/, "$& (Coordinated Universal Time)");
    },
  });
}
behaveLikeV8();
defineLibraries();
makeCommonMethods();

let makeForm: (exports: Record<string, unknown>) => Form;
let form: Form | undefined;
let server: Server | undefined;
let isScript = false;

/** Makes ready all that the bundle will need, and runs none of it. */
export function prepare(
  kind: string,
  places: string,
  launch: string,
  code: string,
  isNamed: (word: string) => boolean,
): void {
  // A server from npm is to do what it does on Node, where long integers are rounded.
  if (kind === "server") server = library<ServerLibrary>("server").createServer(JSON.parse(launch), nodeHost);
  else define(JSON, exactJson);
  isScript = kind === "script";
  makeForm = isScript ? scriptForm : kind === "function" ? functionForm : pluginForm;
  usePlaces(() => JSON.parse(places));
  loadNamedLibraries(isNamed);
  if (native.intl) library<{ preload(code: string): void }>("intl").preload(code);
  else refuseLocaleMethods();
}

async function evaluate(): Promise<Form> {
  const bundle = "bundle.js";
  form = makeForm(await import(bundle));
  return form;
}

export async function evaluateAhead(): Promise<void> {
  const bundle = "bundle.js";
  if (server) await server.start(() => import(bundle));
  else await (await evaluate()).warmUp?.();
}

/** Whether the top level has started something that a snapshot cannot keep. */
export const hasLooseEnds = (): boolean => hasOperations() || hasUncaught();

export function describe(config: string | undefined): string {
  if (server) return server.describe();
  const needs = config === undefined ? undefined : form?.needs?.(config);
  const secrets = [...(form?.secrets ?? []), ...(needs?.secrets ?? [])];
  return toJson({ ...needs, configSchema: form?.configSchema, secrets, guard: form?.guard && true });
}

export const migrate = (config: string): string => form?.migrate?.(config) ?? config;

export function listTools(config: string): string {
  const tools = form?.definitions(fromJson(config)).map((definition) => ({ definition }));
  return toJson({ tools, ...form?.items?.listing });
}

export async function serveItem(kind: ItemRequest, name: string, binding: string, input: string): Promise<string> {
  if (server) return server.serveItem(kind, name, binding, input);
  const { items } = form ?? (await evaluate());
  if (!items) throw new TypeError("it has no prompts and no resources");
  return items.serve(kind, name, input);
}

export function call(tool: string, args: string): Promise<string> {
  return form ? form.call(tool, args) : evaluate().then((fresh) => fresh.call(tool, args));
}

export const listServer = (): Promise<string> | undefined => server?.list();

export const callServer = (tool: string, args: string): Promise<[string, boolean]> | undefined =>
  server?.call(tool, args);

/** The engine asks this when nothing is left that could wake the code. An error that nobody caught is the likely reason. */
export function throwCauseOfStall(): void {
  throwUncaught();
  if (server) throw server.stalled();
}

export const configureGuard = (config: string): string[] | undefined => form?.guard?.configure(config);

export async function checkGuard(config: string, kind: string, tool: string, value: string): Promise<WireVerdict> {
  const { guard } = form ?? (await evaluate());
  if (!guard) throw new TypeError("it is not a guard");
  return guard.check(config, kind, tool, value);
}

export const replyToError = (error: unknown): string | undefined => form?.replyToError?.(error);

/** What was thrown, as the three fields of a failure. */
export function explain(error: unknown): [code: string, message: string, data: string] {
  const { code, nested, stack } = (error ?? {}) as Failure & { nested?: boolean };
  const [frame] = framesOf(stack);
  // `unreachable` promises that nothing ran, and a script may have done much before the request that failed.
  const keepsCode = typeof code === "string" && !nested && code !== "unreachable";
  const ownCode = isScript ? { code: typeof code === "string" ? code : undefined } : undefined;
  const hide = (text: string): string => server?.hideSecrets(text) ?? text;
  const diagnostic = { file: frame?.file, line: frame?.line, column: frame?.column, message: headline(error) };
  return [
    keepsCode && !isScript ? code.toWellFormed() : "exception",
    hide(withTrace(error).toWellFormed()),
    hide(toJson({ ...diagnostic, ...ownCode })),
  ];
}
