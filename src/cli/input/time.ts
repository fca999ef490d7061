import { DAY_MS, HOUR_MS, isoTime, MINUTE_MS, SECOND_MS } from "../../core/time.ts";
import { BadValue } from "./bad-value.ts";

export const DATE_ORDERS = ["dmy", "mdy"] as const;
export type DateOrder = (typeof DATE_ORDERS)[number];

export class AmbiguousDate extends BadValue {}

type DateParts = readonly [year: string, month: string, day: string];

const MONTHS = "january february march april may june july august september october november december".split(" ");
const UNIT_MS: Readonly<Record<string, number>> = { s: SECOND_MS, m: MINUTE_MS, h: HOUR_MS, d: DAY_MS };
const LONGEST_TIME_CHARS = 64;

const CLOCK = /(?:t|,? )(\d{1,2}):(\d\d)(?::(\d\d(?:\.\d+)?))? ?([ap]m)? ?(?:z|utc|gmt)? ?(?:([+-]\d\d):?(\d\d)?)?$/;
const YEAR_FIRST = /^(\d{4})[-/.](\d{1,2})[-/.](\d{1,2})$/;
const YEAR_LAST = /^(\d{1,2})([-/.])(\d{1,2})\2(\d{4}|\d\d)\b/;
const DAY_THEN_NAME = /^(\d{1,2})[- ]([a-z]{3,9})\.?[- ](\d{4}|\d\d)$/;
const NAME_THEN_DAY = /^([a-z]{3,9})\.? (\d{1,2}),? (\d{4})$/;

/** Reads a date, perhaps with a time, as ISO 8601. Without a zone it is in UTC, whatever the machine's zone. */
export function readTime(written: string, order?: DateOrder): string {
  if (written.length > LONGEST_TIME_CHARS) throw notATime();
  const text = written.normalize("NFKC").trim().toLowerCase();
  if (/^\d{10}$/.test(text)) return isoTime(Number(text) * SECOND_MS);
  if (/^\d{13}$/.test(text)) return isoTime(Number(text));
  if (/^\d{5}(?:[.,]\d+)?$/.test(text)) {
    throw new BadValue(`is ${text}, a spreadsheet's number for a day; format the column as dates, such as 2027-01-31`);
  }

  const clock = CLOCK.exec(text);
  const [year, month, day] = dateParts(text.slice(0, clock?.index), order);
  const date = `${year.padStart(4, "20")}-${month.padStart(2, "0")}-${day.padStart(2, "0")}`;
  const dayMs = Date.parse(date);
  if (Number.isNaN(dayMs) || !isoTime(dayMs).startsWith(date)) throw new BadValue("is not a day of the calendar");
  return isoTime(dayMs + (clock ? msIntoUtcDay(clock) : 0));
}

/** The order of day and month that some of these dates prove, as 25/03/2027 does, and none contradicts. */
export function provenOrder(dates: readonly string[]): DateOrder | undefined {
  const numeric = dates.map((date) => YEAR_LAST.exec(date)).filter((match) => match !== null && match[2] !== ".");
  const isDayFirst = numeric.some((match) => Number(match?.[1]) > 12);
  const isMonthFirst = numeric.some((match) => Number(match?.[3]) > 12);
  if (isDayFirst === isMonthFirst) return undefined;
  return isDayFirst ? "dmy" : "mdy";
}

/** Reads `90s`, `15m`, `24h` or `7d`. */
export function durationMs(text: string): number | undefined {
  const [, count, unit = ""] = /^(\d{1,7}) ?([smhd])$/.exec(text) ?? [];
  const unitMs = UNIT_MS[unit];
  return unitMs === undefined ? undefined : Number(count) * unitMs;
}

function dateParts(text: string, order: DateOrder | undefined): DateParts {
  const groupsOf = (pattern: RegExp): string[] => {
    const match = pattern.exec(text);
    return match?.[0] === text ? match.slice(1) : [];
  };
  const [year, month = "", day = ""] = groupsOf(YEAR_FIRST);
  if (year) return [year, month, day];

  const [first, separator, second = "", lastYear = ""] = groupsOf(YEAR_LAST);
  if (first) {
    // Nobody writes the month first with dots.
    const known = order ?? (separator === "." || Number(first) === Number(second) ? "dmy" : provenOrder([text]));
    if (known) return known === "dmy" ? [lastYear, second, first] : [lastYear, first, second];
    throw new AmbiguousDate(`is ${text}, where the day or the month may come first; write YYYY-MM-DD`);
  }

  const [leadingDay, middleName] = groupsOf(DAY_THEN_NAME);
  const [leadingName, middleDay] = groupsOf(NAME_THEN_DAY);
  const name = middleName ?? leadingName;
  const monthNumber = name ? MONTHS.findIndex((candidate) => candidate.startsWith(name)) + 1 : 0;
  if (monthNumber === 0) throw notATime();
  return [/\d+$/.exec(text)?.[0] ?? "", String(monthNumber), leadingDay ?? middleDay ?? ""];
}

function msIntoUtcDay([, hours, minutes, seconds = "0", half, zoneHours = "0", zoneMinutes = "0"]: string[]): number {
  if (Number(hours) > (half ? 12 : 23) || Number(minutes) > 59 || Number(seconds) >= 60) throw notATime();
  const hour = half ? (Number(hours) % 12) + (half === "pm" ? 12 : 0) : Number(hours);
  const zoneMs = Number(zoneHours) * HOUR_MS + (zoneHours.startsWith("-") ? -1 : 1) * Number(zoneMinutes) * MINUTE_MS;
  return hour * HOUR_MS + Number(minutes) * MINUTE_MS + Math.round(Number(seconds) * SECOND_MS) - zoneMs;
}

function notATime(): BadValue {
  return new BadValue("must be a date such as 2027-01-31, or a time such as 2027-01-31T18:00:00Z");
}
