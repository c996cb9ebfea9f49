// Tries every shape of date in every locale on FormatJS and on this Node, and writes which of them agree.
// Run `node build.js survey` after a change of FormatJS, of the locales or of the shapes.
import { writeFileSync } from "node:fs";
import { DateTimeFormat } from "@formatjs/intl-datetimeformat";
import { type DateData, localeDataFor } from "../runtime/intl/date-patterns.ts";
import { allShapes, type DateOptions, Verdict } from "../runtime/intl/date-shapes.ts";
import { dataOf, fileOf, LOCALES, zonesScript } from "./files.ts";

/** Winter and summer, morning and evening, one digit and two. Node 20 counts hours 0 and 12 against the standard. */
const MOMENTS = ["2026-01-04T03:06:07.089Z", "2026-07-22T19:45:59.500Z", "2009-09-09T09:30:00.000Z"].map(Date.parse);

function verdictOn(locale: string, data: DateData, shape: DateOptions): string {
  const options = { timeZone: "UTC", ...shape };
  const node = new Intl.DateTimeFormat(locale, options);
  const agrees = (unpadsHour: boolean): boolean => {
    DateTimeFormat.__addLocaleData({ locale, data: localeDataFor(data, options, unpadsHour) as never });
    const polyfill = new DateTimeFormat(locale, options as never);
    return MOMENTS.every((moment) => polyfill.format(moment).replaceAll("\u202f", " ") === node.format(moment));
  };
  if (agrees(false)) return Verdict.agrees;
  return shape.hour && agrees(true) ? Verdict.agreesUnpadded : Verdict.differs;
}

export function survey(): void {
  new Function("Intl", zonesScript())({ DateTimeFormat });
  const shapes = [...allShapes().values()];
  const agreement: Record<string, string> = {};
  for (const file of new Set(LOCALES.map((locale) => fileOf(locale)))) {
    const { data } = dataOf("DateTimeFormat", file);
    const verdicts = shapes.map((shape) => verdictOn(file, data, shape));
    agreement[file] = verdicts.join("");
    console.log(
      `${file}: ${verdicts.filter((verdict) => verdict === Verdict.differs).length} of ${shapes.length} differ`,
    );
  }
  writeFileSync("runtime/intl/agreement.json", `${JSON.stringify(agreement, null, 2)}\n`);
}
