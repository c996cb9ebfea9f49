// All timers share one of the host's, which is set for whichever is due first.
import { native } from "./native.ts";
import { cancel, listen } from "./operations.ts";

type Callback = (...args: unknown[]) => void;

const MAX_DELAY = 2 ** 31 - 1;
/** How often a timer may set another, or repeat, while it is run early. One that goes on past that only keeps itself alive. */
const MAX_EARLY_ROUNDS = 64;

interface Entry {
  timer: Timeout;
  due: number;
  /** How many timers that were run early led to this one. */
  round: number;
  repeats: boolean;
  run(): void;
}

/** The one that is due first is last. */
const queue: Entry[] = [];
const entries = new Map<number, Entry>();
let lastId = 0;
let round = 0;
let isSuspended = false;
let armed: { operation: number; due: number } | undefined;

/** Node's handle, which also serves as the web's number. */
class Timeout {
  readonly #id = ++lastId;
  readonly #start: () => void;
  #hasRef = true;

  constructor(callback: Callback, delay: unknown, args: unknown[], repeats: boolean) {
    if (typeof callback !== "function") throw new TypeError("a timer's callback must be a function");
    const asked = Math.trunc(Number(delay));
    const wait = asked >= 1 && asked <= MAX_DELAY ? asked : 1;
    const run = (): void => {
      if (repeats) this.#start();
      callback.apply(this, args);
    };
    this.#start = (): void => enqueue({ timer: this, due: Date.now() + wait, round, repeats, run });
    this.#start();
  }

  ref(): this {
    this.#hasRef = true;
    return this;
  }

  unref(): this {
    this.#hasRef = false;
    return this;
  }

  hasRef(): boolean {
    return this.#hasRef;
  }

  refresh(): this {
    clearTimeout(this);
    this.#start();
    return this;
  }

  [Symbol.toPrimitive](): number {
    return this.#id;
  }
}

function enqueue(entry: Entry): void {
  let low = 0;
  let high = queue.length;
  while (low < high) {
    const middle = (low + high) >>> 1;
    if ((queue[middle] as Entry).due > entry.due) low = middle + 1;
    else high = middle;
  }
  queue.splice(low, 0, entry);
  entries.set(Number(entry.timer), entry);
  arm();
}

const isLive = (entry: Entry): boolean => entries.get(Number(entry.timer)) === entry;

/** A timer that was cleared stays in the queue until it is first. */
function dropCleared(): void {
  while (queue.length > 0 && !isLive(queue.at(-1) as Entry)) queue.pop();
}

function earliest(): Entry | undefined {
  dropCleared();
  return queue.at(-1);
}

function arm(): void {
  if (isSuspended) return;
  const due = earliest()?.due;
  if (armed && due !== undefined && armed.due <= due) return;
  if (armed) cancel(armed.operation);
  armed = undefined;
  if (due === undefined) return;
  const operation = native.startTimer(Math.max(0, due - Date.now()));
  listen(operation, { keepsCallOpen: false, done: () => fire(due), failed: abandon });
  armed = { due, operation };
}

function run(entry: Entry): void {
  entries.delete(Number(entry.timer));
  entry.run();
}

/** One at a time, so that the promises which one settles run before the next. */
function fire(reached: number): void {
  armed = undefined;
  const entry = earliest();
  if (entry && entry.due <= reached) run(entry);
  arm();
}

function abandon(): void {
  armed = undefined;
  entries.clear();
}

/**
 * Most timers that a handler leaves behind are timeouts, and waiting for those would only hold the call up.
 * So the clock skips to each, and real time has to pass only when its callback turns to the host.
 */
export function runNextTimerEarly(): boolean {
  if (entries.size === 0) return false;
  dropCleared();
  const entry = queue.findLast((entry) => isLive(entry) && entry.timer.hasRef() && entry.round < MAX_EARLY_ROUNDS);
  if (!entry) return false;
  round = entry.round + 1;
  native.skipTo(entry.due);
  run(entry);
  return true;
}

/** Comes before a snapshot. What it gives starts the timers again, with the time that each had left. */
export function suspendTimers(): () => void {
  const suspendedAt = Date.now();
  if (armed) cancel(armed.operation);
  armed = undefined;
  isSuspended = true;
  return () => {
    const pause = Date.now() - suspendedAt;
    for (const entry of queue) entry.due += pause;
    isSuspended = false;
    arm();
  };
}

/** Timers that lead to real work are no endless chain. */
export function restartEarlyRounds(): void {
  round = 0;
  for (const entry of entries.values()) entry.round = 0;
}

export const setTimeout = (callback: Callback, delay?: number, ...args: unknown[]): Timeout =>
  new Timeout(callback, delay, args, false);

export const setInterval = (callback: Callback, delay?: number, ...args: unknown[]): Timeout =>
  new Timeout(callback, delay, args, true);

export function clearTimeout(timer: unknown): void {
  if (entries.delete(Number(timer)) && entries.size === 0) arm();
}

/** Gives a test for whether a timer that is set from now on, and that would keep Node alive once, is due by some time. */
export function watchNewTimers(): (time: number) => boolean {
  const newest = lastId;
  return (time) =>
    entries
      .values()
      .some(({ timer, due, repeats }) => due <= time && !repeats && timer.hasRef() && Number(timer) > newest);
}
