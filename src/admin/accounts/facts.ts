import type { Amounts, Overrides } from "../../core/amounts.ts";
import { isBlocking } from "../../core/blocking.ts";
import { isQuota, named, type Standing } from "../../core/limit.ts";
import { quotaReport, statedAmount, statedLimit } from "../../core/limit-text.ts";
import { recordOf } from "../../core/measures.ts";
import { isNear, type State, stateOf } from "../../core/states.ts";
import type { Terms } from "../../core/terms.ts";
import { isoTime } from "../../core/time.ts";
import type { KeyView } from "../../objects/key.ts";
import { inForce } from "../../policy/allowances.ts";
import type { CompiledPolicy } from "../../policy/compile.ts";
import { converted } from "../../policy/limits.ts";
import { LEVELLED_SETTINGS, type ValuesAt } from "../../policy/setting-table.ts";
import type { AccountFacts, OwnAmounts } from "../resources.ts";

/** What the resources of a key and of an organization say alike. */

/** What lies behind a resource, so that no page works out an amount. */
export interface Resolved extends Pick<KeyView, "terms" | "shortfalls" | "atMs"> {
  readonly own: Overrides;
  /** What would hold without its own amounts, and what does once all temporary ones end. */
  readonly inherited: Terms;
  readonly lasting: Terms;
}

export function accountFacts<Where extends "key" | "org">(
  policy: CompiledPolicy,
  place: Where,
  { own, terms, inherited, shortfalls, atMs }: Resolved,
  standings: readonly Standing[],
  status: State,
): AccountFacts & ValuesAt<Where> & { overrides: OwnAmounts } {
  const stated = (amounts: Amounts): OwnAmounts => converted(amounts, policy.rules.limits, statedAmount) as OwnAmounts;
  const running = own.temporary.filter(({ untilMs }) => untilMs > atMs);
  const shown = LEVELLED_SETTINGS.filter(({ schemas }) => schemas[place]).map(({ name }) => name);
  const limits = terms.limits.map((limit) => {
    const usual = statedLimit(named(inherited.limits, limit.name) ?? limit);
    const standing = named(standings, limit.name);
    return {
      ...statedLimit(limit),
      inherited: usual.amount,
      inheritedOverage: usual.overage,
      routes: limit.isPartial ? policy.settings.quotas[limit.name]?.routes?.slice() : undefined,
      standing: standing ? quotaReport(standing) : null,
    };
  });

  const blocking = standings.filter((standing) => isBlocking(standing, shortfalls));
  const blockedBy = blocking.flatMap(({ name, isPartial }) => (isPartial ? [] : name));
  const nearLimits = standings.filter(isNear).flatMap(({ name }) => (blockedBy.includes(name) ? [] : name));
  return {
    overrides: stated(own.limits),
    temporary: running.map((entry) => ({ until: isoTime(entry.untilMs), ...stated(entry.limits) })),
    ...(recordOf(shown, (name) => inForce(policy, terms, name) ?? null) as ValuesAt<Where>),
    quotas: Object.fromEntries(standings.filter(isQuota).map((standing) => [standing.name, quotaReport(standing)])),
    limits,
    state: stateOf(status, blockedBy, nearLimits),
    blockedBy,
    partlyBlockedBy: blocking.flatMap(({ name, isPartial }) => (isPartial ? name : [])),
    nearLimits,
  };
}
