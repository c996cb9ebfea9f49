// An error's `stack`, from the frames that the engine reports.
import { define } from "./globals.ts";

export interface CallSite {
  getFunctionName(): string | null;
  getFileName(): string | null;
  getLineNumber(): number;
  getColumnNumber(): number;
}

const tracer = Error as unknown as {
  prepareStackTrace: unknown;
  captureStackTrace(holder: object, below: unknown): void;
};
const { captureStackTrace } = tracer;

/** In V8's form. */
export function prepareStackTrace(error: unknown, sites: CallSite[]): string {
  const frames = sites.map((site) => {
    const file = site.getFileName();
    const place = file ? `${file}:${site.getLineNumber()}:${site.getColumnNumber()}` : "native";
    return `    at ${site.getFunctionName() || "<anonymous>"} (${place})`;
  });
  return [Error.prototype.toString.call(error), ...frames].join("\n");
}

const asTheyAre = (_: unknown, sites: CallSite[]): CallSite[] => sites;

/** The frames that led to `running`. Most calls succeed, so writing them out waits for a failure. */
export function callersOf(running: unknown): CallSite[] {
  const holder = { stack: [] };
  const usual = tracer.prepareStackTrace;
  tracer.prepareStackTrace = asTheyAre;
  captureStackTrace(holder, running);
  tracer.prepareStackTrace = usual;
  return holder.stack;
}

/** The message is one of `members`, so that JSON shows it, as when a script returns what `allSettled` gave. */
export function errorAt(sites: CallSite[], members: { message: string; [name: string]: unknown }): Error {
  const error = Object.assign(new Error(), members);
  define(error, { stack: prepareStackTrace(error, sites) });
  return error;
}
