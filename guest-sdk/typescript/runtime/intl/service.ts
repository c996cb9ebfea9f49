// A class of FormatJS, made to load each locale's data when that locale is first asked for.
import { define } from "../globals.ts";
import type { NativeIntl } from "../native.ts";
import { chosenLocale, fileOf, runData } from "./locales.ts";

export type Options = Record<string, unknown> | undefined;

export interface Polyfill {
  new (locale: string, options?: Options): object;
  prototype: object;
  __addLocaleData(data: object): void;
}

/** Makes the library ready for one formatter, or throws where the result would not be Node's. */
export type Prepare = (locale: string, options: Options) => void;

/** Gives a locale's data, which is unpacked once. */
export function dataLoader<Data>(intl: NativeIntl, service: string): (locale: string) => Data {
  const loaded = new Map<string, Data>();
  return (locale) => {
    const file = fileOf(locale);
    const keep = ({ data }: { data: Data }): void => void loaded.set(file, data);
    if (!loaded.has(file)) runData(intl, service, file, { __addLocaleData: keep });
    return loaded.get(file) as Data;
  };
}

export function classOver(polyfill: Polyfill, prepare: Prepare): unknown {
  const prepared = ([locales, options]: unknown[]): unknown[] => {
    const locale = chosenLocale(locales as Intl.LocalesArgument);
    prepare(locale, options as Options);
    return [locale, options];
  };
  define(polyfill, {
    supportedLocalesOf: (locales: string[]): string[] => Intl.getCanonicalLocales(locales).map(chosenLocale),
  });
  return new Proxy(polyfill, {
    construct: (target, args, subclass) => Reflect.construct(target, prepared(args), subclass),
    apply: (target, _, args) => Reflect.apply(target, undefined, prepared(args)),
  });
}

/** FormatJS looks for the parts of `Intl` that it builds on in a way that does not load them. */
export function loadFirst(...parts: string[]): void {
  for (const part of ["getCanonicalLocales", "Locale", ...parts]) Reflect.get(Intl, part);
}
