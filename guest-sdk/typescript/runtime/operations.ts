// Routes the host's events to whatever started each operation.
import { native } from "./native.ts";

export interface Head {
  status: number;
  headers: [string, string][];
  url: string;
}

export type Failure = Error & { code?: string };

export interface Listener {
  head?(head: Head): void;
  chunk?(bytes: Uint8Array): void;
  done(value?: string): void;
  failed(failure: Failure): void;
}

const listeners = new Map<number, Listener>();
let onCancelled: ((failure: Failure) => void) | undefined;

export function listen(operation: number, listener: Listener): void {
  listeners.set(operation, listener);
}

export function cancel(operation: number): void {
  if (listeners.delete(operation)) native.cancel(operation);
}

export function whenCancelled(react: (failure: Failure) => void): void {
  onCancelled = react;
}

export function deliver(operation: number, kind: keyof Listener, payload: never): void {
  const listener = listeners.get(operation);
  if (kind === "done" || kind === "failed") listeners.delete(operation);
  listener?.[kind]?.(payload);
  if (kind === "failed" && (payload as Failure).code === "cancelled") onCancelled?.(payload);
}
