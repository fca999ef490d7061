import type { Lead } from "../../core/states.ts";
import { DAY_MS } from "../../core/time.ts";
import { type Database, type Sql, sql } from "../database.ts";
import type { RegistryContext } from "../registry.ts";
import { closureOf, isErasedKey } from "./erasures.ts";
import { indexOrg, isLeadOf } from "./org-index.ts";

export type LeadScope = "key" | "org";

/** The states that keys and organizations have said they may be in. One that has said nothing is active. */
export const leadCalls = {
  /** `id` is a key's id or an organization's name. */
  receiveLeads({ db, wakeBy }: RegistryContext, scope: LeadScope, id: string, leads: readonly Lead[]): void {
    if (scope === "org" ? closureOf(db, id) : isErasedKey(db, id)) return;
    replaceLeads(db, scope, id, leads);
    if (scope === "org" && leads.length > 0) indexOrg(db, id);
    wakeBy(Date.now() + DAY_MS);
  },

  /** Those that may be blocked by a limit of their own, and then those that may be near one. */
  pressed({ db }: RegistryContext, scope: LeadScope, limit: number): string[] {
    const ids = (["blocked", "near"] as const).flatMap((state) => {
      const isOwn = sql`from_ms = 0 AND NOT (${isLeadOf(sql`is_idle`)})`;
      return db.column<string>`${idsLedTo(scope, state)} AND ${isOwn} ORDER BY until_ms DESC LIMIT ${limit}`;
    });
    return [...new Set(ids)].slice(0, limit);
  },
};

export function replaceLeads(db: Database, scope: LeadScope, id: string, leads: readonly Lead[]): void {
  db.exec`DELETE FROM leads WHERE scope = ${scope} AND id = ${id}`;
  for (const { state, fromMs, untilMs } of leads)
    db.exec`INSERT INTO leads VALUES (${[scope, id, state, fromMs, untilMs]})`;
}

/** Those that may be in this state now. */
export function idsLedTo(scope: LeadScope, state: Lead["state"]): Sql {
  return sql`SELECT id FROM leads
    WHERE scope = ${scope} AND state = ${state} AND from_ms <= ${Date.now()} AND until_ms > ${Date.now()}`;
}

/** Whether one of the `ids` may be in one of these states now. The pluses have SQLite look them up by id. */
export function hasLead(scope: LeadScope, ids: Sql, ...states: Lead["state"][]): Sql {
  return sql`EXISTS (SELECT 1 FROM leads WHERE leads.scope = ${scope} AND leads.id IN (${ids}) AND state IN (${states})
    AND +from_ms <= ${Date.now()} AND +until_ms > ${Date.now()})`;
}
