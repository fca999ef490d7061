import type { Limits } from "../core/limits.ts";
import { DAY_MS, HOUR_MS, MINUTE_MS, SECOND_MS } from "../core/time.ts";
import { thousands } from "../wire/text.ts";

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

export function counted(count: number, noun: string): string {
  return `${thousands(count)} ${noun}${count === 1 ? "" : "s"}`;
}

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

/** `limit` is a control's name, or `family:<name>`. */
export function limitName(limit: string): string {
  return LIMIT_NAMES.get(limit) ?? limit.replace(/^family:(.*)/, "$1 bucket");
}

export function budgetText(tokens: number | null): string {
  return tokens === null ? "no budget" : `${counted(tokens, "token")} a cycle`;
}

/** A phrase for each number that `limits` sets. */
export function limitPhrases({ hourlyLimit, tokenBudget, families = {}, mode }: Limits): string[] {
  return [
    hourlyLimit !== undefined && `${counted(hourlyLimit, "request")} an hour`,
    tokenBudget !== undefined && budgetText(tokenBudget),
    ...Object.entries(families).flatMap(([family, { burst, perMinute }]) => [
      burst !== undefined && `${family} burst ${thousands(burst)}`,
      perMinute !== undefined && `${family} ${thousands(perMinute)} a minute`,
    ]),
    mode !== undefined && `${mode} mode`,
  ].filter((phrase) => phrase !== false);
}

/** What to show in a number field: nothing, for a number that is not set. */
export function countValue(count: number | null | undefined): string {
  return typeof count === "number" ? thousands(count) : "";
}
