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
  if (Symbol.iterator in value) return `[${list(value as Iterable<unknown>, (item) => show(item, depth + 1))}]`;
  return `{ ${list(Object.entries(value), ([key, item]) => `${key}: ${show(item, depth + 1)}`)} }`;
}

function format([first, ...rest]: unknown[]): string {
  const fill = (mark: string): string => (mark === "%%" ? "%" : rest.length > 0 ? show(rest.shift(), 0) : mark);
  const start = typeof first === "string" && rest.length > 0 ? first.replace(/%[sdifoOj%]/g, fill) : show(first, 0);
  return [start, ...rest.map((value) => show(value, 0))].join(" ");
}

const at =
  (level: string) =>
  (...values: unknown[]): void =>
    native.log(level, values.length > 0 ? wellFormed(format(values)) : "");

export const console = {
  debug: at("debug"),
  trace: at("debug"),
  log: at("info"),
  info: at("info"),
  dir: at("info"),
  table: at("info"),
  warn: at("warn"),
  error: at("error"),
  assert: (holds: unknown, ...values: unknown[]): void =>
    holds ? undefined : at("error")("Assertion failed", ...values),
};
