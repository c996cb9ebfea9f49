// `Intl`, and the methods of other classes that take a locale. Each part is loaded when it is first used.
import { define, defineLacking, tag } from "../globals.ts";
import type { Core } from "../libraries.ts";
import type { NativeIntl } from "../native.ts";
import { collatorOver } from "./collator.ts";
import type { Dates, Method } from "./dates.ts";
import { DEFAULT_LOCALE, firstLocale, isOffered } from "./locales.ts";

type Locales = Intl.LocalesArgument;

const WORD_SERVICES = ["NumberFormat", "PluralRules", "RelativeTimeFormat", "ListFormat", "DisplayNames"];
const DATE_METHODS: Method[] = ["toLocaleString", "toLocaleDateString", "toLocaleTimeString"];
/** Each takes a part of the time that a build is given. Any other is loaded in the call that uses it. */
const MAX_PRELOADED_LOCALES = 8;
/** A tag with a region anywhere, or a bare language as the first argument of something that takes a locale. */
const LOCALE_IN_CODE = /["'`]([a-z]{2}-[A-Z]{2})["'`]|(?:String|Format|Rules|Names)\(\s*\[?["'`]([a-z]{2})["'`]/g;

/** Making a formatter costs far more than using it, and `toLocaleString` in a loop makes the same one each time. */
function remembered<Made>(
  make: (locales: Locales, options: never) => Made,
): (locales: Locales, options?: object) => Made {
  const made = new Map<string, Made>();
  return (locales, options) => {
    const isPlain = options === undefined || Object.getPrototypeOf(options) === Object.prototype;
    if (!isPlain) return make(locales, options as never);
    const key = JSON.stringify([String(locales), options]);
    if (!made.has(key)) made.set(key, make(locales, options as never));
    return made.get(key) as Made;
  };
}

function defineIntl({ native, defineLazily }: Core): void {
  const namespace = { Collator: collatorOver(native.intl as NativeIntl) };
  tag(namespace, "Intl");
  defineLacking(namespace, "Intl", ["supportedValuesOf"]);
  defineLazily(namespace, "tags", ["getCanonicalLocales", "Locale"]);
  defineLazily(namespace, "words", WORD_SERVICES);
  defineLazily(namespace, "dates", ["DateTimeFormat"]);
  defineLazily(namespace, "segments", ["Segmenter"]);
  define(globalThis, { Intl: namespace });
}

function defineStringMethods(intl: NativeIntl): void {
  const collator = remembered((locales, options) => new Intl.Collator(locales, options));
  const usual = collator(undefined);
  const changeCase = (text: string, locales: Locales, toUpper: boolean): string => {
    const locale = firstLocale(locales);
    if (/^(az|el|lt|tr)\b/.test(locale)) return intl.changeCase(text.toWellFormed(), locale, toUpper);
    return toUpper ? text.toUpperCase() : text.toLowerCase();
  };
  define(String.prototype, {
    localeCompare(this: string, other: string, locales?: Locales, options?: object): number {
      const { compare } = locales === undefined && options === undefined ? usual : collator(locales, options);
      return compare(this, other);
    },
    toLocaleLowerCase(this: string, locales?: Locales): string {
      return changeCase(`${this}`, locales, false);
    },
    toLocaleUpperCase(this: string, locales?: Locales): string {
      return changeCase(`${this}`, locales, true);
    },
  });
}

function defineNumberMethods(): void {
  const formatter = remembered((locales, options) => new Intl.NumberFormat(locales, options));
  for (const { prototype } of [Number, BigInt]) {
    define(prototype, {
      toLocaleString(this: number, locales?: Locales, options?: object): string {
        return formatter(locales, options).format(this.valueOf());
      },
    });
  }
}

function defineDateMethods({ library }: Core): void {
  for (const method of DATE_METHODS) {
    const formatter = remembered(
      (locales, options) => new Intl.DateTimeFormat(locales, library<Dates>("dates").withDefaults(options, method)),
    );
    define(Date.prototype, {
      [method](this: Date, locales?: Locales, options?: object): string {
        const time = this.getTime();
        return Number.isNaN(time) ? "Invalid Date" : formatter(locales, options).format(time);
      },
    });
  }
}

/** The engine's own do not pass the locale on to the items. */
function defineArrayMethods(): void {
  for (const prototype of [Array.prototype, Object.getPrototypeOf(Uint8Array.prototype)]) {
    define(prototype, {
      toLocaleString(this: Date[], locales?: Locales, options?: object): string {
        return Array.from(this, (item) => item?.toLocaleString(locales, options) ?? "").join(",");
      },
    });
  }
}

/** Uses each part that the code names once, in each locale that it names. */
function preload(code: string): void {
  const names = (...words: string[]): boolean => words.some((word) => code.includes(word));
  const written = Array.from(code.matchAll(LOCALE_IN_CODE), ([, tagged, bare]) => tagged ?? bare ?? "");
  const locales = [...new Set([DEFAULT_LOCALE, ...written.filter(isOffered)])].slice(0, MAX_PRELOADED_LOCALES);
  for (const locale of locales) {
    if (names("NumberFormat", "toLocaleString")) (0).toLocaleString(locale);
    if (names("PluralRules")) new Intl.PluralRules(locale).select(1);
    if (names("RelativeTimeFormat")) new Intl.RelativeTimeFormat(locale).format(2, "day");
    if (names("ListFormat")) new Intl.ListFormat(locale);
    if (names("DisplayNames")) new Intl.DisplayNames(locale, { type: "region" });
    if (names("Segmenter")) new Intl.Segmenter(locale);
    if (names("DateTimeFormat", ...DATE_METHODS)) {
      const timeZone = names("timeZone") ? "Europe/London" : "UTC";
      new Intl.DateTimeFormat(locale, { weekday: "long", timeZone }).format(0);
    }
  }
}

export default (core: Core): object => {
  defineIntl(core);
  defineStringMethods(core.native.intl as NativeIntl);
  defineNumberMethods();
  defineDateMethods(core);
  defineArrayMethods();
  return { preload };
};
