import type { Mode, SlotKind } from "../../../core/controls.ts";
import { canRefuse, type Limit, NOTHING_HELD, named, type Standing } from "../../../core/limit.ts";
import type { Terms } from "../../../core/terms.ts";
import { DAY_MS } from "../../../core/time.ts";
import { countsUntilMs, cycleOf } from "../../../core/windows.ts";
import { familyMode, slotMode, termsOfTier } from "../../../policy/allowances.ts";
import type { CompiledPolicy } from "../../../policy/compile.ts";

/** Whom a page is for. */
export interface Audience {
  readonly policy: CompiledPolicy;
  /** The terms that the page states. */
  readonly terms: Terms;
  /** Those, and then the tiers that it compares with them. */
  readonly readers: readonly Terms[];
}

/** What limits a caller outside of a ledger. */
export type SlotOrFamily = "family" | SlotKind;

export function audienceOf(policy: CompiledPolicy, onlyTier: string | undefined): Audience {
  const tiers = onlyTier === undefined ? Object.keys(policy.settings.tiers) : [];
  const terms = termsOfTier(policy, onlyTier);
  return { policy, terms, readers: [terms, ...tiers.map((tier) => termsOfTier(policy, tier))] };
}

/** Whether a limit can refuse any reader of the page. One that is off, or only observed, cannot. */
export function refusesReaders({ policy, readers }: Audience, control: SlotOrFamily): boolean {
  return readers.some((reader) => modesOf(policy, reader, control).includes("enforce"));
}

/** Each limit that can refuse some reader of the page, as the first such reader has it. */
export function refusingLimits({ terms, readers }: Audience): Limit[] {
  const refusing = readers.flatMap(({ limits }) => limits.filter(canRefuse));
  return terms.limits.flatMap(({ name }) => refusing.find((limit) => limit.name === name) ?? []);
}

/** Whether a limit has an amount for any reader of the page. */
export function hasAmount({ readers }: Audience, name: string): boolean {
  return readers.some(({ limits }) => named(limits, name)?.amount !== null || named(limits, name)?.overage);
}

/** The modes in which a limit applies to a caller: none if it is off, and one for each family. */
export function modesOf(policy: CompiledPolicy, terms: Terms, control: SlotOrFamily): Mode[] {
  if (control === "family") return [...policy.families.values()].map((family) => familyMode(family, terms));
  return policy.settings[control] ? [slotMode(policy, control, terms)] : [];
}

/** A limit as it stands at some moment with `used` gone, for an example. */
export function exampleStanding(limit: Limit, used: number, atMs: number): Standing {
  const resetAtMs = countsUntilMs(limit, atMs);
  const cycle = cycleOf(limit, atMs);
  const startedAtMs = cycle && cycle.startDay * DAY_MS;
  const hasReset = limit.window !== undefined && Number.isFinite(resetAtMs);
  return { ...limit, ...NOTHING_HELD, used, startedAtMs, resetAtMs: hasReset ? resetAtMs : undefined, atMs };
}
