import { MINUTE_MS, SECOND_MS } from "../core/time.ts";
import { within } from "../wire/deadline.ts";
import type { Bindings } from "./bindings.ts";
import { Database } from "./database.ts";
import { adminCalls, type NamedAdmin } from "./registry/admins.ts";
import { auditCalls, type StoredAuditEntry } from "./registry/audit-log.ts";
import { backlogCalls, hasBacklog, workOffBacklog } from "./registry/backlog.ts";
import { exportCalls } from "./registry/backup-pages.ts";
import { expireRows } from "./registry/bounds.ts";
import { carryOnErasing, erasureCalls } from "./registry/eraser.ts";
import { issueCalls } from "./registry/issues.ts";
import { type IndexedKey, keyCalls } from "./registry/key-index.ts";
import { leadCalls } from "./registry/leads.ts";
import { list } from "./registry/listing.ts";
import { expireOrgs, orgCalls, orgsDueAtMs, reviewIdleOrgs } from "./registry/org-index.ts";
import { restoreCalls } from "./registry/restoration.ts";
import { migrate } from "./registry/schema.ts";
import { type SettingsView, sendSettings, settingsCalls } from "./registry/settings.ts";
import { tallyCalls } from "./registry/tallies.ts";
import { tierCounts } from "./registry/tier-counts.ts";
import { expireUsage, inboxCalls } from "./registry/usage-inbox.ts";
import { rankedUsage } from "./registry/usage-ranking.ts";
import { usageCalls } from "./registry/usage-report.ts";
import { Store } from "./store.ts";
import { StoredObject } from "./stored-object.ts";

export type { IndexedKey, NamedAdmin, SettingsView, StoredAuditEntry };

const FORMAT = 2;

/** What the Registry gives each of its calls, before the caller's own arguments. */
export interface RegistryContext {
  readonly db: Database;
  readonly env: Bindings;
  wakeBy(timeMs: number): void;
  /** The totals that have come into the inbox of usage since it was last counted. */
  uncountedTotals: number;
}

/** Each is a method of the Registry, and lies beside the queries of its subject. */
const CALLS = {
  ...adminCalls,
  ...auditCalls,
  ...backlogCalls,
  ...erasureCalls,
  ...exportCalls,
  ...inboxCalls,
  ...issueCalls,
  ...keyCalls,
  ...leadCalls,
  ...orgCalls,
  ...restoreCalls,
  ...settingsCalls,
  ...tallyCalls,
  ...usageCalls,
  countTiers: tierCounts,
  list,
  rankUsage: rankedUsage,
};

type Method<Call> = Call extends (context: RegistryContext, ...values: infer Values) => infer Result
  ? (...values: Values) => Result
  : never;

type Methods = { [Name in keyof typeof CALLS]: Method<(typeof CALLS)[Name]> };

export interface Registry extends Methods {}

/** What concerns the whole deployment, and only its operators: no request of a customer waits for it. */
// biome-ignore lint/suspicious/noUnsafeDeclarationMerging: the static block defines every member of the interface.
export class Registry extends StoredObject<RegistryContext> {
  // The runtime lets others call only what is on the prototype.
  static {
    for (const [name, call] of Object.entries(CALLS)) {
      Reflect.set(Registry.prototype, name, function (this: Registry, ...values: unknown[]): unknown {
        return Reflect.apply(call, undefined, [this.state, ...values]);
      });
    }
  }

  override async alarm(): Promise<void> {
    await super.alarm();
    const chores = [carryOnErasing, workOffBacklog, reviewIdleOrgs].map((chore) => chore(this.state));
    const ended = Promise.allSettled(chores);
    // No other alarm starts until this one ends, and the settings must not wait for a chore whose object hangs.
    do await sendSettings(this.state);
    while (!(await within(SECOND_MS, ended)));
    await Promise.all(chores);
  }

  protected load(): RegistryContext {
    new Store(this.ctx.storage, FORMAT).stamp();
    const db = new Database(this.ctx.storage);
    db.transaction(() => migrate(db));
    if (hasBacklog(db)) this.wakeBy(Date.now() + MINUTE_MS);
    // The alarm of an earlier release knows nothing of idle organizations.
    this.wakeBy(orgsDueAtMs(db));
    return { db, env: this.env, wakeBy: (timeMs) => this.wakeBy(timeMs), uncountedTotals: 0 };
  }

  protected sweep(): number {
    const { db } = this.state;
    return Math.min(expireUsage(db), expireRows(db), expireOrgs(db));
  }
}
