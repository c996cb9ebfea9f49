// fetch, Request and Response. A body is read whole: there are no streams.
import { Blob, extract, Readable } from "./body.ts";
import { type Bytes, concat } from "./encoding.ts";
import { AbortSignal } from "./events.ts";
import { Headers } from "./headers.ts";
import { native } from "./native.ts";
import { cancel, type Failure, listen } from "./operations.ts";
import type { PairsInit } from "./pairs.ts";
import { URL } from "./url.ts";

const CONTENT = Symbol("content");

abstract class Message extends Readable {
  readonly headers: Headers;
  bodyUsed = false;
  [CONTENT]: Bytes | Promise<Bytes> | undefined;

  constructor(body: unknown, headers?: PairsInit) {
    super();
    this.headers = new Headers(headers);
    if (body === undefined || body === null) return;
    const { bytes, type } = extract(body);
    this[CONTENT] = bytes;
    if (type && !this.headers.has("content-type")) this.headers.set("content-type", type);
  }

  async bytes(): Promise<Bytes> {
    if (this.bodyUsed) throw new TypeError("the body has already been read: clone() it first");
    this.bodyUsed = true;
    return this[CONTENT] ?? new Uint8Array();
  }

  async json(): Promise<unknown> {
    return JSON.parse(await this.text());
  }

  async blob(): Promise<Blob> {
    return new Blob([await this.bytes()], { type: this.headers.get("content-type") ?? "" });
  }
}

interface RequestOptions {
  method?: string;
  headers?: PairsInit;
  body?: unknown;
  signal?: AbortSignal | null;
  redirect?: string;
}

export class Request extends Message {
  readonly url: string;
  readonly method: string;
  readonly signal: AbortSignal;
  readonly redirect: string;

  constructor(input: unknown, options: RequestOptions = {}) {
    const base = input instanceof Request ? input : undefined;
    super(options.body, options.headers ?? base?.headers);
    this[CONTENT] ??= base?.[CONTENT];
    this.url = base?.url ?? new URL(input).href;
    this.method = (options.method ?? base?.method ?? "GET").toUpperCase();
    this.signal = options.signal ?? base?.signal ?? new AbortSignal();
    this.redirect = options.redirect ?? base?.redirect ?? "follow";
    if (this[CONTENT] && /^(GET|HEAD)$/.test(this.method))
      throw new TypeError(`a ${this.method} request cannot have a body`);
  }

  clone(): Request {
    return new Request(this);
  }
}

interface ResponseOptions {
  status?: number;
  statusText?: string;
  headers?: PairsInit;
}

export class Response extends Message {
  readonly status: number;
  readonly statusText: string;
  url = "";
  redirected = false;

  constructor(body?: unknown, options: ResponseOptions = {}) {
    super(body, options.headers);
    this.status = options.status ?? 200;
    this.statusText = options.statusText ?? "";
  }

  static json(value: unknown, options: ResponseOptions = {}): Response {
    return new Response(new Blob([JSON.stringify(value)], { type: "application/json" }), options);
  }

  get ok(): boolean {
    return this.status >= 200 && this.status < 300;
  }

  clone(): Response {
    return Object.assign(new Response(null, this), {
      [CONTENT]: this[CONTENT],
      url: this.url,
      redirected: this.redirected,
    });
  }
}

export async function fetch(input: unknown, options?: RequestOptions): Promise<Response> {
  const request = new Request(input, options);
  const { method, url, signal, redirect } = request;
  signal.throwIfAborted();
  // Made now, so that its stack shows the line that asked.
  const error = new TypeError();
  const operation = native.startRequest(
    method,
    url,
    [...request.headers],
    await request.bytes(),
    redirect === "follow",
  );
  const answer = Promise.withResolvers<Response>();
  const content = Promise.withResolvers<Bytes>();
  const chunks: Uint8Array[] = [];
  const stop = (reason: unknown): void => {
    cancel(operation);
    answer.reject(reason);
    content.reject(reason);
  };
  listen(operation, {
    head({ status, headers, url: finalUrl }): void {
      const response = new Response(null, { status, headers });
      if (redirect === "error" && response.headers.has("location") && status >= 300 && status < 400) {
        stop(Object.assign(error, { message: "the request was redirected" }));
      }
      const redirected = finalUrl.split(/[?#]/)[0] !== url.split(/[?#]/)[0];
      answer.resolve(Object.assign(response, { [CONTENT]: content.promise, url: finalUrl, redirected }));
    },
    chunk: (bytes) => chunks.push(bytes),
    done: () => content.resolve(concat(chunks)),
    failed: ({ message, code }: Failure) => stop(Object.assign(error, { message, code })),
  });
  if (signal.aborted) stop(signal.reason);
  signal.addEventListener("abort", () => stop(signal.reason));
  return answer.promise;
}
