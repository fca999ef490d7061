import { dayOf } from "../../core/cycle.ts";
import { BLANK_ORG } from "../../core/org-record.ts";
import { orgTierOf, type Rules } from "../../core/terms.ts";
import { type Sql, sql } from "../database.ts";
import type { RegistryContext } from "../registry.ts";
import { hasBacklog } from "./backlog.ts";
import { hasLead, type LeadScope } from "./leads.ts";
import { IS_LISTED_ORG } from "./listing.ts";
import { isBeingRestored } from "./restoration.ts";
import { addUpUsage } from "./usage-inbox.ts";
import { monthOf } from "./usage-tables.ts";

interface TierCount {
  /** `null` for those that have none. */
  readonly tier: string | null;
  readonly orgs: number;
  readonly keys: number;
}

type Group = { own: string | null; ofKeys: string | null; count: number };

/** How many organizations and working keys have each tier, as `core/terms.ts` gives it to them. */
export function tierCounts({ db }: RegistryContext, rules: Rules): { tiers: TierCount[]; isComplete: boolean } {
  addUpUsage(db);
  const counts = new Map([null, ...rules.tiers.keys()].map((tier) => [tier, { tier, orgs: 0, keys: 0 }]));
  const add = (what: "orgs" | "keys", groups: readonly Group[]): void => {
    for (const { own, ofKeys, count } of groups) {
      const tier = own ?? orgTierOf(rules, { ...BLANK_ORG, keyTiers: JSON.parse(ofKeys ?? "[]") }) ?? null;
      const sum = counts.get(tier) ?? { tier, orgs: 0, keys: 0 };
      counts.set(tier, { ...sum, [what]: sum[what] + count });
    }
  };
  add("orgs", db.rows`${orgGroups()}`);
  add("keys", db.rows`${keyGroups()}`);
  return { tiers: [...counts.values()], isComplete: !hasBacklog(db) && !isBeingRestored(db) };
}

function orgGroups(): Sql {
  return sql`SELECT ${told("org", sql`t.org`, "tier")} AS own, ${told("org", sql`t.org`, "keys")} AS ofKeys,
    count(*) AS count FROM orgs t WHERE ${IS_LISTED_ORG} GROUP BY 1, 2`;
}

/** A caller that is not in the list of keys is known by its usage, and has the organization that it last worked for. */
function keyGroups(): Sql {
  const [id, org, lastMonth] = [sql`c.id`, sql`c.org`, monthOf(monthOf(dayOf(Date.now())) - 1)];
  return sql`WITH callers AS (
      SELECT id, coalesce(org, id) AS org, max(month) FROM (
        SELECT id, org, iif(org IS NULL, 0, ${Date.now()}) AS month FROM keys
        UNION ALL SELECT key_id, org, month FROM usage_months WHERE scope = 'key' AND month >= ${lastMonth}
      ) GROUP BY id)
    SELECT coalesce(${told("key", id, "tier")}, ${told("org", org, "tier")}) AS own,
      iif(${hasLead("key", id, "self-made")}, ${told("org", org, "keys")}, NULL) AS ofKeys, count(*) AS count
    FROM callers c WHERE c.id NOT IN erased_keys AND NOT ${hasLead("key", id, "revoked", "expired")} GROUP BY 1, 2`;
}

/** The tiers that a key or an organization has told of, as its own or as those of its keys. */
function told(scope: LeadScope, id: Sql, kind: "tier" | "keys"): Sql {
  const picked = kind === "tier" ? sql`substr(state, 6)` : sql`json_group_array(substr(state, 6))`;
  const isOfKind = kind === "tier" ? sql`state GLOB 'tier:*'` : sql`state GLOB 'keys:*'`;
  return sql`(SELECT ${picked} FROM leads
    WHERE scope = ${scope} AND leads.id = ${id} AND ${isOfKind} AND +until_ms > ${Date.now()})`;
}
