import type { Control, Tally } from "../core/controls.ts";
import { MINUTE_MS } from "../core/time.ts";
import type { Runtime } from "../objects/bindings.ts";
import type { PassedOverNews } from "../objects/registry/tallies.ts";
import type { Target } from "../policy/target.ts";
import { newTraceableId } from "../wire/ids.ts";
import type { LogLine } from "../wire/log.ts";
import type { Problem } from "../wire/problem.ts";
import type { Reporter } from "./reporter.ts";
import { ADDRESSES, type Tallied } from "./tallies.ts";

const LOGGED_PATH_CHARS = 256;

/** Analytics Engine refuses a longer index. */
const INDEX_BYTES = 96;

/** The limits whose refusals are added to a key's daily usage. */
const TALLIED: readonly Control[] = ["family", "hourly", "budget", "quota", "models", "streams", "webhooks"];

export type Observed = Partial<Tally> & { readonly isByAddress?: boolean };

/** Tells the operator what happened to one request: by log line, by data point, and in its key's usage. Only written to. */
export class Journal {
  readonly #reporter: Reporter;
  readonly #runtime: Runtime;
  readonly #target: Target;
  readonly #startedAtMs = Date.now();
  #keyId: string | undefined;
  #caller: Tallied | undefined;
  #verdict: "admitted" | "failed_open" | "observed" | "refused" = "admitted";
  #limit = "";

  constructor(reporter: Reporter, runtime: Runtime, target: Target) {
    this.#reporter = reporter;
    this.#runtime = runtime;
    this.#target = target;
  }

  /** A key can be named before it is known to be good, or though it is not. */
  identified(keyId: string | undefined, caller?: Tallied): void {
    this.#keyId = keyId;
    this.#caller = caller;
  }

  /** `limit` says which of a control's limits it was, where there are several. Returns the refusal's id. */
  refused(
    { status, code, limitedBy: control, detail, neededRoom, allowance, unpriced }: Problem,
    limit: string,
  ): string {
    const nowMs = Date.now();
    const requestId = newTraceableId("req", this.#keyId, nowMs);
    const minute = Math.floor(nowMs / MINUTE_MS);
    this.#verdict = "refused";
    this.#limit = limit;
    // A 500 is the operator's to fix, so the log must say how.
    if (status === 500) this.note("error", { event: "refused", control, requestId, status, code, detail });
    else this.note("info", { event: "refused", control, limit, requestId, status, code });
    if (status < 500 && TALLIED.includes(control))
      this.#tally({ limit, isObserved: false, count: 1, peak: 0, peakBurst: 0, neededRoom, minute, allowance });
    // Anyone can make up a caller that the origin has not accepted.
    const asker = this.#caller?.account.isUsageKept ? this.#caller : ADDRESSES;
    if (unpriced) this.#reporter.tallies.of(this.#runtime, asker)?.countUnpriced(unpriced);
    return requestId;
  }

  /** A limit in observe mode would have refused. One that `isByAddress` has its say whether or not the key is any good. */
  observed(control: Control, { limit = control, peak = 0, peakBurst = 0, isByAddress }: Observed): void {
    this.#verdict = "observed";
    this.#limit = limit;
    this.note("info", { event: "observed", control, limit });
    const known = isByAddress && !this.#caller?.account.isUsageKept ? undefined : this.#caller;
    this.#tally({ limit, isObserved: true, count: 1, peak, peakBurst }, known ?? ADDRESSES);
  }

  /** The request was admitted without its key's ledger, which would have counted it. */
  admittedUncounted(caller: Tallied, isFree: boolean): void {
    this.#reporter.tallies.of(this.#runtime, caller)?.countRequest(isFree);
  }

  passedOver(news: PassedOverNews): void {
    this.note("error", { event: "origin_passed_over", control: "gateway", ...news });
    this.#reporter.tallies.of(this.#runtime, ADDRESSES)?.notePassedOver(news);
  }

  /** `deferred` is for news that an object missed, and will be told again. */
  failed(control: Control, result: "open" | "closed" | "deferred", error: unknown): void {
    if (result === "open") {
      this.#verdict = "failed_open";
      this.#limit = control;
    }
    this.note("error", { event: `failed_${result}`, control, error: String(error) });
  }

  note(level: "info" | "error", line: LogLine & { readonly control: Control }): void {
    const { method, path } = this.#target;
    this.#reporter.log(level, `${line.event} ${line.control} ${this.#keyId}`, () => ({
      ...line,
      keyId: this.#keyId,
      org: this.#caller?.org,
      method,
      path: path.slice(0, LOGGED_PATH_CHARS),
    }));
  }

  answered(status: number, family: string | undefined): void {
    const analytics = this.#runtime.env.HEADGATE_ANALYTICS;
    if (!analytics) return;
    const keyId = this.#keyId ?? "";
    const route = this.#reporter.routes.match(this.#target)?.route.slice(0, LOGGED_PATH_CHARS) ?? "";
    try {
      analytics.writeDataPoint({
        indexes: [new TextEncoder().encode(keyId).slice(0, INDEX_BYTES).buffer],
        blobs: [this.#verdict, this.#limit, keyId, this.#caller?.org ?? "", family ?? "", this.#target.method, route],
        doubles: [status, Math.max(0, Date.now() - this.#startedAtMs)],
      });
    } catch (error) {
      this.note("error", { event: "analytics_failed", control: "gateway", error: String(error) });
    }
  }

  #tally(tally: Tally, caller = this.#caller): void {
    if (caller) this.#reporter.tallies.of(this.#runtime, caller)?.add(tally);
  }
}
