// Routes the host's events to whatever started each operation.
import { native } from "./native.ts";

export interface Head {
  status: number;
  headers: [string, string][];
  url: string;
}

export type Failure = Error & { code?: string };

export interface Listener {
  /** Whether the call has to stay for it, even when its handler has returned. */
  keepsCallOpen: boolean;
  head?(head: Head): void;
  chunk?(bytes: Uint8Array<ArrayBuffer>): void;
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

export const hasOperations = (): boolean => listeners.size > 0;

export const hasUnfinishedWork = (): boolean =>
  hasOperations() && listeners.values().some((listener) => listener.keepsCallOpen);

export function deliver(operation: number, kind: "head" | "chunk" | "done" | "failed", payload: never): void {
  const listener = listeners.get(operation);
  if (kind === "done" || kind === "failed") listeners.delete(operation);
  listener?.[kind]?.(payload);
  if (kind === "failed" && (payload as Failure).code === "cancelled") onCancelled?.(payload);
}
