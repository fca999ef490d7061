import { NO_OVERRIDES, type Overrides } from "../../core/amounts.ts";
import { wholeRequests } from "../../core/bucket.ts";
import { graceEndsAtMs, type KeyRecord } from "../../core/key-record.ts";
import { BUDGET, HOURLY, named, roomOf, type Standing, unusedOf } from "../../core/limit.ts";
import { bucketName } from "../../core/names.ts";
import type { BucketTerms } from "../../core/takes.ts";
import { type Terms, termsAt } from "../../core/terms.ts";
import { isoTime, SECOND_MS } from "../../core/time.ts";
import type { KeyView } from "../../objects/key.ts";
import type { IndexedKey } from "../../objects/registry.ts";
import { bucketLimit, familyMode } from "../../policy/allowances.ts";
import type { CompiledPolicy } from "../../policy/compile.ts";
import type { Family } from "../../policy/families.ts";
import { scopesOf } from "../../policy/scopes.ts";
import { asFailure, ObjectFailure } from "../../rpc/failure.ts";
import { isAnonymousId, KEY_ID, partitionKey } from "../../wire/api-key.ts";
import type { Admin } from "../admin.ts";
import type { KeyDetail, KeySummary } from "../resources.ts";
import { accountFacts, type Resolved } from "./facts.ts";

/** A key as its own object sees it. A caller that something else authenticates needs no record, so it always exists. */
export async function findKey(admin: Admin, id: string): Promise<KeyView | undefined> {
  const { settings, rules } = admin.policy;
  const { auth } = settings;
  // A credential that was pasted in place of an id must not come to name an object.
  const isId = typeof auth === "function" || KEY_ID.test(id) || (auth === "passthrough" && isAnonymousId(id));
  if (!isId) return undefined;
  const view = await admin.key(id, (key) => key.inspect(rules, undefined));
  if (view.record?.isErased || (auth === "managed" && !view.record?.secrets.length)) return undefined;
  const org = view.org ?? id;
  return admin.reaches(org) ? { ...view, org } : undefined;
}

/** A key with its organization's record and quotas; or by the last record that it saw, if the organization is down. */
export async function viewKey(admin: Admin, id: string): Promise<KeyView | undefined> {
  const found = await findKey(admin, id);
  if (!found) return undefined;
  const org = found.org ?? id;
  const record = await admin.orgRecord(org).catch(asFailure);
  if (record instanceof ObjectFailure) return found;
  const isCurrent = record.revision === found.orgRecord.revision;
  const view = isCurrent ? found : await admin.key(id, (key) => key.inspect(admin.policy.rules, record));
  const standings = await sharedStandings(admin, org, view.terms, "recount");
  return { ...view, org: found.org, standings: [...view.standings, ...standings] };
}

/** How the limits that an organization's keys share stand, as its object reads them. */
export async function sharedStandings(
  admin: Admin,
  org: string,
  { limits }: Pick<Terms, "limits">,
  read: "recount" | "review" | "standings",
): Promise<Standing[]> {
  const shared = limits.filter(({ scope }) => scope === "org");
  return shared.length > 0 ? admin.org(org, (organization) => organization[read](shared)) : [];
}

export function keyTerms({ rules }: CompiledPolicy, { record, terms, orgRecord, shortfalls, atMs }: KeyView): Resolved {
  const termsOf = (amounts: Overrides, timeMs: number): Terms =>
    termsAt(rules, { ...amounts, tier: terms.tier }, orgRecord, timeMs, terms.orgTier);
  const own = record ?? NO_OVERRIDES;
  const [inherited, lasting] = [termsOf(NO_OVERRIDES, atMs), termsOf(own, Number.POSITIVE_INFINITY)];
  return { own, terms, inherited, lasting, shortfalls, atMs };
}

export function summaryOf(policy: CompiledPolicy, id: string, view: KeyView): KeySummary {
  const { record, org, terms, standings, openHolds, atMs } = view;
  const [hourly, budget] = [named(standings, HOURLY), named(standings, BUDGET)];
  const status = statusOf(view);
  const facts = accountFacts(policy, "key", keyTerms(policy, view), standings, status);
  return {
    id,
    name: record?.name ?? "",
    org: org ?? null,
    pk: partitionKey(id),
    status,
    suspended: record?.isSuspended ?? false,
    createdAt: timeOrNull(record?.createdAtMs),
    expiresAt: timeOrNull(record?.expiresAtMs),
    revokedAt: timeOrNull(record?.revokedAtMs),
    graceEndsAt: timeOrNull(record?.revokedAtMs === undefined ? record && graceEndsAtMs(record, atMs) : undefined),
    revision: record?.revision ?? 0,
    tier: terms.tier ?? null,
    hourlyLimit: hourly?.amount ?? null,
    tokenBudget: budget?.amount ?? null,
    ...facts,
    overrides: { tier: record?.tier, ...facts.overrides },
    scopes: scopesOf(policy, terms) ?? null,
    hourly: hourly
      ? {
          limit: hourly.amount ?? 0,
          used: hourly.used,
          remaining: roomOf(hourly),
          resetAt: isoTime(hourly.resetAtMs ?? atMs),
          window: policy.settings.hourly?.window ?? "sliding",
          mode: hourly.mode,
        }
      : null,
    budget: budget
      ? {
          limit: budget.amount,
          used: budget.used,
          held: budget.held,
          holds: openHolds,
          remaining: unusedOf(budget),
          cycleStartedAt: isoTime(budget.startedAtMs ?? atMs),
          cycleEndsAt: isoTime(budget.resetAtMs ?? atMs),
          mode: budget.mode,
        }
      : null,
  };
}

export function bucketTerms({ policy }: Admin, family: Family, { terms, record, orgRecord }: KeyView): BucketTerms {
  return { ...bucketLimit(family, terms), revisions: [record?.revision ?? 0, orgRecord.revision, policy.revision] };
}

export async function detailOf(admin: Admin, id: string, view: KeyView): Promise<KeyDetail> {
  const { policy } = admin;
  const buckets = [...policy.families.values()].map(async (family) => {
    const limit = bucketLimit(family, view.terms);
    const { bucket, fullInMs } = await admin.bucket(bucketName(family.name, id), (stub) =>
      stub.peek(bucketTerms(admin, family, view)),
    );
    return {
      family: family.name,
      ...limit,
      remaining: wholeRequests(bucket),
      fullInSeconds: Math.ceil(fullInMs / SECOND_MS),
      mode: familyMode(family, view.terms),
    };
  });
  return { ...summaryOf(policy, id, view), buckets: await Promise.all(buckets) };
}

export function indexEntry(id: string, key: Pick<KeyRecord, "name" | "org" | "revision">): IndexedKey {
  return { id, name: key.name, org: key.org, pk: partitionKey(id), revision: key.revision };
}

export function indexEntryOfView(id: string, { record, org }: KeyView): IndexedKey {
  return indexEntry(id, { name: record?.name ?? "", org, revision: record?.revision });
}

function statusOf({ record, orgRecord, atMs }: KeyView): KeySummary["status"] {
  if (record?.revokedAtMs !== undefined) return "revoked";
  if (record?.expiresAtMs !== undefined && record.expiresAtMs <= atMs) return "expired";
  return record?.isSuspended || orgRecord.isSuspended ? "suspended" : "active";
}

export function timeOrNull(timeMs: number | undefined): string | null {
  return timeMs === undefined ? null : isoTime(timeMs);
}
