// JSON that loses nothing: an integer that a number cannot hold comes in as a BigInt, and goes out with its digits.
import { native } from "./native.ts";

type Replacer = (this: unknown, key: string, value: unknown) => unknown;
type Reviver = (this: unknown, key: string, value: unknown, context: { source?: string }) => unknown;

/** The engine's own functions, from before `exactJson` takes their place. */
const { parse, stringify, rawJSON } = JSON as unknown as {
  parse(text: string, reviver?: Reviver): unknown;
  stringify(value: unknown, replacer?: unknown, space?: unknown): string | undefined;
  rawJSON(text: string): unknown;
};

const isUnsafeInteger = (value: unknown): value is number => Number.isInteger(value) && !Number.isSafeInteger(value);
const withDigits = (value: unknown): unknown => (typeof value === "bigint" ? rawJSON(`${value}`) : value);

// A reviver or a replacer is slow, so each is used only where there is such an integer.
export const exactJson = {
  parse(input: unknown, reviver?: Reviver): unknown {
    const text = `${input}`;
    if (!native.hasLongInteger(text)) return parse(text, reviver);
    return parse(text, function (key, rounded, context) {
      const { source = "" } = context;
      const isRounded = typeof rounded === "number" && !Number.isSafeInteger(rounded) && /^-?\d+$/.test(source);
      const value = isRounded ? BigInt(source) : rounded;
      return typeof reviver === "function" ? reviver.call(this, key, value, context) : value;
    });
  },

  stringify(value: unknown, replacer?: unknown, space?: unknown): string | undefined {
    if (typeof replacer === "function") {
      const replace: Replacer = function (key, item) {
        return withDigits(replacer.call(this, key, item));
      };
      return stringify(value, replace, space);
    }
    try {
      return stringify(value, replacer, space);
    } catch (error) {
      if (Array.isArray(replacer) || !(error instanceof TypeError && /bigint/i.test(error.message))) throw error;
      return stringify(value, (_: string, item: unknown) => withDigits(item), space);
    }
  },
};

export const fromJson = <T>(text: string): T => exactJson.parse(text) as T;

const kindOf = (value: unknown): string => Object.prototype.toString.call(value).slice("[object ".length, -1);

function refuse(what: string, key: string, kind: string): never {
  const place = key === "" ? what : `\`${key}\` in ${what}`;
  throw new TypeError(`${place} is ${kind}, which JSON cannot hold: make it a plain object, an array or text`);
}

/** A Map, a Promise, a Response and the like, which JSON would write as `{}`. */
function refuseOpaque(what: string, key: string, value: unknown): void {
  if (typeof value !== "object" || value === null || Object.keys(value).length > 0) return;
  const kind = kindOf(value);
  if (!/^(Object|Array|Error|Number|String|Boolean|Module|\w+\dArray)$/.test(kind))
    refuse(what, key, `of type ${kind}`);
}

/** `what` names the value in an error. */
export function toJson(value: unknown, what = "the value"): string {
  const text = exactJson.stringify(value) ?? "null";
  if (!text.includes("{}")) return text;
  const check: Replacer = (key, item) => {
    refuseOpaque(what, key, item);
    return item;
  };
  return exactJson.stringify(value, check) ?? "null";
}

/** As `toJson`, for a value that has to be the same when it is read back. */
export function toStoredJson(value: unknown, what: string): string {
  const check: Replacer = (key, item) => {
    refuseOpaque(what, key, item);
    if (item instanceof Error || ArrayBuffer.isView(item)) refuse(what, key, `of type ${kindOf(item)}`);
    if (typeof item === "function" || typeof item === "symbol") refuse(what, key, `a ${typeof item}`);
    if (typeof item === "number" && !Number.isFinite(item)) refuse(what, key, `${item}`);
    // With all of its digits, it would come back as a BigInt.
    return isUnsafeInteger(item) ? rawJSON(item.toExponential()) : item;
  };
  return exactJson.stringify(value, check) ?? "";
}
