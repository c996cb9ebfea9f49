// A caller's script: the body of an async function, which has its caller's tools and nothing else.
import type { Places } from "../bundler/protocol.ts";
import { type CallSite, callersOf, errorAt } from "./call-sites.ts";
import { hasUncaught } from "./ending.ts";
import type { Form } from "./forms.ts";
import { define } from "./globals.ts";
import { fromJson, toJson } from "./json.ts";
import { type NativeScripts, native, wellFormed } from "./native.ts";
import { type Failure, type Listener, listen } from "./operations.ts";
import { usePlaces } from "./stack.ts";
import { clearTimeout, setTimeout } from "./timers.ts";

const FILE = "script";
const CALLS_AT_ONCE = 32;
/** A call that is cut off has an unknown outcome, so a script that has failed waits this long for those under way. */
const WAIT_AFTER_FAILURE_MS = 5000;
const MAX_LOG_LINES = 200;
const MAX_LOG_CHARACTERS = 32_000;
const MAX_LINE_CHARACTERS = 8000;
const MAX_QUOTED_CHARACTERS = 1000;

const queue: Call[] = [];
let started = 0;
let running = 0;
let hasReturned = false;
/** Set once the script has failed. No call starts after that. */
let onIdle: (() => void) | undefined;

class Call implements Listener {
  readonly keepsCallOpen = true;
  readonly answer = Promise.withResolvers<unknown>();

  constructor(
    readonly name: string,
    readonly args: string,
    /** Where the script asked. */
    readonly sites: CallSite[],
  ) {}

  start(): void {
    try {
      listen(native.startCall(this.name, this.args), this);
      running++;
    } catch (refusal) {
      this.reject((refusal as Failure).message, { code: (refusal as Failure).code });
    }
  }

  done(reply = "{}"): void {
    const { result, isError } = fromJson<{ result: unknown; isError: boolean }>(reply);
    if (isError) this.reject(toJson(result).slice(0, MAX_QUOTED_CHARACTERS), { code: "tool_error", result });
    else this.answer.resolve(result);
    afterCall();
  }

  failed({ message, code }: Failure): void {
    this.reject(message, { code });
    afterCall();
  }

  private reject(message: string, more: object): void {
    this.answer.reject(errorAt(this.sites, { message: `${this.name}: ${message}`, ...more }));
  }
}

function afterCall(): void {
  running--;
  // The script reacts first, as it may fail at this very answer.
  if (onIdle || started < queue.length) setTimeout(advance);
}

function advance(): void {
  // Nothing is left that could catch it.
  if (hasReturned && hasUncaught()) onIdle ??= (): void => {};
  if (onIdle && running === 0) onIdle();
  while (!onIdle && running < CALLS_AT_ONCE && started < queue.length) queue[started++]?.start();
  if (started === queue.length) {
    queue.length = 0;
    started = 0;
  }
}

/** JSON would write NaN and Infinity as null, which to many APIs means "clear this". */
function exactly(value: unknown, what: string): string {
  const text = toJson(value, what);
  if (text.includes("null")) {
    JSON.stringify(value, (key, item) => {
      if (typeof item !== "number" || Number.isFinite(item)) return item;
      throw new TypeError(`${key === "" ? what : `\`${key}\` in ${what}`} is ${item}, which JSON cannot hold`);
    });
  }
  return text;
}

function textOfArguments(name: string, given: unknown[]): string {
  try {
    if (given.length > 1) throw new TypeError("a tool takes one object of arguments");
    return exactly(given[0] === undefined ? {} : given[0], "the arguments");
  } catch (fault) {
    throw Object.assign(new TypeError(), { name: "TypeError", message: `${name}: ${(fault as Error).message}` });
  }
}

function toolNamed(name: string): (...given: unknown[]) => Promise<unknown> {
  return function tool(...given) {
    const call = new Call(wellFormed(name), textOfArguments(name, given), callersOf(tool));
    queue.push(call);
    advance();
    return call.answer.promise;
  };
}

function refuseToList(): never {
  throw new TypeError("a script cannot list the tools: search for them first");
}

const tools = new Proxy(Object.freeze(Object.create(null)), {
  // `await` and `JSON.stringify` look for these two, and must not call a tool.
  get: (_, name) => (typeof name === "symbol" || name === "then" || name === "toJSON" ? undefined : toolNamed(name)),
  has: refuseToList,
  ownKeys: refuseToList,
});

function callsUnderWay(): Promise<void> {
  return new Promise((resolve) => {
    const limit = setTimeout(() => resolve(), WAIT_AFTER_FAILURE_MS);
    onIdle = (): void => {
      clearTimeout(limit);
      resolve();
    };
    advance();
  });
}

function limitLog(): void {
  const { log } = native;
  let lines = 0;
  let characters = 0;
  native.log = (level, message) => {
    if (lines > MAX_LOG_LINES) return;
    const room = lines < MAX_LOG_LINES ? MAX_LOG_CHARACTERS - characters : 0;
    const kept = message.slice(0, Math.min(room, MAX_LINE_CHARACTERS));
    characters += kept.length;
    lines++;
    if (room > 0) log(level, wellFormed(kept.length < message.length ? `${kept}…` : kept));
    else {
      lines = Infinity;
      log(level, `the rest is left out: a script may log ${MAX_LOG_LINES} lines, and ${MAX_LOG_CHARACTERS} characters`);
    }
  };
}

function placesOf(stretches: number[][]): Places {
  const lines: Places["lines"] = {};
  for (const [line = 0, column = 0, writtenLine = 0, writtenColumn = 0] of stretches) {
    lines[line] ??= [];
    lines[line].push([column - 1, 0, writtenLine, writtenColumn]);
  }
  return { files: [FILE], lines };
}

function compile(source: string): () => Promise<unknown> {
  const scripts = native.scripts as NativeScripts;
  const stripped = scripts.strip(source);
  if ("fault" in stripped) {
    const [message, line, column] = stripped.fault;
    usePlaces(() => placesOf([[1, 1, line, column]]));
    throw Object.assign(new SyntaxError(message), { stack: "at bundle.js:1:1" });
  }
  usePlaces(() => placesOf(stripped.stretches()));
  return scripts.compile(stripped.code);
}

export function scriptForm(): Form {
  limitLog();
  define(globalThis, {
    tools,
    fetch(): never {
      throw new TypeError("a script has no network: call a tool");
    },
  });
  return {
    definitions: () => [],
    async call(_, args) {
      try {
        const script = compile(wellFormed(fromJson<{ code: string }>(args).code));
        const result = exactly(await script(), "the result");
        hasReturned = true;
        return result;
      } catch (error) {
        if (running > 0 || queue.length > 0) await callsUnderWay();
        else onIdle = (): void => {};
        throw error;
      }
    },
  };
}
