// The classes of undici, which are Node's own, and a `fetch` that sends through the host.
import { lacking } from "../globals.ts";
import type { Core } from "../libraries.ts";
import type { Failure, Head, Listener } from "../operations.ts";
import { bodySourceOf, FormData, Headers, Request, Response, responseFrom } from "./undici.ts";

const BODILESS_STATUSES = [101, 103, 204, 205, 304];
const REDIRECT_STATUSES = [301, 302, 303, 307, 308];
const CACHE_HEADERS: Partial<Record<RequestCache, Record<string, string>>> = {
  "no-store": { pragma: "no-cache", "cache-control": "no-cache" },
  reload: { pragma: "no-cache", "cache-control": "no-cache" },
  "no-cache": { "cache-control": "max-age=0" },
};

function headersOf(request: Request): string[][] {
  if (request.integrity) throw lacking("fetch's option `integrity`");
  if (/^https?:/.test(request.referrer)) throw lacking("fetch's option `referrer`, unlike a Referer header,");
  const implied = Object.entries(CACHE_HEADERS[request.cache] ?? {});
  return [...request.headers, ...implied.filter(([name]) => !request.headers.has(name))];
}

/** One request, from its start to the end of its reply. */
class Exchange implements Listener {
  /** True until the head has come, and then whenever somebody waits for more of the body. */
  keepsCallOpen = true;
  readonly answer = Promise.withResolvers<Response>();
  readonly #request: Request;
  readonly #cancel: () => void;
  readonly #error: TypeError;
  #body: ReadableByteStreamController | undefined;

  constructor(request: Request, cancel: () => void, error: TypeError) {
    this.#request = request;
    this.#cancel = cancel;
    this.#error = error;
  }

  head(head: Head): void {
    this.keepsCallOpen = false;
    const { method, redirect } = this.#request;
    if (redirect === "error" && REDIRECT_STATUSES.includes(head.status)) {
      this.stop(Object.assign(this.#error, { message: "the request was redirected" }));
      return;
    }
    const hasBody = method !== "HEAD" && !BODILESS_STATUSES.includes(head.status);
    this.answer.resolve(responseFrom(head, hasBody ? this.#openBody() : null));
  }

  #openBody(): ReadableStream {
    return new ReadableStream({
      type: "bytes",
      start: (controller) => {
        this.#body = controller;
      },
      pull: () => {
        this.keepsCallOpen = true;
      },
      cancel: this.#cancel,
    });
  }

  chunk(bytes: Uint8Array<ArrayBuffer>): void {
    this.keepsCallOpen = false;
    this.#body?.enqueue(bytes);
  }

  done(): void {
    this.#body?.close();
    this.#body?.byobRequest?.respond(0);
  }

  failed({ message, code }: Failure): void {
    this.stop(Object.assign(this.#error, { message, code }));
  }

  stop(reason: unknown): void {
    this.#cancel();
    this.answer.reject(reason);
    this.#body?.error(reason);
  }
}

export default ({ native, listen, cancel }: Core): object => {
  async function fetch(input: RequestInfo | URL, init?: RequestInit): Promise<Response> {
    const request = new Request(input, init);
    const { method, url, signal, redirect } = request;
    // Made now, so that its stack shows the line that asked.
    const error = new TypeError();
    const body = bodySourceOf(request) ?? (await request.bytes());
    signal.throwIfAborted();
    const operation = native.startRequest(method, url, headersOf(request), body, redirect === "follow");
    const exchange = new Exchange(request, () => cancel(operation), error);
    listen(operation, exchange);
    signal.addEventListener("abort", () => exchange.stop(signal.reason));
    return exchange.answer.promise;
  }
  return { fetch, Request, Response, Headers, FormData };
};
