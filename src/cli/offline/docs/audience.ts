import { type LimitRow, limitRows } from "../../../admin/wording/policy-rows.ts";
import { canRefuse, type Limit, NOTHING_HELD, type Standing } from "../../../core/limit.ts";
import type { Terms } from "../../../core/terms.ts";
import { DAY_MS } from "../../../core/time.ts";
import { countsUntilMs, cycleOf } from "../../../core/windows.ts";
import { termsOfTier } from "../../../policy/allowances.ts";
import type { CompiledPolicy } from "../../../policy/compile.ts";

export interface Reader extends Terms {
  readonly rows: readonly LimitRow[];
}

/** Whom a page is for. */
export interface Audience {
  readonly policy: CompiledPolicy;
  /** The terms that the page states. */
  readonly terms: Reader;
  /** Those, and then the tiers that it compares with them. */
  readonly readers: readonly Reader[];
}

export function audienceOf(policy: CompiledPolicy, onlyTier: string | undefined): Audience {
  const readerOf = (tier: string | undefined): Reader => {
    const terms = termsOfTier(policy, tier);
    return { ...terms, rows: limitRows(policy, terms) };
  };
  const terms = readerOf(onlyTier);
  const tiers = onlyTier === undefined ? Object.keys(policy.settings.tiers) : [];
  return { policy, terms, readers: [terms, ...tiers.map(readerOf)] };
}

/** Whether a section can refuse any reader of the page. One that is off, or only observed, cannot. */
export function refusesReaders({ readers }: Audience, section: "families" | "streams" | "webhooks"): boolean {
  return readers.some(({ rows }) => rows.some(({ path, mode }) => path[0] === section && mode === "enforce"));
}

/** The limits of all the readers that have an amount or a price. */
export function limitsWithAmounts({ readers }: Audience): Limit[] {
  return readers.flatMap(({ limits }) => limits.filter(({ amount, overage }) => amount !== null || overage));
}

export function refusingLimits(audience: Audience): Limit[] {
  return limitsWithAmounts(audience).filter(canRefuse);
}

/** A limit as it stands at some moment with `used` gone, for an example. */
export function exampleStanding(limit: Limit, used: number, atMs: number): Standing {
  const resetAtMs = countsUntilMs(limit, atMs);
  const cycle = cycleOf(limit, atMs);
  const startedAtMs = cycle && cycle.startDay * DAY_MS;
  const hasReset = limit.window !== undefined && Number.isFinite(resetAtMs);
  return { ...limit, ...NOTHING_HELD, used, startedAtMs, resetAtMs: hasReset ? resetAtMs : undefined, atMs };
}
