import { counted, thousands } from "../core/text.ts";
import { DAY_MS, HOUR_MS, MINUTE_MS, SECOND_MS } from "../core/time.ts";

const LIMIT_NAMES: ReadonlyMap<string, string> = new Map([
  ["hourly", "hourly limit"],
  ["budget", "token budget"],
  ["streams", "stream cap"],
  ["webhooks", "webhook cap"],
  ["webhooks:eventTypes", "cap on event types"],
]);

const UNITS = [
  ["day", DAY_MS],
  ["hour", HOUR_MS],
  ["minute", MINUTE_MS],
] as const;

/** `4.1M`, where room is short. */
export function compact(count: number): string {
  return count.toLocaleString("en-US", { notation: "compact", maximumFractionDigits: 1, roundingMode: "floor" });
}

/** In the largest unit of which there are at least two. */
export function duration(spanMs: number): string {
  const [unit, unitMs] = UNITS.find(([, size]) => spanMs >= 2 * size) ?? ["second", SECOND_MS];
  return counted(Math.max(1, Math.round(spanMs / unitMs)), unit);
}

export function timeLeft(isoTime: string): string {
  return duration(Date.parse(isoTime) - Date.now());
}

export function dateText(isoTime: string): string {
  return new Date(isoTime).toLocaleDateString("en-GB", { dateStyle: "medium", timeZone: "UTC" });
}

export function timeText(isoTime: string): string {
  return `${dateText(isoTime)}, ${isoTime.slice(11, 16)} UTC`;
}

/** `limit` is that of a `Tally`. */
export function limitName(limit: string): string {
  return LIMIT_NAMES.get(limit) ?? limit.replace(/^family:(.*)/, "$1 bucket");
}

/** What to show in a number field: nothing, for a number that is not set. */
export function countValue(count: number | null | undefined): string {
  return typeof count === "number" ? thousands(count) : "";
}
