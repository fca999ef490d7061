import { dayOf } from "../../core/cycle.ts";
import type { Erasure } from "../../core/erasure.ts";
import { ERASED_ORG } from "../../core/names.ts";
import { DAY_MS, MINUTE_MS } from "../../core/time.ts";
import { handleOf, isOwnHandle } from "../../wire/ids.ts";
import type { Database } from "../database.ts";
import type { RegistryContext } from "../registry.ts";
import { HANDLE_RENEW_DAYS } from "./bounds.ts";
import { closureOf } from "./erasures.ts";
import { replaceLeads } from "./leads.ts";
import { indexOrg } from "./org-index.ts";
import { isCrowded, makeRoom } from "./usage-horizon.ts";
import { expireTotals, replaceTotals, type UsageShare } from "./usage-totals.ts";

/** A reader adds up the inbox first, so this bounds what a page costs. */
const INBOX_ROWS = 1000;

/** Counting the inbox reads all of it, so that is done only once for so many totals. */
const TOTALS_BETWEEN_COUNTS = 100;

/** One alarm deletes so many rows, and others get their turn before the next. */
const ROWS_AN_ALARM = 1000;

/** Totals that keys send. Each costs one row here, and only a key's latest costs the rows of the roll-ups. */
export const inboxCalls = {
  /** Returns the erasures of those of the organizations whose usage it did not take. */
  receiveUsage(context: RegistryContext, keyId: string, shares: readonly UsageShare[], sentAtMs: number): Erasure[] {
    const { db, wakeBy } = context;
    const closures = [...new Set(shares.map(({ org }) => org))].flatMap((org) => closureOf(db, org) ?? []);
    const taken = shares.filter(({ org }) => org !== ERASED_ORG && !closures.some((closure) => closure.org === org));
    for (const { org, day } of taken.toReversed()) indexOrg(db, org, day);
    if (taken.length > 0 && !isOwnHandle(keyId))
      db.exec`INSERT INTO handles VALUES (${[handleOf(keyId), keyId, dayOf(Date.now())]})
        ON CONFLICT DO UPDATE SET day = excluded.day WHERE excluded.day >= day + ${HANDLE_RENEW_DAYS}`;
    // An erasure did not know of this caller, which had told only its tier.
    if (taken.length === 0 && closures.length > 0) replaceLeads(db, "key", keyId, []);
    putInInbox(context, keyId, taken, sentAtMs);
    // Readers add up what is waiting. Doing so sooner would cost a dozen rows for each key, each time.
    wakeBy(Date.now() + (isCrowded(db) ? MINUTE_MS : DAY_MS));
    return closures;
  },

  /** Leads from the digest in a receipt's or a refusal's id to the caller that an `auth` function named. */
  callerOf({ db }: RegistryContext, handle: string): string | undefined {
    return db.value`SELECT id FROM handles WHERE handle = ${handle}`;
  },
};

export function putInInbox(
  context: RegistryContext,
  keyId: string,
  shares: readonly UsageShare[],
  sentAtMs: number,
): void {
  const { db } = context;
  for (const { org, day, usage } of shares)
    db.exec`INSERT INTO usage_inbox VALUES (${[org, keyId, day, sentAtMs, JSON.stringify(usage)]})
      ON CONFLICT DO UPDATE SET sent_at_ms = ${sentAtMs}, usage = excluded.usage WHERE sent_at_ms <= ${sentAtMs}`;
  context.uncountedTotals += shares.length;
  if (context.uncountedTotals < TOTALS_BETWEEN_COUNTS) return;
  context.uncountedTotals = 0;
  const waiting = db.count`usage_inbox`;
  if (waiting < INBOX_ROWS) return;
  addUpUsage(db);
  // A restore sends faster than alarms follow one another. A total adds two rows, and three go for it.
  makeRoom(db, 3 * waiting);
}

/** Brings the totals up to date with the inbox. */
export function addUpUsage(db: Database): void {
  type Row = { org: string; keyId: string; day: number; sentAtMs: number; usage: string };
  db.transaction(() => {
    const rows = db.rows<Row>`DELETE FROM usage_inbox
      RETURNING org, key_id AS keyId, day, sent_at_ms AS sentAtMs, usage`;
    const shares = rows.map((row) => ({ ...row, usage: JSON.parse(row.usage) }));
    replaceTotals(db, shares);
  });
}

/** Deletes some of what is too old or has no room, and returns when to do so again. */
export function expireUsage(db: Database): number {
  addUpUsage(db);
  const expiresAtMs = expireTotals(db, ROWS_AN_ALARM);
  return makeRoom(db, ROWS_AN_ALARM) ? Date.now() : expiresAtMs;
}
