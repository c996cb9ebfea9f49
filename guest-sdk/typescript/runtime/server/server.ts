// Runs an MCP server from npm. It is started once, and the snapshot is taken when it waits for its first call, or for
// the network. Each call then goes on from there.
import type { ItemRequest } from "../items.ts";
import type { Core } from "../libraries.ts";
import type { NodeHost } from "../node-host.ts";
import type { Failure } from "../operations.ts";
import { Conversation } from "./conversation.ts";
import { Markers } from "./markers.ts";
import { makeStacksLikeV8, watchForMissing } from "./stacks.ts";

/** Stored with the bundle, so its form is fixed. */
interface Launch {
  args: string[];
  env: Record<string, string>;
  secrets: string[];
  /** What the bundler saw that the sandbox lacks. */
  notes: string[];
}

interface Definition {
  execution?: { taskSupport?: string };
  uriTemplate?: string;
}

interface Greeting {
  instructions?: string;
  capabilities?: { tools?: object; prompts?: object; resources?: object };
}

interface ToolResult {
  content?: object[];
  isError?: boolean;
}

const HELLO = JSON.stringify({
  protocolVersion: "2025-11-25",
  capabilities: {},
  clientInfo: { name: "toolbay", version: "1" },
});
const WAY_OUT = "`toolbay bridge` runs such a server on a machine of your own";
const MAX_ITEMS = 1000;
const METHOD_NOT_FOUND = -32601;
const NOT_FOUND_CODES = [-32002, -32602];
const LINES_IN_A_FAILURE = 6;
/** A server that has asked for the network may still get ready without it. */
const SETTLING_MS = 200;
/** For the work that a server goes on with after its answer. */
const LINGERING_MS = 2000;
const POLL_MS = 2;
/** Libraries of ids draw this many random bytes or more ahead of need. */
const SMALLEST_POOL = 128;

export class Server {
  readonly #core: Core;
  readonly #launch: Launch;
  readonly #markers: Markers;
  readonly #conversation: Conversation;
  readonly #askedForNetwork = Promise.withResolvers<void>();
  readonly #resumed = Promise.withResolvers<void>();
  readonly #pools: ArrayBufferView<ArrayBuffer>[] = [];
  readonly #lastLines: string[] = [];
  readonly #unanswered = new Set<Promise<unknown>>();
  /** What the sandbox has refused the server, which may have swallowed the error. */
  #lacks = new Set<string>();
  #lacksAtStart: string[] = [];
  readonly #refusals = new Set<string>();
  #requests = { answered: 0, refused: 0 };
  #isLive = false;
  #resumeTimers = (): void => {};
  #handleUncaught = (_: unknown): boolean => false;
  #ready: Promise<Greeting> | undefined;

  constructor(core: Core, launch: Launch, nodeHost: NodeHost) {
    this.#core = core;
    this.#launch = launch;
    this.#markers = new Markers(launch.secrets, core.native);
    this.#conversation = new Conversation(core.native);
    this.#attachTo(nodeHost);
    this.#guardNative();
    this.#guardGlobals();
    makeStacksLikeV8();
    // As it starts, a library tries what the engine has.
    watchForMissing((what) => this.#isLive && this.#lacks.add(`it used something that the sandbox may lack (${what})`));
    core.watchUncaught((error) => this.#handleUncaught(error) || this.#die(`it threw ${core.withTrace(error)}`));
  }

  #attachTo(nodeHost: NodeHost): void {
    const { fill, byName } = this.#markers;
    const env = Object.entries(this.#launch.env).map(([name, value]) => [name, fill(value)]);
    nodeHost.lacking = (what) => this.#lacking(what);
    const { digest } = nodeHost;
    nodeHost.digest = (hash, data, key) =>
      (!key && this.#markers.standInForHash(data, (bytes) => digest(hash, bytes))) || digest(hash, data, key);
    nodeHost.server = {
      args: this.#launch.args.map(fill),
      env: Object.fromEntries([...byName, ...env]),
      writeOutput: (text) => this.#conversation.read(text),
      onInput: (listener) => this.#conversation.connect(listener),
      onUncaught: (handler) => {
        this.#handleUncaught = handler;
      },
      exit: (code) => this.#die(`it exited with code ${code}`),
    };
  }

  #lacking(what: string): Error {
    const message = `${what} is not possible in toolbay's sandbox`;
    this.#lacks.add(message);
    return Object.assign(new Error(message), { name: "NotSupportedError" });
  }

  #guardNative(): void {
    const { native } = this.#core;
    const { startRequest, log, progress, secretIn } = native;
    const markers = this.#markers;
    native.startRequest = (method, url, headers, body, follow) => {
      const misuse = markers.misuseIn(url, headers, body);
      if (misuse) throw this.#lacking(misuse);
      const swapped = headers.map(([name = "", value = ""]) => [name, markers.swapInHeader(value)]);
      return startRequest(method, markers.swap(url), swapped, markers.swapInBody(body), follow);
    };
    native.log = (level, message) => {
      if (this.#lastLines.push(message.slice(0, 400)) > LINES_IN_A_FAILURE) this.#lastLines.shift();
      // Standard error is where such a server says anything at all.
      log(level === "error" ? "info" : level, markers.hide(message));
    };
    native.progress = (done, total, message) => progress(done, total, message && markers.hide(message));
    native.secretIn = (bytes) => markers.nameInBytes(bytes) ?? secretIn(bytes);
  }

  #guardGlobals(): void {
    const { fetch, crypto, console } = globalThis;
    const { getRandomValues } = crypto;
    globalThis.fetch = (input, options) => this.#send(() => fetch(input, options));
    crypto.getRandomValues = <T extends ArrayBufferView<ArrayBuffer>>(array: T): T => {
      if (!this.#isLive && array.byteLength >= SMALLEST_POOL) this.#pools.push(array);
      return getRandomValues(array) as T;
    };
    // Some servers write their messages this way.
    const { log } = console;
    console.log = (...values: unknown[]): void => {
      if (values.length === 1 && typeof values[0] === "string") this.#conversation.read(`${values[0]}\n`);
      else log(...values);
    };
  }

  /** A request that is made before the snapshot is sent in each call, as it would be by a process that had just started. */
  async #send(start: () => Promise<Response>): Promise<Response> {
    const isOfCall = this.#isLive;
    if (!isOfCall) {
      this.#askedForNetwork.resolve();
      await this.#resumed.promise;
    }
    const answer = start();
    this.#unanswered.add(answer);
    try {
      const response = await answer;
      this.#requests.answered += Number(isOfCall);
      return response;
    } catch (error) {
      const { code, message } = error as Failure;
      if (code === "egress_denied" || code === "invalid_request") {
        this.#refusals.add(message);
        this.#requests.refused += Number(isOfCall);
      }
      throw error;
    } finally {
      this.#unanswered.delete(answer);
    }
  }

  #failure(cause: string): Error {
    const lacks = [...this.#lacks];
    const parts = [
      `the server did not answer, as ${cause}`,
      ...this.#refusals,
      ...lacks,
      ...(lacks.length > 0 ? [WAY_OUT] : []),
    ];
    const lines = this.#lastLines.length > 0 ? `\nIts last lines:\n${this.#lastLines.join("\n")}` : "";
    return Object.assign(new Error(parts.join(". ") + lines), {
      code: this.#refusals.size > 0 ? "egress_denied" : "upstream_error",
    });
  }

  #die(cause: string): Error {
    const failure = this.#failure(cause);
    this.#conversation.end(failure);
    return failure;
  }

  stalled(): Error {
    return this.#failure("it has nothing left to do: it may not speak MCP over stdio with these `args`");
  }

  hideSecrets(text: string): string {
    return this.#markers.hide(text);
  }

  async start(evaluate: () => Promise<unknown>): Promise<void> {
    evaluate().catch((error) => this.#die(`it threw ${this.#core.withTrace(error)}`));
    this.#ready = this.#greet();
    const warmedUp = this.#ready.then((greeting) => this.#allTools(greeting));
    await Promise.race([warmedUp, this.#askedForNetwork.promise.then(() => this.#sleep(SETTLING_MS))]);
    this.#resumeTimers = this.#core.suspendTimers();
  }

  async #greet(): Promise<Greeting> {
    const greeting = await this.#conversation.ask<object>("initialize", HELLO);
    this.#conversation.tell({ method: "notifications/initialized" });
    return greeting;
  }

  #sleep(milliseconds: number): Promise<void> {
    return new Promise((resolve) => this.#core.setTimeout(() => resolve(), milliseconds));
  }

  #resume(): void {
    this.#isLive = true;
    this.#lacksAtStart = Array.from(this.#lacks, (lack) => `as it started, ${lack}`);
    this.#lacks = new Set();
    this.#lastLines.length = 0;
    for (const pool of this.#pools) crypto.getRandomValues(pool);
    this.#resumeTimers();
    this.#resumed.resolve();
  }

  #allTools({ capabilities: { tools, prompts, resources } = {} }: Greeting): Promise<Definition[]> {
    const all = this.#all("tools/list", "tools", Infinity);
    return !tools && (prompts || resources) ? all.catch(() => []) : all;
  }

  /** It stops at the first page that takes it past `limit`. */
  async #all(method: string, member: string, limit: number): Promise<Definition[]> {
    const rows: Definition[] = [];
    const cursors = new Set<string | undefined>();
    let cursor: string | undefined;
    do {
      cursors.add(cursor);
      const page = await this.#conversation.ask<Record<string, unknown>>(method, JSON.stringify({ cursor }));
      rows.push(...(page[member] as Definition[]));
      cursor = page.nextCursor as string | undefined;
    } while (cursor && !cursors.has(cursor) && rows.length <= limit);
    return rows;
  }

  /** A fault in one of these lists does not take the server's tools away, and gives `undefined`. */
  async #items(method: string, member: string, notes: string[]): Promise<object[] | undefined> {
    const rows = await this.#all(method, member, MAX_ITEMS).catch((error) => {
      if (error.rpcCode === METHOD_NOT_FOUND) return [];
      notes.push(`its ${method} failed: ${error.message}`);
      return undefined;
    });
    if (!rows) return undefined;
    if (rows.length > MAX_ITEMS) notes.push(`only the first ${MAX_ITEMS} of its ${member} are listed`);
    return rows.slice(0, MAX_ITEMS).map((definition) => ({ definition, binding: definition.uriTemplate }));
  }

  describe(): string {
    return JSON.stringify({ secrets: this.#launch.secrets });
  }

  async list(): Promise<string> {
    this.#resume();
    const greeting = (await this.#ready) ?? {};
    const { instructions, capabilities = {} } = greeting;
    const tools = (await this.#allTools(greeting)).map((definition) => ({
      definition,
      dispatchable: definition.execution?.taskSupport !== "required",
    }));
    const needs =
      this.#launch.notes.length > 0
        ? [`its code can ask for ${this.#launch.notes.join(", and ")}, which the sandbox refuses`]
        : [];
    const obstacles = [...needs, ...this.#lacksAtStart];
    const notes = obstacles.length > 0 ? [...obstacles, WAY_OUT] : [];
    const prompts = capabilities.prompts && (await this.#items("prompts/list", "prompts", notes));
    const resources = capabilities.resources && (await this.#items("resources/list", "resources", notes));
    const items = {
      prompts,
      resources: capabilities.resources && (resources ?? []),
      // A template would open the resources that are not known, whatever their own rules say.
      resourceTemplates: resources && (await this.#items("resources/templates/list", "resourceTemplates", notes)),
    };
    return this.hideSecrets(
      JSON.stringify({
        tools,
        ...items,
        notes,
        instructions: typeof instructions === "string" ? instructions : undefined,
      }),
    );
  }

  /** Gives the result's JSON, and whether it reports an error. */
  async call(name: string, args: string): Promise<[string, boolean]> {
    const params = `{"name":${JSON.stringify(name)},"arguments":${args},"_meta":{"progressToken":1}}`;
    const result = await this.#request("tools/call", params);
    this.#addWhatWasRefused(result);
    return [this.hideSecrets(JSON.stringify(result)), result.isError === true];
  }

  async serveItem(kind: ItemRequest, name: string, binding: string, input: string): Promise<string> {
    const completion = (ref: object): [string, object] => ["completion/complete", { ...JSON.parse(input), ref }];
    const requests: Record<ItemRequest, () => [string, object]> = {
      get: () => ["prompts/get", { name, arguments: JSON.parse(input) }],
      read: () => ["resources/read", { uri: input }],
      completePrompt: () => completion({ type: "ref/prompt", name }),
      completeTemplate: () => completion({ type: "ref/resource", uri: JSON.parse(binding) }),
    };
    const [method, params] = requests[kind]();
    const result = await this.#request(method, JSON.stringify(params)).catch((error) => {
      if (kind === "read" && NOT_FOUND_CODES.includes(error.rpcCode)) error.code = "not_found";
      if (kind.startsWith("complete") && error.rpcCode === METHOD_NOT_FOUND) return { completion: { values: [] } };
      throw error;
    });
    // Such a result has no place for a warning.
    if (this.#lacks.size + this.#requests.refused > 0) throw this.#failure("it could not do all that it tried");
    return this.hideSecrets(JSON.stringify(result));
  }

  async #request(method: string, params: string): Promise<ToolResult> {
    // An escape in JSON must not hide one.
    if (this.#markers.nameIn(params.includes("\\u") ? JSON.stringify(JSON.parse(params)) : params))
      throw new TypeError("the arguments hold what stands for a secret in the server's environment");
    this.#resume();
    await this.#ready;
    const isTimerDueBy = this.#core.watchNewTimers();
    const result = await this.#conversation.ask<ToolResult | null>(method, params);
    if (typeof result !== "object" || !result || Array.isArray(result))
      throw Object.assign(new Error("the server's result is not an MCP tool result"), { code: "upstream_error" });
    const deadline = Date.now() + LINGERING_MS;
    while ((this.#core.hasUnfinishedWork() || isTimerDueBy(deadline)) && Date.now() < deadline)
      await this.#sleep(POLL_MS);
    if (this.#markers.hasStandIn(JSON.stringify(result))) throw this.#lacking("giving the hash of a secret");
    return result;
  }

  /** A server may take a refusal for "nothing found", and answer with success. */
  #addWhatWasRefused(result: ToolResult): void {
    const causes = [...this.#refusals, ...this.#lacks, ...this.#lacksAtStart];
    if (this.#unanswered.size > 0) causes.push("a request had no answer when the call ended, and was given up");
    if (causes.length === 0) return;
    const { answered, refused } = this.#requests;
    if (this.#lacks.size > 0 || (refused > 0 && answered === 0)) result.isError = true;
    const text = `toolbay could not let the server do all that it tried: ${[...causes, ...(this.#lacks.size > 0 ? [WAY_OUT] : [])].join(". ")}`;
    result.content = [...(Array.isArray(result.content) ? result.content : []), { type: "text", text }];
  }
}

export interface ServerLibrary {
  createServer(launch: Launch, nodeHost: NodeHost): Server;
}

export default (core: Core): ServerLibrary => ({
  createServer: (launch, nodeHost) => new Server(core, launch, nodeHost),
});
