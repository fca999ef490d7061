import { NO_CHARGE } from "../core/charge.ts";
import { asCounter, bearsBill, canRefuse, isMetered, type Limit } from "../core/limit.ts";
import { MAX_NAME_CHARS } from "../core/names.ts";
import { type Bill, paymentPlanOf } from "../core/receipt.ts";
import type { Caller } from "../identity/caller.ts";
import { observesAll } from "../policy/observing.ts";
import type { Incoming } from "../request/incoming.ts";
import { newTraceableId } from "../wire/ids.ts";
import type { LedgerNeed } from "./needs.ts";

/** A call with a receipt, as its ledgers know it: under one id, which is its receipt's. */
export interface Call {
  readonly id: string;
  readonly atMs: number;
  /** Those that bear its charge. The first writes the receipt: the key's, or on a public route the address's. */
  readonly ledgers: readonly LedgerNeed[];
  /** Some limit that bears its charge can refuse. */
  readonly isLimited: boolean;
  /** Its client is told its id. While every limit is only observed, customers must see no change. */
  readonly isShown: boolean;
  /** With nothing on it yet. */
  readonly bill: Bill;
}

/** Missing if no ledger bears its charge, as on a public route that no quota limits. */
export function openCall(
  { policy, target }: Incoming,
  caller: Caller,
  needs: readonly LedgerNeed[],
  isModelCall: boolean,
): Call | undefined {
  const atMs = Date.now();
  const bears = (limit: Limit): boolean => bearsBill(limit, isModelCall);
  const ledgers = needs.filter(({ scope, limits }) => scope === "key" || limits.some(bears));
  if (ledgers.length === 0) return undefined;
  const bearers = ledgers.map(({ scope, name, limits, guest }) => ({
    scope,
    guest: guest && name,
    owner: guest,
    limits: limits.filter(bears).map(asCounter),
  }));
  const borne = ledgers.flatMap(({ limits }) => limits.filter(bears));
  const isEnforced = isModelCall
    ? borne.some(({ mode }) => mode === "enforce")
    : !observesAll(policy, caller.terms.mode);
  return {
    id: newTraceableId("rcpt", caller.isPublic ? undefined : caller.account.id, atMs),
    atMs,
    ledgers,
    isLimited: borne.some(canRefuse),
    isShown: !caller.isPublic && isEnforced,
    bill: {
      ...NO_CHARGE,
      // A balance of units does not pay for a model's tokens.
      ...paymentPlanOf(caller.terms.orgTier, isModelCall ? borne.filter(isMetered) : borne),
      org: caller.isPublic ? undefined : caller.org,
      user: caller.user?.slice(0, MAX_NAME_CHARS),
      route: `${target.method} ${target.path}`.slice(0, MAX_NAME_CHARS),
      durationMs: 0,
      costMicroUsd: 0,
      bearers,
      keepDays: policy.settings.receipts.days,
    },
  };
}
