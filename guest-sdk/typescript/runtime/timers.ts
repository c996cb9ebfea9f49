// All timers share one of the host's, which is set for whichever is due first.
import { native } from "./native.ts";
import { cancel, listen } from "./operations.ts";

type Callback = (...args: unknown[]) => void;

interface Timer {
  id: number;
  due: number;
  run(): void;
}

const timers = new Map<number, Timer>();
let lastId = 0;
let armed: { operation: number; due: number } | undefined;

function arm(due: number): void {
  if (armed && armed.due <= due) return;
  const operation = native.startTimer(Math.max(0, due - Date.now()));
  if (armed) cancel(armed.operation);
  listen(operation, { done: () => fire(due), failed: abandon });
  armed = { due, operation };
}

/** One at a time, so that the promises which one settles run before the next. */
function fire(reached: number): void {
  armed = undefined;
  const timer = earliest();
  if (timer && timer.due <= reached) {
    timers.delete(timer.id);
    timer.run();
  }
  const next = earliest();
  if (next) arm(next.due);
}

function earliest(): Timer | undefined {
  let first: Timer | undefined;
  for (const timer of timers.values()) {
    if (!first || timer.due < first.due) first = timer;
  }
  return first;
}

function abandon(): void {
  armed = undefined;
  timers.clear();
}

function schedule(id: number, delay: unknown, run: () => void): number {
  const due = Date.now() + Math.max(0, Math.ceil(Number(delay) || 0));
  arm(due);
  timers.set(id, { id, due, run });
  return id;
}

export function setTimeout(callback: Callback, delay?: number, ...args: unknown[]): number {
  return schedule(++lastId, delay, () => callback(...args));
}

export function setInterval(callback: Callback, delay?: number, ...args: unknown[]): number {
  const id = ++lastId;
  const repeat = (): void => {
    schedule(id, Math.max(1, delay ?? 0), repeat);
    callback(...args);
  };
  return schedule(id, delay, repeat);
}

export function clearTimeout(id: number): void {
  timers.delete(id);
  if (timers.size === 0 && armed) {
    cancel(armed.operation);
    armed = undefined;
  }
}
