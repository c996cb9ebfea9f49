// When a call is over. As a Node process does, it finishes what it has started, and fails on an error that nobody caught.
import { hasUnfinishedWork } from "./operations.ts";
import { restartEarlyRounds, runNextTimerEarly, setTimeout } from "./timers.ts";

/** A call that has failed claims nothing, so it need not wait long. */
const GRACE_AFTER_FAILURE_MS = 1000;

/** Errors by the promise that they rejected, for as long as it has no handler. */
const uncaught = new Map<unknown, unknown>();
let onUncaught: (() => void) | undefined;
let grace: "running" | "over" | undefined;

export function trackRejection(promise: unknown, reason: unknown, isHandled: boolean): void {
  if (isHandled) uncaught.delete(promise);
  else uncaught.set(promise, reason);
  onUncaught?.();
}

/** For an error that has no caller to reach, such as a listener's. */
export function reportUncaught(error: unknown): void {
  uncaught.set(Symbol(), error);
  onUncaught?.();
}

/** For a program that runs on by itself. `react` gets each error that still has no handler a moment later. */
export function watchUncaught(react: (error: unknown) => void): void {
  onUncaught = (): void => {
    if (uncaught.size !== 1) return;
    setTimeout(() => {
      const errors = [...uncaught.values()];
      uncaught.clear();
      errors.forEach(react);
    });
  };
}

export const hasUncaught = (): boolean => uncaught.size > 0;

export function throwUncaught(): void {
  if (hasUncaught()) throw uncaught.values().next().value;
}

/** The engine asks this after the handler has ended, each time that it has run out of jobs. */
export function nextStep(hasFailed: boolean): "wait" | "run" | "end" {
  if (!hasUnfinishedWork()) {
    if (hasFailed) return "end";
    throwUncaught();
    return runNextTimerEarly() ? "run" : "end";
  }
  restartEarlyRounds();
  if (hasFailed && !grace) {
    grace = "running";
    setTimeout(() => {
      grace = "over";
    }, GRACE_AFTER_FAILURE_MS);
  }
  return grace === "over" ? "end" : "wait";
}

const queueJob = globalThis.queueMicrotask;

export function queueMicrotask(job: () => void): void {
  if (typeof job !== "function") throw new TypeError("queueMicrotask takes a function");
  queueJob(() => {
    try {
      job();
    } catch (error) {
      reportUncaught(error);
    }
  });
}
