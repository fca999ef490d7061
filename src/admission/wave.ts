import { dayOf } from "../core/cycle.ts";
import { bearsBill, type Scope } from "../core/limit.ts";
import type { Units } from "../core/units.ts";
import type { Caller } from "../identity/caller.ts";
import type { Records } from "../identity/directory.ts";
import type { Incoming } from "../request/incoming.ts";
import { type Call, openCall } from "./call.ts";
import { askForClaim, type ClaimPart } from "./claim-part.ts";
import { LedgerPart } from "./ledger-part.ts";
import { ledgersFor, type Needs } from "./needs.ts";
import type { Services } from "./services.ts";
import { askForSlot, type SlotPart } from "./slot-part.ts";
import type { Part, Verdict } from "./verdict.ts";

export interface WaveOptions {
  /** Only judge, and take nothing. */
  readonly isTrial: boolean;
  /** The request only collects the answer to an earlier one. */
  readonly isRepeat: boolean;
  readonly isLastAttempt: boolean;
  readonly waitId?: string;
  /** The caller's records to ask for too, where no ledger's answer brings them anyway. */
  readonly refresh: Records;
}

/** The answers of all the objects that have a say in a request. */
export interface Wave {
  readonly parts: readonly Part[];
  readonly verdicts: readonly Verdict[];
  readonly ledgers: readonly LedgerPart[];
  readonly call: Call | undefined;
  readonly units: Units | undefined;
  readonly slot: SlotPart | undefined;
  readonly claim: ClaimPart | undefined;
  /** The caller's records that it did not ask for. */
  readonly unasked: Records;
}

/** Asks every object at once, so that a request waits for one round trip however many limits it meets. */
export async function sendWave(
  services: Services,
  incoming: Incoming,
  caller: Caller,
  needs: Needs,
  { isTrial, isRepeat, isLastAttempt, waitId, refresh }: WaveOptions,
): Promise<Wave> {
  const ledgerNeeds = ledgersFor(incoming, caller, needs);
  const has = (wanted: Scope): boolean => ledgerNeeds.some(({ scope }) => scope === wanted);
  const lookUps = { key: refresh.key && !has("key"), org: refresh.org && !has("org") };
  const { units, isHealth: isFree } = needs;
  const estimate = isRepeat ? undefined : needs.estimate;
  // Each wave has its own, since what an earlier one gave back may still be on its way.
  const hasReceipt = (estimate !== undefined || units?.hasReceipt) && !isTrial;
  const call = hasReceipt ? openCall(incoming, caller, ledgerNeeds, estimate !== undefined) : undefined;
  const question = { estimate, units, isFree, call, isRepeat, isTrial, isLastAttempt, waitId };

  const [bucket, claim, slot, , , ...ledgers] = await Promise.all([
    needs.bucket && services.buckets.ask(incoming, caller, needs.bucket, isTrial),
    needs.claim && !isTrial && !isRepeat ? askForClaim(services, incoming, caller, needs.claim) : undefined,
    needs.slot && !isRepeat ? askForSlot(services, incoming, caller, needs.slot, isTrial) : undefined,
    (lookUps.key || lookUps.org) && services.directory.refresh(incoming, caller.claimant, lookUps),
    incoming.live.keepFresh(incoming),
    ...ledgerNeeds.map((need) => new LedgerPart(services, incoming, caller, need, question).reserve()),
  ]);
  const parts = [bucket, ...ledgers, slot, claim].filter((part) => part !== undefined);
  const verdicts: Verdict[] = [];
  // Every request comes here, and `flatMap` is many times slower.
  for (const part of parts) verdicts.push(...part.verdicts);
  const unasked = { key: !refresh.key && !has("key"), org: !refresh.org && !has("org") };
  return { parts, verdicts, ledgers, call, units, slot, claim, unasked };
}

/** Gives back all that a wave took, and returns its verdicts as they stand afterwards. */
export async function giveBack({ parts }: Wave): Promise<Verdict[]> {
  return (await Promise.all(parts.map((part) => part.giveBack()))).flat();
}

/** Whether a wave's ledgers would put one charge on different days. */
export function isAcrossMidnight({ verdicts }: Wave): boolean {
  let day: number | undefined;
  for (const verdict of verdicts) {
    if (verdict.kind !== "ledger" || !bearsBill(verdict.standing, verdict.estimate !== undefined)) continue;
    day ??= dayOf(verdict.standing.atMs);
    if (day !== dayOf(verdict.standing.atMs)) return true;
  }
  return false;
}
