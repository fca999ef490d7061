import QuickLRU from "quick-lru";
import { judge } from "../core/judge.ts";
import { countsRequests, isMetered, named, tallyNameOf } from "../core/limit.ts";
import { compareRevisions, type Revisions } from "../core/takes.ts";
import { isWithin, SECOND_MS } from "../core/time.ts";
import { countsUntilMs } from "../core/windows.ts";
import type { Caller } from "../identity/caller.ts";
import type { LedgerNeed, Needs } from "./needs.ts";
import { type LedgerVerdict, refuses, type Verdict, waitForBucket } from "./verdict.ts";

/** A verdict is taken on the isolate's word for this long, so that a reset or a raise shows soon. */
const TRUSTED_MS = SECOND_MS;

/** So many refusals, each within a second of the last, are a flood. Anyone else always gets the objects' own word. */
const FLOOD_REFUSALS = 3;

/** Only its object knows if an `Idempotency-Key` is a repeat. After so many new ones in a second, the rest are taken for new. */
const NEW_KEYS_A_SECOND = 8;

const CALLERS = 5000;
const VERDICTS_A_CALLER = 64;

interface Refused {
  /** The latest verdict of each limit, from the requests that were refused. */
  readonly verdicts: Map<string, Verdict>;
  readonly revisions: Revisions;
  /** `RefusalMemory`'s count of freed holds when the last verdict came. */
  freedCount: number;
  refusals: number;
  refusedAtMs: number;
  /** How many refused requests had an `Idempotency-Key`, since when. */
  readonly newKeys: { readonly count: number; readonly sinceMs: number };
}

/** What the isolate expects of a request, by its caller's earlier refusals. */
export interface ExpectedRefusal {
  readonly verdicts: readonly Verdict[];
  /** It may be refused on these verdicts, without a call. Otherwise they only make a refusal likely. */
  readonly isCertain: boolean;
}

/** Remembers why callers were refused, so that a flood against any limit reaches almost no object. */
export class RefusalMemory {
  readonly #callers = new QuickLRU<string, Refused>({ maxSize: CALLERS });
  /** By organization: the count at which this isolate last ended one of its holds or slots. */
  readonly #freed = new QuickLRU<string, number>({ maxSize: CALLERS });
  #freedCount = 0;

  /** `undefined` if there is no reason to expect a refusal. */
  expect(caller: Caller, needs: Needs, ledgers: readonly LedgerNeed[], nowMs: number): ExpectedRefusal | undefined {
    const refused = this.#callers.get(caller.account.id);
    if (!refused || compareRevisions(refused.revisions, caller.revisions) !== 0) return undefined;
    const verdicts = subjectsOf(needs, ledgers)
      .map((subject) => refused.verdicts.get(subject))
      .filter((verdict) => verdict !== undefined)
      .map((verdict) => judgedFor(needs, ledgers, verdict));
    const hasFreed = (this.#freed.get(caller.org) ?? 0) > refused.freedCount;
    const mayRepeat = needs.mayRepeat && newKeysAt(refused, nowMs).count < NEW_KEYS_A_SECOND;
    const refusing = verdicts.filter(
      (verdict) => refusesAgain(verdict, mayRepeat, nowMs) && !(hasFreed && verdict.isBehindCalls),
    );
    if (refusing.length === 0) return undefined;

    const isCertain =
      this.isFlooding(caller, nowMs) && refusing.every(({ askedAtMs }) => isWithin(askedAtMs, TRUSTED_MS, nowMs));
    if (isCertain) refused.refusedAtMs = nowMs;
    return { verdicts: verdicts.filter((verdict) => !refuses(verdict) || refusing.includes(verdict)), isCertain };
  }

  isFlooding({ account }: Caller, nowMs: number): boolean {
    const refused = this.#callers.peek(account.id);
    return (
      refused !== undefined && refused.refusals >= FLOOD_REFUSALS && isWithin(refused.refusedAtMs, SECOND_MS, nowMs)
    );
  }

  noteRefused({ account, revisions }: Caller, needs: Needs, verdicts: readonly Verdict[], nowMs: number): void {
    const before = this.#callers.get(account.id);
    const isCurrent = before && compareRevisions(before.revisions, revisions) === 0;
    const known = isCurrent && before.verdicts.size < VERDICTS_A_CALLER ? before.verdicts : new Map<string, Verdict>();
    for (const verdict of verdicts) known.set(subjectOf(verdict), verdict);
    const refusals = isCurrent && isWithin(before.refusedAtMs, SECOND_MS, nowMs) ? before.refusals + 1 : 1;
    const { count, sinceMs } = newKeysAt(before, nowMs);
    this.#callers.set(account.id, {
      newKeys: { count: count + Number(needs.mayRepeat), sinceMs },
      verdicts: known,
      revisions,
      freedCount: this.#freedCount,
      refusals,
      refusedAtMs: nowMs,
    });
  }

  noteAdmitted({ account }: Caller, verdicts: readonly Verdict[]): void {
    const refused = this.#callers.peek(account.id);
    if (refused) for (const verdict of verdicts) refused.verdicts.delete(subjectOf(verdict));
  }

  noteFreed(org: string): void {
    this.#freed.set(org, ++this.#freedCount);
  }
}

function subjectOf(verdict: Verdict): string {
  return verdict.kind === "ledger" ? `${verdict.name} ${verdict.ledger}` : verdict.name;
}

function subjectsOf({ bucket, slot }: Needs, ledgers: readonly LedgerNeed[]): string[] {
  const subjects = bucket ? [`family:${bucket.family.name}`] : [];
  for (const { name, limits } of ledgers) for (const limit of limits) subjects.push(`${tallyNameOf(limit)} ${name}`);
  if (slot) subjects.push(slot);
  return subjects;
}

function newKeysAt(refused: Refused | undefined, nowMs: number): Refused["newKeys"] {
  const isRecent = refused && isWithin(refused.newKeys.sinceMs, SECOND_MS, nowMs);
  return isRecent ? refused.newKeys : { count: 0, sinceMs: nowMs };
}

/** What a limit would have said then to this request, which may be of another size. */
function judgedFor({ bucket, estimate }: Needs, ledgers: readonly LedgerNeed[], verdict: Verdict): Verdict {
  if (verdict.kind === "bucket" && bucket && bucket.cost !== verdict.cost) {
    return { ...verdict, cost: bucket.cost, waitMs: waitForBucket(verdict.bucket, bucket.cost, verdict.heardAtMs) };
  }
  if (verdict.kind !== "ledger") return verdict;
  const { each } =
    named(
      ledgers.flatMap(({ limits }) => limits),
      verdict.standing.name,
    ) ?? {};
  if (!isMetered(verdict.standing) && each === verdict.standing.each) return { ...verdict, estimate };
  const standing = { ...verdict.standing, each };
  const outlook = { standing, freesAtMs: (amount: number): number => freesAtMs(verdict, amount) };
  return { ...verdict, ...judge(outlook, { estimate }), standing, estimate };
}

/** Where the ledger did not say, the time by which all has left. */
function freesAtMs({ departures, standing }: LedgerVerdict, amount: number): number {
  const departure = departures?.find(([leftAmount]) => leftAmount >= amount);
  return departure?.[1] ?? countsUntilMs(standing, standing.atMs);
}

/** Others can only take from a limit, so one that refused does so again until its wait is over. */
function refusesAgain(verdict: Verdict, mayRepeat: boolean, nowMs: number): boolean {
  if (!refuses(verdict) || nowMs >= verdict.askedAtMs + verdict.waitMs) return false;
  if (verdict.kind === "bucket") return true;
  // A repeat only counts as a request.
  if (mayRepeat && (verdict.kind === "slot" || !countsRequests(verdict.standing))) return false;
  // A limit that counts refusals must hear of each.
  return verdict.kind === "slot" || !verdict.standing.countsRefused;
}
