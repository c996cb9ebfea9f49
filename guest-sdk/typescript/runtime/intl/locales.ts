// Which locales there are, and their data.
import { lacking } from "../globals.ts";
import type { NativeIntl } from "../native.ts";

/** Put in by the build: the file of each locale, and where `service/file` is in the packed data. */
declare const LOCALE_FILES: Record<string, string>;
declare const PACKED: Record<string, [start: number, length: number]>;

export const DEFAULT_LOCALE = "en-US";

export const isOffered = (locale: string): boolean => Object.hasOwn(LOCALE_FILES, locale);

export const fileOf = (locale: string): string => LOCALE_FILES[locale] ?? "";

/** Node would take the first that it has, and it has nearly all. */
export function firstLocale(locales: Intl.LocalesArgument): string {
  if (locales === undefined) return DEFAULT_LOCALE;
  if (typeof locales === "string" && isOffered(locales)) return locales;
  // Such words as "default" are well-formed tags of no language.
  const namesLanguage = (tag: string): boolean => /^(?!und)[a-z]{2,3}\b/.test(tag);
  return Intl.getCanonicalLocales(locales as string[]).find(namesLanguage) ?? DEFAULT_LOCALE;
}

/** Falling back to another locale would give other text than Node's. */
export function chosenLocale(locales: Intl.LocalesArgument): string {
  const locale = firstLocale(locales);
  if (!isOffered(locale)) throw lacking(`the locale ${locale}`);
  return locale;
}

/** A file of FormatJS is a script that hands its data to `Intl`. */
export function runData(intl: NativeIntl, service: string, file: string, receiver: object): void {
  const [start = 0, length = 0] = PACKED[`${service}/${file}`] ?? [];
  new Function("Intl", intl.unpack(start, length))({ [service]: receiver });
}
