// FormatJS picks some patterns otherwise than Node's ICU does. A shape is a set of options that `survey.ts` has
// tried on both, in each locale. Options are served only if all the shapes that they are made of gave the same text.

export type DateOptions = Intl.DateTimeFormatOptions;

/** What the survey found. ICU drops the zero before an hour in some shapes, by a rule that FormatJS does not have. */
export const Verdict = { differs: "-", agrees: "=", agreesUnpadded: "h" } as const;

const NUMBERS = [undefined, "numeric", "2-digit"];
const NAMES = [undefined, "narrow", "short", "long"];
const STYLES = [undefined, "full", "long", "medium", "short"];
const OFFSET_STYLES = ["shortOffset", "longOffset"];
const NAME_STYLES = ["short", "long"];
const CYCLES: DateOptions[] = [{}, { hour12: true }, { hour12: false }, { hourCycle: "h12" }, { hourCycle: "h23" }];
const ZONE: DateOptions = { timeZoneName: "short" };
const SOME_DATE: DateOptions = { year: "numeric", month: "numeric", day: "numeric" };
const SOME_TIME: DateOptions = { hour: "numeric", minute: "numeric" };

/** The zones whose names were tried. Any zone can be used, and shown as an offset. */
const NAMED_ZONES = `UTC Africa/Cairo Africa/Johannesburg Africa/Lagos Africa/Nairobi America/Anchorage America/Bogota
  America/Chicago America/Denver America/Halifax America/Los_Angeles America/Mexico_City America/New_York
  America/Phoenix America/Sao_Paulo America/Toronto America/Vancouver Asia/Bangkok Asia/Dubai Asia/Hong_Kong
  Asia/Jakarta Asia/Jerusalem Asia/Kolkata Asia/Manila Asia/Seoul Asia/Shanghai Asia/Singapore Asia/Taipei Asia/Tokyo
  Australia/Melbourne Australia/Perth Australia/Sydney Europe/Amsterdam Europe/Athens Europe/Berlin Europe/Dublin
  Europe/Istanbul Europe/Lisbon Europe/London Europe/Madrid Europe/Moscow Europe/Paris Europe/Rome Europe/Stockholm
  Europe/Warsaw Europe/Zurich Pacific/Auckland Pacific/Honolulu`.split(/\s+/);

const DATE_FIELDS = ["era", "weekday", "year", "month", "day"] as const;
const TIME_FIELDS = ["hour", "minute", "second", "fractionalSecondDigits"] as const;
const CYCLE_FIELDS = ["hour12", "hourCycle"] as const;
const STYLE_FIELDS = ["dateStyle", "timeStyle"] as const;
const ALL_FIELDS = [...DATE_FIELDS, ...TIME_FIELDS, ...CYCLE_FIELDS, ...STYLE_FIELDS, "timeZoneName", "timeZone"];

export const keyOf = (shape: DateOptions): string => ALL_FIELDS.map((field) => Reflect.get(shape, field)).join();

function pick(options: DateOptions, fields: readonly (keyof DateOptions)[]): DateOptions {
  const given = fields.filter((field) => options[field] !== undefined);
  return Object.fromEntries(given.map((field) => [field, options[field]]));
}

export const hasDate = (options: DateOptions): boolean => DATE_FIELDS.some((field) => options[field] !== undefined);
export const hasTime = (options: DateOptions): boolean => TIME_FIELDS.some((field) => options[field] !== undefined);

function cycleOf(options: DateOptions): DateOptions {
  if (options.hour === undefined && options.timeStyle === undefined) return {};
  return options.hour12 === undefined ? pick(options, ["hourCycle"]) : { hour12: Boolean(options.hour12) };
}

function zoneShapes(timeZoneName: DateOptions["timeZoneName"], timeZone = "UTC"): DateOptions[] {
  if (timeZoneName === undefined) return [];
  const isOffset = OFFSET_STYLES.includes(timeZoneName) && timeZone !== "UTC";
  return [{ ...SOME_TIME, timeZoneName, timeZone: isOffset ? "Asia/Kolkata" : timeZone }];
}

/** The options have their defaults filled in. */
export function shapesOf(options: DateOptions): DateOptions[] {
  const { dateStyle, timeStyle, timeZoneName, timeZone } = options;
  if (dateStyle !== undefined || timeStyle !== undefined) {
    const impliedName = timeStyle === "full" ? "long" : timeStyle === "long" ? "short" : undefined;
    return [{ ...pick(options, STYLE_FIELDS), ...cycleOf(options) }, ...zoneShapes(impliedName, timeZone)];
  }
  const zone = timeZoneName === undefined ? {} : ZONE;
  const shapes = zoneShapes(timeZoneName, timeZone);
  if (hasDate(options)) shapes.push({ ...pick(options, DATE_FIELDS), ...(hasTime(options) ? SOME_TIME : zone) });
  if (hasTime(options)) {
    const time = { ...pick(options, TIME_FIELDS), ...cycleOf(options), ...zone };
    if (time.fractionalSecondDigits !== undefined) time.fractionalSecondDigits = 3;
    shapes.push({ ...time, ...(hasDate(options) ? SOME_DATE : {}) });
  }
  return shapes;
}

const each = (field: string, values: unknown[]): DateOptions[] => values.map((value) => ({ [field]: value }));

function combinations(...choices: DateOptions[][]): DateOptions[] {
  return choices.reduce((made, next) => made.flatMap((base) => next.map((more) => ({ ...base, ...more }))), [{}]);
}

/** For fields with a gap between them, such as a year and a day, the two libraries hardly ever agree. */
const dateHasGap = ({ weekday, year, month, day }: DateOptions): boolean =>
  Boolean((year && day && !month) || (weekday && !day && (year || month)));
const timeHasGap = ({ hour, minute, second }: DateOptions): boolean => Boolean(hour && second && !minute);

/** By key. The order is that of the verdicts in `agreement.json`. */
export function allShapes(): Map<string, DateOptions> {
  const dates = combinations(
    each("weekday", NAMES),
    each("year", NUMBERS),
    each("month", [...NUMBERS, ...NAMES.slice(1)]),
    each("day", NUMBERS),
  ).filter((date) => hasDate(date) && !dateHasGap(date));
  const times = combinations(each("hour", NUMBERS), each("minute", NUMBERS), each("second", NUMBERS)).filter(
    (time) => hasTime(time) && !timeHasGap(time),
  );
  const fractions = times
    .filter((time) => time.second)
    .map((time) => ({ ...time, fractionalSecondDigits: 3 as const }));
  const options = [
    ...combinations(dates, [{}, ZONE, SOME_TIME]),
    // Date libraries ask for the era when they work out a zone's offset.
    ...combinations(
      [{ era: "short", year: "numeric" }],
      each("month", NUMBERS.slice(1)),
      each("day", NUMBERS.slice(1)),
      [SOME_TIME],
    ),
    ...combinations([...times, ...fractions], CYCLES, [{}, ZONE], [{}, SOME_DATE]),
    ...combinations(each("dateStyle", STYLES), each("timeStyle", STYLES), CYCLES),
    ...combinations(each("timeZoneName", [...OFFSET_STYLES, ...NAME_STYLES]), each("timeZone", NAMED_ZONES)),
  ];
  return new Map(options.flatMap(shapesOf).map((shape) => [keyOf(shape), shape]));
}
