import { cycleAt, dayOf } from "../../core/cycle.ts";
import type { DayUsage, ModelTotals } from "../../core/day-usage.ts";
import { byFigure, FIGURE_NAMES, FIGURES, type Figure } from "../../core/figures.ts";
import { USAGE_DAYS } from "../../core/retention.ts";
import { snakeCase } from "../../core/text.ts";
import { DAY_MS } from "../../core/time.ts";
import { Sql, sql } from "../database.ts";

/** In place of a key, the sum of an organization's keys. In place of both, the sum of the deployment. */
export const ALL = "";

export const COLUMNS = byFigure((figure) => new Sql(snakeCase(FIGURES[figure].field)));
export const FIGURE_COLUMNS = Object.values(COLUMNS);

/** Selects each figure under its own name. */
export function figuresAs(valueFor: (figure: Figure) => Sql): Sql[] {
  return FIGURE_NAMES.map((figure) => sql`${valueFor(figure)} AS ${new Sql(figure)}`);
}

/** Marks the months of a key that was used for several organizations, which a list of keys must add up. */
export const MARK_SPLIT = sql`UPDATE usage_months AS u SET is_split = 1 WHERE key_id != '' AND NOT is_split AND EXISTS (
  SELECT 1 FROM usage_months WHERE key_id = u.key_id AND month = u.month AND org != u.org)`;

/** The ids of the keys, and of the callers that have only usage. */
export function callersWhere(condition: Sql): Sql {
  return sql`SELECT id FROM keys WHERE ${condition} UNION SELECT key_id FROM usage_inbox WHERE ${condition}
    UNION SELECT key_id FROM usage_months WHERE key_id > '' AND ${condition}`;
}

/** The place of each member in a stored line. Their names would be two thirds of it. A new one goes last. */
const PLACES: Readonly<Record<keyof ModelTotals, number>> = {
  model: 0,
  calls: 1,
  estimatedCalls: 2,
  inputTokens: 3,
  cacheReadTokens: 4,
  cacheWriteTokens: 5,
  outputTokens: 6,
  microUsd: 7,
};
const MEMBERS = Object.keys(PLACES) as readonly (keyof ModelTotals)[];

export function packDay(usage: DayUsage): string {
  return JSON.stringify({ ...usage, models: usage.models?.map((line) => MEMBERS.map((member) => line[member])) });
}

/** Release 0.2 stored each line with its names. */
export function unpackDay(text: string): DayUsage {
  const usage = JSON.parse(text);
  const lineOf = (stored: unknown): unknown =>
    Array.isArray(stored) ? Object.fromEntries(MEMBERS.map((member) => [member, stored[PLACES[member]] ?? 0])) : stored;
  return usage.models ? { ...usage, models: usage.models.map(lineOf) } : usage;
}

/** A month is named by its first day. */
export function monthOf(day: number): number {
  return cycleAt(day * DAY_MS, 1).startDay;
}

/** A month goes whole, so that its total always equals its days. */
export function firstKeptDay(): number {
  return monthOf(dayOf(Date.now()) - USAGE_DAYS);
}
