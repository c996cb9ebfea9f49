// The locales that plugins can use, and FormatJS's data for each. Run by Node, at build time.
import { existsSync, readFileSync } from "node:fs";
import { type DateData, fieldsIn } from "../runtime/intl/date-patterns.ts";

export const LOCALES = `ar ar-AE ar-EG ar-SA bg bg-BG bn bn-BD ca ca-ES cs cs-CZ da da-DK de de-AT de-CH de-DE el el-GR
  en en-AU en-CA en-GB en-IE en-IN en-NZ en-PH en-SG en-US en-ZA es es-419 es-AR es-CL es-CO es-ES es-MX es-US et et-EE
  fi fi-FI fr fr-BE fr-CA fr-CH fr-FR he he-IL hi hi-IN hr hr-HR hu hu-HU id id-ID it it-IT ja ja-JP ko ko-KR lt lt-LT
  lv lv-LV ms ms-MY nb nb-NO nl nl-BE nl-NL pl pl-PL pt pt-BR pt-PT ro ro-RO ru ru-RU sk sk-SK sl sl-SI sv sv-SE
  th th-TH tr tr-TR uk uk-UA vi vi-VN zh zh-CN zh-HK zh-Hans zh-Hant zh-TW`.split(/\s+/);

export const SERVICES = [
  "DateTimeFormat",
  "DisplayNames",
  "ListFormat",
  "NumberFormat",
  "PluralRules",
  "RelativeTimeFormat",
];

export const folderOf = (service: string): string => `node_modules/@formatjs/intl-${service.toLowerCase()}`;

const pathOf = (service: string, file: string): string => `${folderOf(service)}/locale-data/${file}.js`;

/** CLDR has no file for a language's main region, and a script in the names of Chinese ones. */
export function fileOf(locale: string, service = "DateTimeFormat"): string {
  const { language, script, region } = new Intl.Locale(locale).maximize();
  const withRegion = new Intl.Locale(locale).region ? [`${language}-${script}-${region}`] : [];
  const candidates = [locale, ...withRegion, `${language}-${script}`, language];
  return candidates.find((file) => existsSync(pathOf(service, file))) ?? language;
}

// biome-ignore lint/suspicious/noExplicitAny: the shape differs by service, and FormatJS exports no type for it.
type Data = any;

/** Where FormatJS has a later CLDR than Node, and the change would put every time of day out of reach. */
const AS_ON_NODE: Record<string, object> = { "en-IN": { am: "am", pm: "pm" } };

function dateData({ formats, calendarData: _, intervalFormatTemplates: __, ...data }: Data): Data {
  const patterns: DateData["patterns"] = {};
  for (const [skeleton, pattern] of Object.entries<string>(formats.gregory)) {
    const fields = fieldsIn(skeleton);
    if (fields !== undefined) patterns[fields] = { ...patterns[fields], [skeleton]: pattern };
  }
  // FormatJS writes the long words for AM and PM, and ICU the short ones.
  const { am, pm } = data.dayPeriods.short;
  const intervalFormats = { intervalFormatFallback: data.intervalFormats.intervalFormatFallback };
  return { ...data, am, pm, patterns, intervalFormats, ca: ["gregory"] };
}

/** Leaves out what the runtime refuses anyway. */
export function dataOf(service: string, file: string): Data {
  let entry: Data;
  const keep = (given: Data): void => {
    entry = given;
  };
  new Function("Intl", readFileSync(pathOf(service, file), "utf8"))({ [service]: { __addLocaleData: keep } });
  const { data } = entry;
  if (service === "DateTimeFormat") entry.data = { ...dateData(data), ...AS_ON_NODE[file] };
  if (service === "DisplayNames") data.types = { region: data.types.region };
  return entry;
}

/** A script that hands the data to `Intl`. */
export function scriptOf(service: string, file: string): string {
  // These rules are functions, and far fewer locales have a file of them.
  if (service === "PluralRules") return readFileSync(pathOf(service, fileOf(file, service)), "utf8");
  const json = JSON.stringify(dataOf(service, file));
  return `Intl.${service}.__addLocaleData(JSON.parse(${JSON.stringify(json)}))`;
}

export const zonesScript = (): string => readFileSync(`${folderOf("DateTimeFormat")}/add-all-tz.js`, "utf8");
