// A locale has some 2,300 patterns, and FormatJS would parse and score them all for each formatter.
// So it is shown only those that have the fields that were asked for.
import type { DateOptions } from "./date-shapes.ts";

type Patterns = Record<string, string>;

export interface DateData {
  /** By the letters of their fields, as `fieldsIn` gives them, and then by skeleton. */
  patterns: Record<string, Patterns>;
}

const LETTERS = { era: "G", weekday: "Ec", year: "y", month: "ML", day: "d", hour: "hHkK", minute: "m", second: "s" };
const ZONE_LETTERS = /[zvO]/;

const withoutQuotes = (pattern: string): string => pattern.replace(/'[^']*'/g, "");

/** Gives nothing for a skeleton with a period of the day. */
export function fieldsIn(skeleton: string): string | undefined {
  const symbols = withoutQuotes(skeleton);
  if (symbols.includes("B")) return undefined;
  const present = Object.values(LETTERS).filter((letters) => new RegExp(`[${letters}]`).test(symbols));
  return present.map((letters) => letters[0]).join("") + (ZONE_LETTERS.test(symbols) ? "z" : "");
}

function patternsFor({ patterns }: DateData, options: DateOptions): Patterns {
  // A style's pattern is swapped for one of these when the other kind of clock is asked for.
  if (options.timeStyle) return { ...patterns.hm, ...patterns.hms, ...patterns.hmsz };
  const asked = Object.entries(LETTERS).filter(([field]) => Reflect.get(options, field) !== undefined);
  const fields = asked.map(([, letters]) => letters[0]).join("");
  const fitting = { ...patterns[fields], ...(options.timeZoneName && patterns[`${fields}z`]) };
  return Object.keys(fitting).length > 0 ? fitting : { ...patterns.yMd, ...patterns.hms };
}

/** What FormatJS is given for one formatter. The options have their defaults filled in. */
export function localeDataFor(data: DateData, options: DateOptions, unpadsHour: boolean): object {
  const gregory = patternsFor(data, options);
  if (unpadsHour) {
    for (const [skeleton, pattern] of Object.entries(gregory)) gregory[skeleton] = pattern.replace("HH", "H");
  }
  return { ...data, formats: { gregory } };
}
