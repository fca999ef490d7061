import { ABANDONED_AFTER_MS } from "../../core/backup.ts";
import type { LiveSettings } from "../../core/live-settings.ts";
import { DAY_MS } from "../../core/time.ts";
import { type Database, sql } from "../database.ts";
import type { RegistryContext } from "../registry.ts";
import { insertAdmin, type NamedAdmin } from "./admins.ts";
import { appendAudit, type StoredAuditEntry } from "./audit-log.ts";
import { FOR_GOOD } from "./bounds.ts";
import { noteErasedKey } from "./erasures.ts";
import { type IndexedKey, indexKey } from "./key-index.ts";
import { indexOrg } from "./org-index.ts";
import { putSettings, sendSettings } from "./settings.ts";
import { addObserved, type ObservedDay } from "./tallies.ts";
import { putInInbox } from "./usage-inbox.ts";

const CONTENTS = [sql`keys`, sql`orgs`, sql`admins`, sql`erasures`, sql`restoration`];

/** What one line of a backup adds to the Registry. */
export type RestoredRow =
  | ({ readonly type: "settings" } & LiveSettings)
  | { readonly type: "org"; readonly org: string }
  | { readonly type: "key"; readonly key: IndexedKey }
  | { readonly type: "erased-key"; readonly id: string }
  | { readonly type: "usage"; readonly id: string; readonly org: string; readonly day: number; readonly usage: string }
  | ({ readonly type: "observed" } & ObservedDay)
  | ({ readonly type: "admin" | "org-admin"; readonly digest: string } & NamedAdmin)
  | ({ readonly type: "audit"; readonly atMs: number } & StoredAuditEntry);

/** The one backup that a deployment was restored from, and how many of its lines are done. */
export const restoreCalls = {
  /**
   * Starts or resumes. Returns how many lines are done, or `undefined` if the deployment holds anything else. The keys and
   * organizations of the lines `from` one on are `listed` before they exist, so that an erasure finds them all.
   */
  claimRestore(
    context: RegistryContext,
    sha256: string,
    lines: number,
    from: number,
    listed: readonly RestoredRow[],
  ): number | undefined {
    const { db } = context;
    // An export of nothing leaves its entry in the audit log, and the deployment is no less empty for it.
    const isInUse = CONTENTS.some((table) => db.has`${table}`) || db.has`audit WHERE action != 'backup.export'`;
    if (!isInUse) db.exec`INSERT INTO restoration (sha256, done) VALUES (${sha256}, 0)`;
    const done = db.value<number>`UPDATE restoration
      SET busy_until_ms = iif(done < ${lines}, ${Date.now() + ABANDONED_AFTER_MS}, 0)
      WHERE sha256 = ${sha256} RETURNING done`;
    if (done === from) for (const row of listed) restoreRow(context, row);
    return done;
  },

  /** Takes the rows of the lines `from` one `to` another, if they are next. The last lines come with an `entry`. */
  async restore(
    context: RegistryContext,
    from: number,
    to: number,
    rows: readonly RestoredRow[],
    entry: StoredAuditEntry | undefined,
  ): Promise<void> {
    const { db, wakeBy } = context;
    db.transaction(() => {
      if (!db.value`UPDATE restoration SET done = ${to} WHERE done = ${from} RETURNING 1`) return;
      for (const row of rows) restoreRow(context, row);
      if (!entry) return;
      db.exec`UPDATE restoration SET busy_until_ms = 0`;
      appendAudit(db, entry);
    });
    wakeBy(Date.now() + DAY_MS);
    await sendSettings(context);
  },
};

export function isBeingRestored(db: Database): boolean {
  return db.has`restoration WHERE busy_until_ms > ${Date.now()}`;
}

function restoreRow(context: RegistryContext, row: RestoredRow): void {
  const { db } = context;
  if (row.type === "settings") putSettings(db, row);
  else if (row.type === "org") indexOrg(db, row.org);
  else if (row.type === "erased-key") noteErasedKey(db, row.id);
  else if (row.type === "usage") putInInbox(context, row.id, [{ ...row, usage: JSON.parse(row.usage) }], Date.now());
  else if (row.type === "observed") addObserved(db, row);
  else if (row.type === "audit") appendAudit(db, row, row.atMs);
  else if (row.type === "key") {
    indexOrg(db, row.key.org, FOR_GOOD);
    indexKey(db, row.key);
  } else insertAdmin(db, row, row.digest);
}
