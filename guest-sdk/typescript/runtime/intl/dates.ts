// Intl.DateTimeFormat, and the `toLocale` methods of Date.
import { DateTimeFormat } from "@formatjs/intl-datetimeformat";
import { defineLacking, lacking } from "../globals.ts";
import type { Core } from "../libraries.ts";
import type { NativeIntl } from "../native.ts";
import agreement from "./agreement.json" with { type: "json" };
import { type DateData, localeDataFor } from "./date-patterns.ts";
import { allShapes, type DateOptions, hasDate, hasTime, keyOf, shapesOf, Verdict } from "./date-shapes.ts";
import { fileOf, runData } from "./locales.ts";
import { classOver, dataLoader, loadFirst } from "./service.ts";

const NUMERIC_DATE: DateOptions = { year: "numeric", month: "numeric", day: "numeric" };
const NUMERIC_TIME: DateOptions = { hour: "numeric", minute: "numeric", second: "numeric" };
const UNTRIED_OPTIONS = ["dayPeriod", "numberingSystem"] as const;

const placeOfShape = new Map(Array.from(allShapes().keys(), (key, index) => [key, index]));

export type Method = "toLocaleString" | "toLocaleDateString" | "toLocaleTimeString";

/** The fields that each method shows when it is asked for none. */
function withDefaults(options: DateOptions = {}, method?: Method): DateOptions {
  const { dateStyle, timeStyle } = options;
  if (method === "toLocaleDateString" && timeStyle) throw new TypeError("Invalid option : timeStyle");
  if (method === "toLocaleTimeString" && dateStyle) throw new TypeError("Invalid option : dateStyle");
  if (dateStyle || timeStyle) return options;
  const given = Object.fromEntries(Object.entries(options).filter(([, value]) => value !== undefined));
  if (method === "toLocaleDateString") return hasDate(options) ? options : { ...given, ...NUMERIC_DATE };
  if (method === "toLocaleTimeString") return hasTime(options) ? options : { ...given, ...NUMERIC_TIME };
  if (hasDate(options) || hasTime(options)) return options;
  return { ...given, ...NUMERIC_DATE, ...(method && NUMERIC_TIME) };
}

function verdictsOn(locale: string, options: DateOptions): string[] {
  const isUntried =
    UNTRIED_OPTIONS.some((name) => options[name] !== undefined) ||
    (options.calendar ?? "gregory") !== "gregory" ||
    options.formatMatcher === "basic";
  if (isUntried) return [Verdict.differs];
  const verdicts: string = Reflect.get(agreement, fileOf(locale));
  return shapesOf(options).map((shape) => verdicts[placeOfShape.get(keyOf(shape)) ?? -1] ?? Verdict.differs);
}

/** Node writes a plain space where the locale data has a narrow one, as many programs cannot read that. */
function widenSpaces(): void {
  const formatterOf = Object.getOwnPropertyDescriptor(DateTimeFormat.prototype, "format")?.get;
  Object.defineProperty(DateTimeFormat.prototype, "format", {
    get(): (date?: Date | number) => string {
      const format = formatterOf?.call(this);
      return (date) => format(date).replaceAll("\u202f", " ");
    },
  });
}

export interface Dates {
  DateTimeFormat: unknown;
  withDefaults: typeof withDefaults;
}

export default ({ native }: Core): Dates => {
  const intl = native.intl as NativeIntl;
  const dataOf = dataLoader<DateData>(intl, "DateTimeFormat");
  let hasZones = false;
  const prepare = (locale: string, given: DateOptions | undefined): void => {
    const options = withDefaults(given);
    if (!hasZones && (options.timeZone ?? "UTC") !== "UTC") {
      runData(intl, "DateTimeFormat", "zones", DateTimeFormat);
      hasZones = true;
    }
    const verdicts = verdictsOn(locale, options);
    // The shape of the time comes last.
    const unpadsHour = verdicts.at(-1) === Verdict.agreesUnpadded;
    DateTimeFormat.__addLocaleData({ locale, data: localeDataFor(dataOf(locale), options, unpadsHour) as never });
    if (!verdicts.includes(Verdict.differs)) return;
    // Options that are wrong anywhere get the standard's error.
    new DateTimeFormat(locale, options as never);
    throw lacking(`Intl.DateTimeFormat in ${locale} with ${JSON.stringify(given ?? {})}`);
  };
  loadFirst("NumberFormat");
  widenSpaces();
  defineLacking(DateTimeFormat.prototype, "Intl.DateTimeFormat", ["formatRange", "formatRangeToParts"]);
  return { DateTimeFormat: classOver(DateTimeFormat as never, prepare), withDefaults };
};
