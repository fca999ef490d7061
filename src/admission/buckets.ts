import QuickLRU from "quick-lru";
import { type BucketState, take, UNITS_PER_REQUEST } from "../core/bucket.ts";
import { bucketName } from "../core/names.ts";
import { compareRevisions, type Revisions, under } from "../core/takes.ts";
import type { Caller } from "../identity/caller.ts";
import type { Draw, DrawResult } from "../objects/bucket.ts";
import { bucketLimit, familyMode } from "../policy/allowances.ts";
import type { Family } from "../policy/families.ts";
import type { Incoming } from "../request/incoming.ts";
import { Batcher } from "../rpc/batcher.ts";
import { asFailure, ObjectFailure } from "../rpc/failure.ts";
import type { Links } from "../rpc/links.ts";
import { type BucketVerdict, type Part, waitForBucket } from "./verdict.ts";

const STAND_INS = 5000;

type Level = Pick<BucketVerdict, "bucket" | "isExact" | "demand">;

/** An isolate's way to its callers' buckets. */
export class Buckets {
  readonly #draws: Batcher<"HEADGATE_BUCKET", Draw, DrawResult>;
  /** What the isolate counts from when a bucket's object is struggling. */
  readonly #standIns = new QuickLRU<string, BucketState & { readonly revisions: Revisions }>({ maxSize: STAND_INS });

  constructor(links: Links) {
    this.#draws = new Batcher(links.bucket, (bucket, draws) => bucket.draw(draws).then(JSON.parse));
  }

  /** Takes `cost` requests from the caller's bucket for a family; in a trial, only looks. It fails open. */
  async ask(
    incoming: Incoming,
    caller: Caller,
    need: { family: Family; cost: number },
    isTrial: boolean,
  ): Promise<Part> {
    const { cost } = need;
    // Its numbers may have changed since the request was inspected.
    const family = incoming.policy.families.get(need.family.name) ?? need.family;
    const name = bucketName(family.name, caller.account.id);
    const mode = familyMode(family, caller.terms);
    const { burst, perMinute } = bucketLimit(family, caller.terms);
    const draw = {
      burst,
      perMinute,
      revisions: caller.revisions,
      cost: isTrial ? 0 : cost,
      isObserved: mode === "observe",
    };
    const askedAtMs = Date.now();
    const verdictOf = (level: Level, isTaken: boolean): BucketVerdict => {
      const heardAtMs = Date.now();
      const { bucket } = level;
      const waitMs = isTaken ? 0 : waitForBucket(bucket, cost, heardAtMs);
      const tallyName = `family:${family.name}`;
      return {
        ...level,
        kind: "bucket",
        name: tallyName,
        family: family.name,
        cost,
        mode,
        waitMs,
        isBehindCalls: false,
        askedAtMs,
        heardAtMs,
      };
    };

    const result = await this.#draws.submit(incoming, name, draw).catch(asFailure);
    if (result instanceof ObjectFailure) {
      incoming.journal.failed("family", "open", result);
      // A flood can overload its own bucket, and must not switch its limit off that way.
      return result.isStruggling ? this.#standIn(name, draw, verdictOf) : { verdicts: [], giveBack: async () => [] };
    }
    const { ticket } = result;
    const verdict = verdictOf(levelOf(result), ticket !== undefined);
    if (verdict.waitMs > 0) this.#standIns.set(name, { ...verdict.bucket, revisions: draw.revisions });
    else this.#standIns.delete(name);

    const giveBack = async (): Promise<BucketVerdict[]> => {
      if (ticket === undefined) return [verdict];
      const after = await this.#draws.submit(incoming, name, { ...draw, cost: 0, returns: ticket }).catch(asFailure);
      return [after instanceof ObjectFailure ? verdict : verdictOf(levelOf(after), true)];
    };
    return { verdicts: [verdict], giveBack };
  }

  #standIn(name: string, draw: Draw, verdictOf: (level: Level, isTaken: boolean) => BucketVerdict): Part {
    const [before, nowMs] = [this.#standIns.get(name), Date.now()];
    const age = before ? compareRevisions(draw.revisions, before.revisions) : 0;
    const current = under(before, draw, age, nowMs);
    const { admitted, bucket } = take(current, current, draw.cost, nowMs);
    const isTaken = admitted && draw.cost > 0;
    const verdicts = [verdictOf({ bucket, isExact: false }, isTaken)];
    this.#standIns.set(name, { ...bucket, revisions: (before && age < 0 ? before : draw).revisions });
    const giveBack = async (): Promise<BucketVerdict[]> => {
      const now = this.#standIns.get(name);
      if (isTaken && now)
        this.#standIns.set(name, { ...now, levelUnits: now.levelUnits + draw.cost * UNITS_PER_REQUEST });
      return verdicts;
    };
    return { verdicts, giveBack };
  }
}

/** Dated when the answer came, so it can be late by a round trip, and never early. */
function levelOf({ burst, perMinute, levelUnits, stalledMs, demand }: DrawResult): Level {
  return { bucket: { burst, perMinute, levelUnits, atMs: Date.now() + stalledMs }, isExact: true, demand };
}
