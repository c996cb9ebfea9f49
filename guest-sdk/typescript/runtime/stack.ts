// Turns places in the bundle back into the author's files and lines.
import type { Place, Places } from "../bundler/protocol.ts";

let readPlaces = (): Places => ({ files: [], lines: {} });

/** They are read only when something fails. */
export function usePlaces(read: () => Places): void {
  readPlaces = read;
}

export interface Frame extends Place {
  name: string;
}

/** The frames that are in the author's code, innermost first. */
export function framesOf(stack: unknown): Frame[] {
  const { files, lines } = readPlaces();
  const frames: Frame[] = [];
  for (const [, name, line, column] of `${stack}`.matchAll(/at (?:(.*) \()?bundle\.js:(\d+):(\d+)/g)) {
    const spans = lines?.[Number(line)] ?? [];
    const span = spans.findLast(([start]) => start < Number(column)) ?? spans[0];
    if (!span) continue;
    const [start, file, originalLine, originalColumn] = span;
    frames.push({
      name: name ?? "<anonymous>",
      file: files[file] ?? "",
      line: originalLine,
      column: originalColumn + Math.max(0, Number(column) - 1 - start),
    });
  }
  return frames;
}

export function headline(error: unknown): string {
  if (typeof error === "string") return error;
  if (!(error instanceof Error)) return JSON.stringify(error) ?? `${error}`;
  const cause = error.cause instanceof Error ? ` (caused by ${error.cause.message})` : "";
  return `${error.name}: ${error.message}${cause}`;
}

export function withTrace(error: unknown): string {
  const frames = error instanceof Error ? framesOf(error.stack) : [];
  return [
    headline(error),
    ...frames.map(({ name, file, line, column }) => `    at ${name} (${file}:${line}:${column})`),
  ].join("\n");
}
