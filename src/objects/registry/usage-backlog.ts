import type { Bindings } from "../bindings.ts";
import { Table } from "./table.ts";

/** Well within the calls that one invocation may make. */
const KEYS_AT_ONCE = 200;

/** SQL for the ids of the keys, and of the callers that have only usage. */
export function callersWhere(condition: string): string {
  return `SELECT id FROM keys WHERE ${condition} UNION SELECT key_id FROM usage_inbox WHERE ${condition}
    UNION SELECT key_id FROM usage_months WHERE key_id > '' AND ${condition}`;
}

/** The keys of an earlier release. One may never call again, so each is asked once to send its usage and its tier. */
export class UsageBacklog extends Table {
  get isEmpty(): boolean {
    return !this.db.has("SELECT 1 FROM usage_backlog LIMIT 1");
  }

  idsIn(org: string): string[] {
    const query = `SELECT key_id FROM usage_backlog WHERE key_id IN (${callersWhere("org = ?1")}) LIMIT ?2`;
    return this.isEmpty ? [] : this.db.column(query, org, KEYS_AT_ONCE);
  }

  /** Asks some of the keys, and returns whether any answered. One that fails goes to the back. */
  async askSome(keys: Bindings["HEADGATE_KEY"]): Promise<boolean> {
    const ids = this.db.column<string>("SELECT key_id FROM usage_backlog ORDER BY attempts LIMIT ?", KEYS_AT_ONCE);
    const asking = ids.map(async (id) => {
      const isSent = await keys
        ?.getByName(id)
        .sendUsage()
        .catch(() => false);
      const step = isSent ? "DELETE FROM usage_backlog" : "UPDATE usage_backlog SET attempts = attempts + 1";
      this.db.exec(`${step} WHERE key_id = ?`, id);
      return isSent;
    });
    return (await Promise.all(asking)).includes(true);
  }
}
