// Events from event-target-shim, and the DOM standard's aborting on top of them.
import * as shim from "event-target-shim";
import { tag } from "../globals.ts";
import type { Core } from "../libraries.ts";

const { Event, EventTarget } = shim as unknown as typeof globalThis;

class CustomEvent extends Event {
  readonly #detail: unknown;

  constructor(type: string, init?: CustomEventInit) {
    super(type, init);
    this.#detail = init?.detail ?? null;
  }

  get detail(): unknown {
    return this.#detail;
  }
}

const PERMIT = Symbol("permit");
let startTimer: Core["setTimeout"];
let abort: (signal: AbortSignal, reason?: unknown) => AbortSignal;

class AbortSignal extends EventTarget {
  #aborted = false;
  #reason: unknown;

  constructor(permit?: symbol) {
    if (permit !== PERMIT) throw new TypeError("Illegal constructor: an AbortSignal comes from an AbortController");
    super();
  }

  static {
    abort = (signal, reason = new DOMException("This operation was aborted", "AbortError")) => {
      if (!signal.#aborted) {
        signal.#aborted = true;
        signal.#reason = reason;
        signal.dispatchEvent(new Event("abort"));
      }
      return signal;
    };
  }

  get aborted(): boolean {
    return this.#aborted;
  }

  get reason(): unknown {
    return this.#reason;
  }

  get onabort(): unknown {
    return shim.getEventAttributeValue(this, "abort");
  }

  set onabort(handler: unknown) {
    shim.setEventAttributeValue(this, "abort", handler);
  }

  throwIfAborted(): void {
    if (this.#aborted) throw this.#reason;
  }

  static abort(reason?: unknown): AbortSignal {
    return abort(new AbortSignal(PERMIT), reason);
  }

  static timeout(milliseconds: number): AbortSignal {
    if (typeof milliseconds !== "number") throw new TypeError("AbortSignal.timeout takes a number");
    if (!(milliseconds >= 0)) throw new RangeError("AbortSignal.timeout takes a time of 0 or more");
    const signal = new AbortSignal(PERMIT);
    const timeOut = (): void =>
      void abort(signal, new DOMException("The operation was aborted due to timeout", "TimeoutError"));
    startTimer(timeOut, milliseconds).unref();
    return signal;
  }

  static any(signals: Iterable<AbortSignal>): AbortSignal {
    const joined = new AbortSignal(PERMIT);
    for (const signal of signals) {
      if (signal.aborted) return abort(joined, signal.reason);
      signal.addEventListener("abort", () => abort(joined, signal.reason));
    }
    return joined;
  }
}

class AbortController {
  readonly #signal = new AbortSignal(PERMIT);

  get signal(): AbortSignal {
    return this.#signal;
  }

  abort(reason?: unknown): void {
    abort(this.#signal, reason);
  }
}

export default ({ setTimeout, reportUncaught }: Core): object => {
  startTimer = setTimeout;
  shim.setErrorHandler(reportUncaught);
  // Its warnings are for a browser's console, about such things as adding a listener twice.
  shim.setWarningHandler(() => {});
  const classes = { Event, CustomEvent, EventTarget, AbortController, AbortSignal };
  for (const [name, { prototype }] of Object.entries(classes)) tag(prototype, name);
  return classes;
};
