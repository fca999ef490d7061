import { isPrepaid } from "../core/limit.ts";
import { countedAmount } from "../core/limit-text.ts";
import { MEASURES } from "../core/measures.ts";
import type { KeyList, KeySummary, LimitResource, OrganizationResource } from "./resources.ts";

/** What the console and the CLI say before a call that the admin API would take, and a person may regret. */

/** Why a new secret for this key would be refused. */
export function secretWarnings({ status, suspended, org }: Pick<KeySummary, "status" | "suspended" | "org">): string[] {
  if (status === "expired")
    return ["The key has expired, so the new secret gets 401 until you give it a later expiry."];
  if (status !== "suspended") return [];
  const who = suspended ? "The key" : `The organization “${org}”`;
  return [`${who} is suspended, so the new secret gets 403 until you lift the suspension.`];
}

/** The same, for a key that an organization does not have yet. */
export function newKeyWarnings({ org, suspended }: OrganizationResource): string[] {
  return secretWarnings({ org, status: suspended ? "suspended" : "active", suspended: false });
}

/** The credit that an erasure would delete. `keys` is the first page of the organization's. */
export function erasureWarnings(org: OrganizationResource, { keys, unavailable, nextCursor }: KeyList): string[] {
  const isEachKeyPrepaid = org.limits.some((limit) => limit.scope === "key" && isPrepaid(limit));
  const isPartial = isEachKeyPrepaid && (nextCursor !== null || unavailable.length > 0);
  return [
    ...creditLeft("The organization", org.limits, "org"),
    ...keys.flatMap(({ name, id, limits }) => creditLeft(`Its key “${name || id}”`, limits, "key")),
    ...(isPartial ? ["Not every key was checked for credit."] : []),
  ];
}

function creditLeft(owner: string, limits: readonly LimitResource[], scope: "key" | "org"): string[] {
  return limits.flatMap((limit) => {
    const left = limit.standing?.remaining ?? limit.standing?.idleCredit ?? 0;
    if (limit.scope !== scope || !isPrepaid(limit) || left <= 0) return [];
    const amount = MEASURES[limit.measure].phrase(countedAmount(limit.measure, left));
    return `${owner} has ${amount} left in its ${limit.name} balance, which will be lost.`;
  });
}
