// A handler's `ctx`. Each part is made when it is first asked for, so a call pays only for what it uses.
import type { Caller, Context, State, Tools } from "../sdk/toolbay.ts";
import { callersOf, errorAt } from "./call-sites.ts";
import { fromJson, toJson } from "./json.ts";
import { native, wellFormed } from "./native.ts";
import { type Failure, listen, whenCancelled } from "./operations.ts";
import { ask } from "./questions.ts";
import { state } from "./state.ts";

function callTool<T>(name: string, args: object = {}): Promise<T> {
  const sites = callersOf(callTool);
  return new Promise((resolve, reject) => {
    listen(native.startCall(wellFormed(name), toJson(args, "the arguments")), {
      keepsCallOpen: true,
      done: (reply = "{}") => resolve(fromJson<{ result: T }>(reply).result),
      failed: ({ message, code }: Failure) =>
        reject(errorAt(sites, { message: `${name}: ${message}`, code, nested: true })),
    });
  });
}

const tools: Tools = { call: callTool, list: async () => fromJson(native.grantedTools()) };

export class CallContext implements Context {
  readonly rawArguments: string;
  readonly #readConfig: () => Record<string, unknown>;
  #config: Record<string, unknown> | undefined;
  #invocation: { secrets: Record<string, string>; auth?: string } | undefined;
  #signal: AbortSignal | undefined;

  constructor(rawArguments: string, readConfig: () => Record<string, unknown>) {
    this.rawArguments = rawArguments;
    this.#readConfig = readConfig;
  }

  get config(): Record<string, unknown> {
    this.#config ??= this.#readConfig();
    return this.#config;
  }

  get secrets(): Record<string, string> {
    this.#invocation ??= fromJson(native.context());
    return this.#invocation?.secrets ?? {};
  }

  get caller(): Caller {
    return fromJson<{ caller: Caller }>(native.context()).caller;
  }

  get auth(): string | undefined {
    return this.secrets[this.#invocation?.auth ?? ""];
  }

  get signal(): AbortSignal {
    if (!this.#signal) {
      const controller = new AbortController();
      whenCancelled((failure) => controller.abort(failure));
      this.#signal = controller.signal;
    }
    return this.#signal;
  }

  get state(): State {
    return state;
  }

  get tools(): Tools {
    return tools;
  }

  readonly ask = ask as Context["ask"];

  progress(progress: number, total?: number, message?: string): void {
    native.progress(progress, total, message === undefined ? undefined : wellFormed(message));
  }
}
