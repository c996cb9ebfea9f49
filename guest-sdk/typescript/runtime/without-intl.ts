// The engine's own `toLocale` methods ignore the locale. A bundle that names one runs on the engine that has
// locale data, so these are reached only through a name that is computed.
import { define, lacking } from "./globals.ts";

const refusing = (name: string) => (): never => {
  throw lacking(`${name}, in a bundle that does not call it by that name,`);
};

function unlessLocalised(name: string, change: (this: string) => string): object {
  return {
    [name](this: string, locales?: unknown): string {
      return locales === undefined ? change.call(this) : refusing(name)();
    },
  };
}

export function refuseLocaleMethods(): void {
  for (const { prototype } of [Number, BigInt, Date]) define(prototype, { toLocaleString: refusing("toLocaleString") });
  define(Date.prototype, {
    toLocaleDateString: refusing("toLocaleDateString"),
    toLocaleTimeString: refusing("toLocaleTimeString"),
  });
  define(String.prototype, {
    localeCompare: refusing("localeCompare"),
    ...unlessLocalised("toLocaleLowerCase", String.prototype.toLowerCase),
    ...unlessLocalised("toLocaleUpperCase", String.prototype.toUpperCase),
  });
}
