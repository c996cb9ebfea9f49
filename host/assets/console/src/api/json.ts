// JSON in which a number keeps its digits: 9007199254740993 is shown, and sent back, as it came.

export type JsonObject = Record<string, unknown>;

interface ExactNumber {
  rawJSON: string;
}

const EXACT_JSON = JSON as unknown as {
  rawJSON?: (text: string) => ExactNumber;
  isRawJSON: (value: unknown) => boolean;
};

export const keepsDigits = EXACT_JSON.rawJSON !== undefined;

export function parseJson(text: string): unknown {
  return JSON.parse(text, (_, value: unknown, context?: { source: string }) =>
    typeof value === "number" && context && `${value}` !== context.source
      ? EXACT_JSON.rawJSON?.(context.source)
      : value,
  );
}

export function isNumber(value: unknown): boolean {
  return typeof value === "number" || EXACT_JSON.isRawJSON(value);
}

export function isObject(value: unknown): value is JsonObject {
  return typeof value === "object" && value !== null && !Array.isArray(value) && !isNumber(value);
}

/** A member may be called `constructor`. */
export function memberOf(value: unknown, name: string): unknown {
  return isObject(value) && Object.hasOwn(value, name) ? value[name] : undefined;
}

export function pretty(value: unknown): string {
  return JSON.stringify(value, null, 2) ?? "";
}

export function asText(value: unknown): string {
  return typeof value === "string" ? value : (JSON.stringify(value) ?? "");
}

export function isSame(one: unknown, other: unknown): boolean {
  if (one === other) return true;
  if (Array.isArray(one) && Array.isArray(other)) {
    return one.length === other.length && one.every((item, index) => isSame(item, other[index]));
  }
  if (isObject(one) && isObject(other)) {
    return Object.keys({ ...one, ...other }).every((name) => isSame(memberOf(one, name), memberOf(other, name)));
  }
  return isNumber(one) && isNumber(other) && asText(one) === asText(other);
}
