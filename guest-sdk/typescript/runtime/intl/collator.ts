// Intl.Collator, over ICU4X.
import { defineLacking, lacking, tag } from "../globals.ts";
import type { NativeIntl } from "../native.ts";
import { firstLocale } from "./locales.ts";

function oneOf<Value>(name: string, value: Value | undefined, allowed: Value[]): Value | undefined {
  if (value === undefined || allowed.includes(value)) return value;
  throw new RangeError(`Value ${value} out of range for Intl.Collator options property ${name}`);
}

export function collatorOver(intl: NativeIntl): unknown {
  class Collator {
    readonly #compare: (left: unknown, right: unknown) => number;

    constructor(locales?: Intl.LocalesArgument, options: Intl.CollatorOptions = {}) {
      const locale = firstLocale(locales);
      if (oneOf("usage", options.usage, ["sort", "search"]) === "search") throw lacking("Intl.Collator for search");
      if (options.collation !== undefined) throw lacking("Intl.Collator's option `collation`, unlike `-u-co-`,");
      const compare = intl.newCollator(
        locale,
        oneOf("sensitivity", options.sensitivity, ["base", "accent", "case", "variant"]) ?? "variant",
        Boolean(options.ignorePunctuation),
        options.numeric === undefined ? undefined : Boolean(options.numeric),
        oneOf("caseFirst", options.caseFirst, ["upper", "lower", "false"]),
      );
      this.#compare = (left, right) => compare(`${left}`.toWellFormed(), `${right}`.toWellFormed());
    }

    get compare(): (left: unknown, right: unknown) => number {
      return this.#compare;
    }
  }
  tag(Collator.prototype, "Intl.Collator");
  defineLacking(Collator.prototype, "Intl.Collator", ["resolvedOptions"]);
  defineLacking(Collator, "Intl.Collator", ["supportedLocalesOf"]);
  // The standard lets it be called without `new`.
  return new Proxy(Collator, { apply: (target, _, args) => Reflect.construct(target, args) });
}
