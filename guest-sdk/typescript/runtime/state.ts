// `ctx.state`.
import type { State } from "../sdk/toolbay.ts";
import { fromJson, toStoredJson } from "./json.ts";
import { native } from "./native.ts";
import { refuseSecretIn } from "./secrets.ts";
import { restartEarlyRounds } from "./timers.ts";

type Options = NonNullable<Parameters<State["set"]>[2]>;

function checkedKey(key: unknown): string {
  const isText = typeof key === "string" || typeof key === "number" || typeof key === "bigint";
  if (!isText || !`${key}`.isWellFormed()) throw new TypeError(`a state key must be text, and this is ${typeof key}`);
  return `${key}`;
}

function checkedOptions({ ttlMs, ifAbsent, ifVersion, ...others }: Options): Options {
  for (const name of Object.keys(others))
    throw new TypeError(`state.set has no option \`${name}\`: it has ttlMs, ifAbsent and ifVersion`);
  if (ttlMs !== undefined && !(Number.isFinite(ttlMs) && ttlMs > 0))
    throw new RangeError(`ttlMs must be a number above 0, and is ${ttlMs}`);
  if (ifVersion !== undefined && !(Number.isSafeInteger(ifVersion) && ifVersion >= 0))
    throw new RangeError(`ifVersion must be a version that state.entry gave, and is ${ifVersion}`);
  if (ifAbsent && ifVersion !== undefined) throw new TypeError("state.set takes ifAbsent or ifVersion, and not both");
  return { ttlMs: ttlMs && Math.ceil(ttlMs), ifAbsent, ifVersion };
}

export const state: State = {
  get: async <T>(key: string): Promise<T | undefined> => (await state.entry<T>(key))?.value,

  async entry<T>(key: string): Promise<{ value: T; version: number } | undefined> {
    const entry = native.getState(checkedKey(key));
    if (!entry) return undefined;
    const [json, version] = entry;
    // `undefined` is stored as no text at all.
    return { value: json === "" ? (undefined as T) : fromJson<T>(json), version };
  },

  async set(key, value, options = {}): Promise<boolean> {
    if (typeof options !== "object") throw new TypeError("state.set takes its options as an object, such as { ttlMs }");
    const { ttlMs, ifAbsent, ifVersion } = checkedOptions(options);
    const json = toStoredJson(value, "the state's value");
    refuseSecretIn(native.encode(json), "be kept in state");
    restartEarlyRounds();
    return native.putState(checkedKey(key), json, ttlMs, Boolean(ifAbsent), ifVersion);
  },

  async delete(key): Promise<boolean> {
    restartEarlyRounds();
    return native.deleteState(checkedKey(key));
  },
};
