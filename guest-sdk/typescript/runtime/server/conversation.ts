// JSON-RPC with a server over its standard input and output.
import type { Native } from "../native.ts";

interface Message {
  id?: string | number;
  method?: string;
  params?: { progress?: number; total?: number; message?: string; data?: unknown };
  result?: unknown;
  error?: { code: number; message: string };
}

export class Conversation {
  readonly #native: Native;
  readonly #waiting = new Map<unknown, PromiseWithResolvers<unknown>>();
  #write: ((text: string) => void) | undefined;
  #unsent = "";
  #unfinished = "";
  #lastId = 0;
  #failure: Error | undefined;

  constructor(native: Native) {
    this.#native = native;
  }

  connect(write: (text: string) => void): void {
    this.#write = write;
    if (this.#unsent) write(this.#unsent);
  }

  /** `params` is JSON text. */
  ask<T>(method: string, params: string): Promise<T> {
    if (this.#failure) return Promise.reject(this.#failure);
    const id = ++this.#lastId;
    const answer = Promise.withResolvers<unknown>();
    this.#waiting.set(id, answer);
    this.#sendLine(`{"jsonrpc":"2.0","id":${id},"method":"${method}","params":${params.replace(/[\r\n]/g, " ")}}`);
    return answer.promise as Promise<T>;
  }

  tell(message: Message): void {
    this.#sendLine(JSON.stringify({ jsonrpc: "2.0", ...message }));
  }

  /** The server has ended, so nothing will be answered. */
  end(failure: Error): void {
    this.#failure ??= failure;
    for (const { reject } of this.#waiting.values()) reject(failure);
  }

  #sendLine(line: string): void {
    if (this.#write) this.#write(`${line}\n`);
    else this.#unsent += `${line}\n`;
  }

  read(text: string): void {
    const lines = text.split("\n");
    lines[0] = this.#unfinished + lines[0];
    this.#unfinished = lines.pop() ?? "";
    for (const line of lines) this.#take(line);
  }

  #take(line: string): void {
    let message: Message | undefined;
    try {
      message = JSON.parse(line);
    } catch {
      // Servers print banners there, which clients pass over.
    }
    if (message?.method !== undefined) this.#react(message);
    else if (this.#waiting.has(message?.id)) this.#settle(message as Message);
    else if (line.trim()) this.#native.log("info", line.toWellFormed());
  }

  #settle({ id, result, error }: Message): void {
    const answer = this.#waiting.get(id);
    this.#waiting.delete(id);
    if (error)
      answer?.reject(
        Object.assign(new Error(`the server answered with error ${error.code}: ${error.message}`), {
          code: "upstream_error",
          rpcCode: error.code,
        }),
      );
    else answer?.resolve(result);
  }

  #react({ id, method, params = {} }: Message): void {
    if (id !== undefined) {
      const refusal = { error: { code: -32601, message: `this client does not answer ${method}` } };
      queueMicrotask(() => this.tell({ id, ...(method === "ping" ? { result: {} } : refusal) }));
    } else if (method === "notifications/progress") {
      this.#native.progress(Number(params.progress), params.total, params.message?.toWellFormed());
    } else if (method === "notifications/message") {
      this.#native.log(
        "info",
        `${typeof params.data === "string" ? params.data : JSON.stringify(params.data)}`.toWellFormed(),
      );
    }
  }
}
