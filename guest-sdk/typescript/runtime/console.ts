import { native, wellFormed } from "./native.ts";
import { withTrace } from "./stack.ts";

const MAX_DEPTH = 4;
const MAX_ITEMS = 100;

function show(value: unknown, depth: number): string {
  if (value instanceof Error) return withTrace(value);
  if (typeof value === "string") return depth === 0 ? value : JSON.stringify(value);
  if (typeof value === "function") return `[function ${value.name}]`;
  if (typeof value !== "object" || value === null || value instanceof RegExp) return String(value);
  if ("toJSON" in value) return JSON.stringify(value);
  if (depth > MAX_DEPTH) return "…";
  const list = <T>(items: Iterable<T>, write: (item: T) => string): string =>
    Array.from(Iterator.from(items).take(MAX_ITEMS + 1), (item, index) => (index < MAX_ITEMS ? write(item) : "…")).join(
      ", ",
    );
  // Showing its items would use it up.
  if (value instanceof Iterator) return Object.prototype.toString.call(value);
  if (Symbol.iterator in value) return `[${list(value as Iterable<unknown>, (item) => show(item, depth + 1))}]`;
  return `{ ${list(Object.entries(value), ([key, item]) => `${key}: ${show(item, depth + 1)}`)} }`;
}

function format([first, ...rest]: unknown[]): string {
  const fill = (mark: string): string => {
    if (mark === "%%") return "%";
    if (rest.length === 0) return mark;
    return show(rest.shift(), 0);
  };
  const start = typeof first === "string" && rest.length > 0 ? first.replace(/%[sdifoOj%]/g, fill) : show(first, 0);
  return [start, ...rest.map((value) => show(value, 0))].join(" ");
}

const logAt =
  (level: string) =>
  (...values: unknown[]): void =>
    native.log(level, values.length > 0 ? wellFormed(format(values)) : "");

const counts = new Map<string, number>();
const startTimes = new Map<string, number>();

function logTime(label = "default", ...values: unknown[]): void {
  const start = startTimes.get(label);
  if (start !== undefined) logAt("info")(`${label}: ${Date.now() - start}ms`, ...values);
}

export const console = {
  debug: logAt("debug"),
  trace: logAt("debug"),
  log: logAt("info"),
  info: logAt("info"),
  dir: logAt("info"),
  dirxml: logAt("info"),
  table: logAt("info"),
  group: logAt("info"),
  groupCollapsed: logAt("info"),
  // The log is plain lines, with no indent to end and no screen to clear.
  groupEnd: (): void => {},
  clear: (): void => {},
  count(label = "default"): void {
    const count = (counts.get(label) ?? 0) + 1;
    counts.set(label, count);
    logAt("info")(`${label}: ${count}`);
  },
  countReset(label = "default"): void {
    counts.delete(label);
  },
  time(label = "default"): void {
    startTimes.set(label, Date.now());
  },
  timeLog: logTime,
  timeEnd(label = "default"): void {
    logTime(label);
    startTimes.delete(label);
  },
  warn: logAt("warn"),
  error: logAt("error"),
  assert: (holds: unknown, ...values: unknown[]): void => {
    if (!holds) logAt("error")("Assertion failed", ...values);
  },
};
