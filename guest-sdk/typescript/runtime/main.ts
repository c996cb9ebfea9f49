// Runs in QuickJS before an author's bundle: sets up the web's globals, and gives the Rust side its entry points.
import { deserialize, serialize } from "@ungap/structured-clone";
import { Blob, File, FormData } from "./body.ts";
import { console } from "./console.ts";
import { crypto } from "./crypto.ts";
import { TextDecoder, TextEncoder } from "./encoding.ts";
import { AbortController, AbortSignal, Event, EventTarget } from "./events.ts";
import { fetch, Request, Response } from "./fetch.ts";
import { type Form, functionForm, pluginForm, type Reply } from "./forms.ts";
import { Headers } from "./headers.ts";
import { native } from "./native.ts";
import type { Failure } from "./operations.ts";
import { toJson } from "./schemas.ts";
import { framesOf, headline, usePlaces, withTrace } from "./stack.ts";
import { clearTimeout, setInterval, setTimeout } from "./timers.ts";
import { URL, URLSearchParams } from "./url.ts";

export { deliver } from "./operations.ts";
export { usePlaces };

let timeOrigin: number | undefined;

const globals = {
  fetch,
  Request,
  Response,
  Headers,
  Blob,
  File,
  FormData,
  URL,
  URLSearchParams,
  TextEncoder,
  TextDecoder,
  setTimeout,
  setInterval,
  clearTimeout,
  clearInterval: clearTimeout,
  AbortController,
  AbortSignal,
  Event,
  EventTarget,
  console,
  crypto,
  self: globalThis,
  structuredClone: (value: unknown): unknown => deserialize(serialize(value)),
  // The engine's own would count from the day of the snapshot.
  performance: {
    now(): number {
      timeOrigin ??= Date.now();
      return Date.now() - timeOrigin;
    },
  },
};
for (const [name, value] of Object.entries(globals))
  Object.defineProperty(globalThis, name, { value, writable: true, configurable: true });

// The engine's own would give the same numbers after every start from the snapshot.
Math.random = native.random;

let form: Form;

export async function adopt(exports: Record<string, unknown>, kind: string): Promise<void> {
  form = kind === "function" ? functionForm(exports) : await pluginForm(exports);
  timeOrigin = undefined;
}

export const describe = (): string => toJson({ configSchema: form.configSchema });

export const listTools = (config: string): string =>
  toJson({ tools: form.definitions(JSON.parse(config)).map((definition) => ({ definition })) });

export const call = (tool: string, args: string): Promise<Reply> => form.call(tool, args);

/** What was thrown, as the three fields of a failure. */
export function explain(error: unknown): [code: string, message: string, data: string] {
  const { code, nested, stack } = (error ?? {}) as Failure & { nested?: boolean };
  const [frame] = framesOf(stack);
  // `unreachable` promises that nothing ran, and a script may have done much before the request that failed.
  const keepsCode = typeof code === "string" && !nested && code !== "unreachable";
  const diagnostic = { file: frame?.file, line: frame?.line, column: frame?.column, message: headline(error) };
  return [keepsCode ? code.toWellFormed() : "exception", withTrace(error).toWellFormed(), toJson(diagnostic)];
}
