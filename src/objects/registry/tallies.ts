import type { Tally } from "../../core/controls.ts";
import { dayOf } from "../../core/cycle.ts";
import { OBSERVED_DAYS, REFUSAL_DAYS } from "../../core/retention.ts";
import { DAY_MS, MINUTE_MS } from "../../core/time.ts";
import { MOST_UNPRICED, type UnpricedCount } from "../../core/unpriced.ts";
import type { Database } from "../database.ts";
import type { RegistryContext } from "../registry.ts";
import { closureOf, isErasedKey } from "./erasures.ts";
import { indexOrg } from "./org-index.ts";

/** An isolate reports an origin again each time that it tries it in vain, which with traffic is twice a minute. */
const PASSED_OVER_MS = 2 * MINUTE_MS;

/** What observe mode would have refused one caller by one limit. */
type Observed = Pick<Tally, "count" | "peak" | "peakBurst"> & { org: string; lastAtMs: number };
type ObservedRow = Observed & { keyId: string; name: string | null; limitName: string };
export type ObservedDay = Observed & { day: number; id: string; limit: string };

type UnpricedRow = Pick<UnpricedCount, keyof UnpricedCount> & { orgs: number };

/** What an isolate says of an origin that it passes over. */
export interface PassedOverNews {
  readonly origin: string;
  /** The origin's status, or the code of the refusal that took its place. */
  readonly cause: string;
  readonly isForEveryone: boolean;
}

type PassedOver<Flag> = { origin: string; cause: string; sinceMs: number; lastAtMs: number; isForEveryone: Flag };

/** What isolates count for the operators: observed refusals, models that lack a price, and origins that are passed over. */
export const tallyCalls = {
  countObserved({ db, wakeBy }: RegistryContext, id: string, org: string, tallies: readonly Tally[]): void {
    if (closureOf(db, org) || isErasedKey(db, id)) return;
    const day = dayOf(Date.now());
    indexOrg(db, org, day);
    for (const tally of tallies) addObserved(db, { ...tally, day, id, org, lastAtMs: Date.now() });
    wakeBy((day + OBSERVED_DAYS) * DAY_MS);
  },

  /** A row per caller and limit, the most refused first. */
  observed({ db }: RegistryContext, fromDay: number, limit: number): ObservedRow[] {
    return db.rows`SELECT key_id AS keyId, keys.name, coalesce(keys.org, observed.org) AS org, limit_name AS limitName,
        sum(count) AS count, max(peak) AS peak, max(peak_burst) AS peakBurst, max(last_at_ms) AS lastAtMs
      FROM observed LEFT JOIN keys ON keys.id = key_id WHERE day >= ${fromDay}
      GROUP BY key_id, limit_name ORDER BY sum(count) DESC, key_id LIMIT ${limit}`;
  },

  /** An organization's new names take the place of its own oldest. */
  countUnpriced({ db, wakeBy }: RegistryContext, org: string, counts: readonly UnpricedCount[]): void {
    if (closureOf(db, org)) return;
    const day = dayOf(Date.now());
    for (const { model, provider, refusals, lastAtMs } of counts)
      db.exec`INSERT INTO unpriced VALUES (${[org, model, provider, refusals, lastAtMs, day]}) ON CONFLICT DO UPDATE
        SET refusals = refusals + ${refusals}, last_at_ms = max(last_at_ms, ${lastAtMs}), day = ${day}`;
    db.exec`DELETE FROM unpriced WHERE org = ${org} AND (model, provider) IN (
      SELECT model, provider FROM unpriced WHERE org = ${org}
      ORDER BY last_at_ms DESC LIMIT -1 OFFSET ${MOST_UNPRICED})`;
    wakeBy((day + REFUSAL_DAYS) * DAY_MS);
  },

  /** What most organizations asked for comes first, and then each one's most frequent before anyone's second. */
  unpricedModels({ db }: RegistryContext, limit: number): UnpricedRow[] {
    return db.rows`SELECT model, provider, sum(refusals) AS refusals, count(*) AS orgs, max(last_at_ms) AS lastAtMs
      FROM (SELECT *, row_number() OVER (PARTITION BY org ORDER BY refusals DESC) AS place FROM unpriced)
      GROUP BY model, provider ORDER BY orgs DESC, min(place), lastAtMs DESC, model LIMIT ${limit}`;
  },

  notePassedOver({ db }: RegistryContext, { origin, cause, isForEveryone }: PassedOverNews): void {
    const [nowMs, forEveryoneAtMs] = [Date.now(), isForEveryone ? Date.now() : 0];
    db.exec`DELETE FROM passed_over WHERE last_at_ms <= ${nowMs - PASSED_OVER_MS}`;
    db.exec`INSERT INTO passed_over VALUES (${[origin, cause, nowMs, nowMs, forEveryoneAtMs]}) ON CONFLICT DO UPDATE
      SET cause = ${cause}, last_at_ms = ${nowMs}, for_everyone_at_ms = max(for_everyone_at_ms, ${forEveryoneAtMs})`;
  },

  passedOver({ db }: RegistryContext): PassedOver<boolean>[] {
    const fromMs = Date.now() - PASSED_OVER_MS;
    const rows = db.rows<PassedOver<number>>`SELECT origin, cause, since_ms AS sinceMs, last_at_ms AS lastAtMs,
      for_everyone_at_ms > ${fromMs} AS isForEveryone FROM passed_over WHERE last_at_ms > ${fromMs} ORDER BY origin`;
    return rows.map((row) => ({ ...row, isForEveryone: row.isForEveryone === 1 }));
  },
};

export function addObserved(db: Database, observed: ObservedDay): void {
  const { day, id, limit, org, count, peak, peakBurst, lastAtMs } = observed;
  db.exec`INSERT INTO observed VALUES (${[day, id, limit, org, count, peak, peakBurst, lastAtMs]})
    ON CONFLICT DO UPDATE SET count = count + ${count}, peak = max(peak, ${peak}),
      peak_burst = max(peak_burst, ${peakBurst}), last_at_ms = max(last_at_ms, ${lastAtMs})`;
}
