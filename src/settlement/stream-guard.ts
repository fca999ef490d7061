import type { Admitted } from "../admission/admit.ts";
import type { Services } from "../admission/services.ts";
import type { Source } from "../bodies/source.ts";
import { IN_FLIGHT_WAIT_MS, NO_WAIT_HELPS } from "../core/judge.ts";
import { boundsOutput, type Standing } from "../core/limit.ts";
import { SECOND_MS } from "../core/time.ts";
import { watchAccess } from "../identity/access-watch.ts";
import type { ReplyMeter } from "../metering/meter.ts";
import type { Incoming } from "../request/incoming.ts";
import { ObjectFailure } from "../rpc/failure.ts";
import { limitReached } from "../wire/limit-problems.ts";
import type { Problem } from "../wire/problem.ts";
import { budgetCheckFailed, suspended } from "../wire/problems.ts";
import type { MeteredCall } from "./metered-call.ts";

/** A hold grows by half at a time, so that a long stream makes few calls. */
const GROWTH_FACTOR = 1.5;
const LEAST_GROWTH_TOKENS = 1000;

/** How long, and how far, a stream that is to be cut may go on to finish its event. */
const FINISH_EVENT_MS = 2 * SECOND_MS;
const FINISH_EVENT_BYTES = 2 ** 20;

const LF = 0x0a;

type Ledger = Admitted["ledgers"][number];

/** Keeps a metered stream within its limits: it grows its hold, and cuts it when there is no room or its key has ended. */
export class StreamGuard {
  readonly #incoming: Incoming;
  readonly #metered: MeteredCall;
  readonly #meter: ReplyMeter;
  readonly #source: Source;
  readonly #stopWatching: () => void;
  #timer: ReturnType<typeof setTimeout> | undefined;
  #coveredTokens: number;
  #cut: Problem | undefined;
  #bytesSinceCut = 0;

  constructor(
    services: Services,
    incoming: Incoming,
    admitted: Admitted,
    stream: { readonly metered: MeteredCall; readonly meter: ReplyMeter; readonly source: Source },
  ) {
    this.#incoming = incoming;
    this.#metered = stream.metered;
    this.#meter = stream.meter;
    this.#source = stream.source;
    this.#coveredTokens = Math.min(
      ...admitted.ledgers.map(({ granted }) => granted?.coveredTokens ?? Number.POSITIVE_INFINITY),
    );
    this.#stopWatching = watchAccess(services.directory, incoming, admitted.caller, (caller) => {
      const { profile } = admitted.caller.account;
      // A call has an end of its own, so a key that expires, or is rotated, may finish it. An erased key is unknown.
      if (caller === suspended || profile === "revoked" || profile === "unknown") this.#cutWith(caller);
    });
  }

  /** Meters a chunk, and returns the bytes to send on. A cut stops the source, with the refusal as its reason. */
  pass(chunk: Uint8Array): Uint8Array | Promise<Uint8Array> {
    if (this.#cut) return this.#finishEvent(chunk, this.#cut);
    const bytes = this.#meter.push(chunk);
    return this.#hasOutrunHold() ? this.#grow().then(() => bytes) : bytes;
  }

  stop(): void {
    this.#stopWatching();
    clearTimeout(this.#timer);
  }

  #hasOutrunHold(): boolean {
    const { outputTokensSeen, leastOutputTokens, isFinished } = this.#meter;
    if (outputTokensSeen <= this.#coveredTokens || isFinished) return false;
    // What was seen is only an estimate, and a stream that keeps to its cap must never be cut.
    return !this.#metered.isCapped || leastOutputTokens > this.#metered.mostOutputTokens;
  }

  async #grow(): Promise<void> {
    const seenTokens = this.#meter.outputTokensSeen;
    const outputTokens = Math.max(Math.ceil(seenTokens * GROWTH_FACTOR), seenTokens + LEAST_GROWTH_TOKENS);
    const growing = this.#metered.ledgers.map((ledger) => this.#growIn(ledger, outputTokens, seenTokens));
    this.#coveredTokens = Math.min(...(await Promise.all(growing)));
  }

  /** Returns how much output the ledger now covers, and cuts the stream if that is less than was seen. */
  async #growIn(ledger: Ledger, outputTokens: number, seenTokens: number): Promise<number> {
    const answer = await this.#metered.resize(ledger, outputTokens);
    if (!ledger.need.limits.some(boundsOutput)) return outputTokens;
    if (answer instanceof ObjectFailure) {
      this.#incoming.journal.failed("budget", "closed", answer);
      this.#cutWith(budgetCheckFailed);
      return 0;
    }
    const { coveredTokens, tightest } = answer;
    if (coveredTokens < seenTokens) this.#cutWith(tightest ? outOfRoom(tightest) : budgetCheckFailed);
    return coveredTokens;
  }

  #cutWith(problem: Problem): void {
    if (this.#cut) return;
    this.#cut = problem;
    if (this.#meter.isBetweenEvents) this.#source.stop(problem);
    else this.#timer = setTimeout(() => this.#source.stop(problem), FINISH_EVENT_MS);
  }

  /** Half an event would make a client fail on that, and never show why the stream ended. */
  #finishEvent(chunk: Uint8Array, problem: Problem): Uint8Array {
    const pieces: Uint8Array[] = [];
    for (let start = 0; start < chunk.length && !this.#meter.isBetweenEvents; ) {
      const end = chunk.indexOf(LF, start) + 1 || chunk.length;
      pieces.push(this.#meter.push(chunk.subarray(start, end)));
      start = end;
    }
    this.#bytesSinceCut += chunk.length;
    if (this.#meter.isBetweenEvents || this.#bytesSinceCut > FINISH_EVENT_BYTES) this.#source.stop(problem);
    return Buffer.concat(pieces);
  }
}

/** The stream's own hold is about to become its charge, so what is held counts as used. */
function outOfRoom(standing: Standing): Problem {
  const { used, held, resetAtMs, atMs } = standing;
  const waitMs = resetAtMs === undefined ? NO_WAIT_HELPS : Math.max(IN_FLIGHT_WAIT_MS, resetAtMs - atMs);
  return limitReached({ ...standing, used: used + held, held: 0 }, { waitMs, isBehindCalls: false }, undefined);
}
