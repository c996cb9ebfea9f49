// The classes of Intl that are about numbers and words.
import { DisplayNames } from "@formatjs/intl-displaynames";
import ListFormat from "@formatjs/intl-listformat";
import { NumberFormat } from "@formatjs/intl-numberformat";
import { PluralRules } from "@formatjs/intl-pluralrules";
import RelativeTimeFormat from "@formatjs/intl-relativetimeformat";
import { defineLacking, lacking } from "../globals.ts";
import type { Core } from "../libraries.ts";
import type { NativeIntl } from "../native.ts";
import { classOver, dataLoader, loadFirst, type Polyfill } from "./service.ts";

function classFor(intl: NativeIntl, name: string, polyfill: Polyfill): unknown {
  const dataOf = dataLoader(intl, name);
  const added = new Set<string>();
  return classOver(polyfill, (locale, options) => {
    loadFirst("NumberFormat", "PluralRules");
    if (name === "DisplayNames" && options?.type !== undefined && options.type !== "region")
      throw lacking(`Intl.DisplayNames of the type ${options.type}`);
    if (name === "NumberFormat" && options?.notation === "compact" && options.style === "percent")
      throw lacking("Intl.NumberFormat of a compact percent");
    if (!added.has(locale)) polyfill.__addLocaleData({ locale, data: dataOf(locale) });
    added.add(locale);
  });
}

export default ({ native }: Core): object => {
  defineLacking(NumberFormat.prototype, "Intl.NumberFormat", ["formatRange", "formatRangeToParts"]);
  const polyfills = Object.entries({ DisplayNames, ListFormat, NumberFormat, PluralRules, RelativeTimeFormat });
  return Object.fromEntries(
    polyfills.map(([name, polyfill]) => [name, classFor(native.intl as NativeIntl, name, polyfill as never)]),
  );
};
