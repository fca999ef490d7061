import type { Lead } from "../../core/states.ts";
import { NEVER } from "../stored-object.ts";
import { isLeadOf } from "./org-index.ts";
import { Table } from "./table.ts";

export type LeadScope = "key" | "org";

/** The states that keys and organizations have said they may be in. One that has said nothing is active. */
export class Leads extends Table {
  /** `id` is a key's id or an organization's name. */
  replace(scope: LeadScope, id: string, leads: readonly Lead[]): void {
    this.db.exec("DELETE FROM leads WHERE scope = ? AND id = ?", scope, id);
    for (const { state, fromMs, untilMs } of leads) {
      this.db.exec("INSERT INTO leads VALUES (?, ?, ?, ?, ?)", scope, id, state, fromMs, untilMs);
    }
  }

  /** Those that may be blocked by a limit of their own, and then those that may be near one. */
  pressed(scope: LeadScope, limit: number, nowMs: number): string[] {
    const idsIn = (state: Lead["state"]): string[] =>
      this.db.column(
        `SELECT id FROM leads WHERE ${leadClause(scope, [state], nowMs)} AND from_ms = 0 AND NOT (${isLeadOf("is_idle")})
         ORDER BY until_ms DESC LIMIT ?`,
        limit,
      );
    return [...new Set([...idsIn("blocked"), ...idsIn("near")])].slice(0, limit);
  }

  /** Deletes the leads that have ended, and returns when the next does. */
  expire(nowMs: number): number {
    this.db.exec("DELETE FROM leads WHERE until_ms <= ?", nowMs);
    const [nextMs = NEVER] = this.db.column<number>("SELECT until_ms FROM leads ORDER BY until_ms LIMIT 1");
    return nextMs < Number.MAX_SAFE_INTEGER ? nextMs : NEVER;
  }
}

/** Picks the rows of `leads` that hold now. */
export function leadClause(scope: LeadScope, states: readonly Lead["state"][], nowMs: number): string {
  const names = states.map((state) => `'${state}'`);
  return `leads.scope = '${scope}' AND state IN (${names}) AND from_ms <= ${nowMs} AND until_ms > ${nowMs}`;
}
