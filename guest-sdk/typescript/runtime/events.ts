// EventTarget and aborting.
import { setTimeout } from "./timers.ts";

type Handler = ((event: Event) => void) | { handleEvent(event: Event): void };

export class Event {
  readonly type: string;
  target: EventTarget | null = null;

  constructor(type: string) {
    this.type = type;
  }
}

export class EventTarget {
  #listeners: { type: string; handler: Handler; once: boolean }[] = [];

  addEventListener(type: string, handler: Handler, options?: { once?: boolean; signal?: AbortSignal }): void {
    if (options?.signal?.aborted || this.#listeners.some((known) => known.type === type && known.handler === handler))
      return;
    this.#listeners.push({ type, handler, once: !!options?.once });
    options?.signal?.addEventListener("abort", () => this.removeEventListener(type, handler));
  }

  removeEventListener(type: string, handler: Handler): void {
    this.#listeners = this.#listeners.filter((known) => known.type !== type || known.handler !== handler);
  }

  dispatchEvent(event: Event): boolean {
    event.target = this;
    for (const { type, handler, once } of this.#listeners.filter((known) => known.type === event.type)) {
      if (once) this.removeEventListener(type, handler);
      if (typeof handler === "function") handler.call(this, event);
      else handler.handleEvent(event);
    }
    return true;
  }
}

export class AbortSignal extends EventTarget {
  aborted = false;
  reason: unknown;
  onabort: ((event: Event) => void) | null = null;

  throwIfAborted(): void {
    if (this.aborted) throw this.reason;
  }

  static abort(reason?: unknown): AbortSignal {
    return abort(new AbortSignal(), reason);
  }

  static timeout(milliseconds: number): AbortSignal {
    const signal = new AbortSignal();
    setTimeout(
      () => abort(signal, new DOMException(`no answer within ${milliseconds} ms`, "TimeoutError")),
      milliseconds,
    );
    return signal;
  }

  static any(signals: Iterable<AbortSignal>): AbortSignal {
    const joined = new AbortSignal();
    for (const signal of signals) {
      if (signal.aborted) return abort(joined, signal.reason);
      signal.addEventListener("abort", () => abort(joined, signal.reason));
    }
    return joined;
  }
}

function abort(
  signal: AbortSignal,
  reason: unknown = new DOMException("the operation was aborted", "AbortError"),
): AbortSignal {
  if (signal.aborted) return signal;
  signal.aborted = true;
  signal.reason = reason;
  const event = new Event("abort");
  signal.onabort?.(event);
  signal.dispatchEvent(event);
  return signal;
}

export class AbortController {
  readonly signal = new AbortSignal();

  abort(reason?: unknown): void {
    abort(this.signal, reason);
  }
}
