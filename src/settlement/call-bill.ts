import { costBeforeMarkup, noteUnpriced, priceOf, type Quote } from "../admission/call-price.ts";
import type { ModelCall } from "../admission/model-call.ts";
import { billedUsage, type CallEnd, type Expectation } from "../core/billed-usage.ts";
import { type Charge, lineNameOf, NO_CHARGE } from "../core/charge.ts";
import { MAX_NAME_CHARS } from "../core/names.ts";
import { type PastPrompt, pastPromptOf } from "../core/past-prompt.ts";
import type { Bill } from "../core/receipt.ts";
import { Silences } from "../core/silences.ts";
import { promptTokensOf, sumOfTokenCounts, totalTokens, type Usage } from "../core/usage.ts";
import { ReplyMeter, type UsageReading } from "../metering/meter.ts";
import type { Origin } from "../policy/origin.ts";
import type { Price } from "../pricing/pricer.ts";
import type { Incoming } from "../request/incoming.ts";
import { type CallEnding, howItEnded } from "./ending.ts";
import type { Stated } from "./stated.ts";

const PROVIDER_ID_HEADERS = ["x-request-id", "request-id", "apim-request-id"];

/** The part of a call's bill that comes from its reply. */
export type Costs = Omit<Bill, "org" | "user" | "route" | "durationMs" | "bearers" | "keepDays">;

/** What a metered call has cost, from all that its origin has stated, reported and shown. */
export class CallBill {
  readonly stated: Stated;
  readonly #incoming: Incoming;
  readonly #call: ModelCall;
  readonly #expected: Expectation;
  #quote: Quote;
  #silences = new Silences(Date.now());
  #meter: ReplyMeter | undefined;
  #reply: Pick<Bill, "status" | "providerRequestId"> = {};
  #isLogged = false;

  constructor(
    incoming: Incoming,
    call: ModelCall,
    stated: Stated,
    known: Pick<Expectation, "lastPrompt" | "mostOutputTokens">,
  ) {
    this.stated = stated;
    this.#incoming = incoming;
    this.#call = call;
    this.#quote = call.quotes[0];
    this.#expected = { ...known, likelyPromptTokens: call.likelyPromptTokens, isSearch: call.plan.isSearch };
  }

  get origin(): Origin | undefined {
    return this.#quote.origin;
  }

  get reading(): UsageReading | undefined {
    return this.#meter?.reading();
  }

  /** Whether the origin has reported or stated any usage so far. */
  get hasUsage(): boolean {
    return (this.stated.tokens ?? this.stated.microUsd ?? this.reading?.usage) !== undefined;
  }

  get isInputReported(): boolean {
    const [reported] = this.reading?.usage ?? [];
    return reported !== undefined && promptTokensOf(reported) > 0;
  }

  /** Missing unless its usage is exact. */
  get pastPrompt(): PastPrompt | undefined {
    const { usage: [reported] = [], isFinal } = this.reading ?? {};
    const { plan, likelyPromptTokens } = this.#call;
    return reported && isFinal ? pastPromptOf(reported, plan.conversation, likelyPromptTokens) : undefined;
  }

  /** The call goes to this origin, at its prices. The time that others took to fail is not the model's. */
  startAt(origin: Origin | undefined): void {
    if (origin === this.origin) return;
    this.#quote = this.#call.quotes.find((quote) => quote.origin === origin) ?? this.#quote;
    this.#silences = new Silences(Date.now());
  }

  /** Starts to read a reply, and takes the headers that state its cost out of it. */
  watch(response: Response): ReplyMeter {
    const { headers } = response;
    const { api, hidesUsageEvent } = this.#call.plan;
    this.stated.takeFrom(headers);
    this.noteAnswer(response);
    this.#meter = new ReplyMeter({ contentType: headers.get("content-type"), api, hidesUsageEvent });
    return this.#meter;
  }

  noteAnswer({ headers, status }: Response): void {
    const providerRequestId = PROVIDER_ID_HEADERS.map((name) => headers.get(name)).find(Boolean);
    this.#reply = { status, providerRequestId: providerRequestId?.slice(0, MAX_NAME_CHARS) };
  }

  /** After each piece of a streamed reply. */
  noteProgress(): void {
    this.#silences.note(this.#meter?.outputTokensSeen ?? 0, Date.now());
  }

  /** What has been reported or seen, which is what it costs if this Worker dies now. */
  soFar(): Costs {
    return this.#chargeFor("failed").charge;
  }

  /** The first time, it tells the operator of any part that was estimated or had no price. */
  atEnd(ending: CallEnding, receipt: string): Costs {
    const how = howItEnded(ending, this.reading?.hasFailed ?? false);
    const { charge, price } = this.#chargeFor(how);
    if (this.#isLogged) return charge;
    this.#isLogged = true;
    if (price) noteUnpriced(this.#incoming, this.#quote, price);
    if (charge.isEstimated) {
      const tokens = totalTokens(charge.lines);
      this.#incoming.journal.note("info", {
        event: "charge_estimated",
        control: "budget",
        ended: how,
        receipt,
        tokens,
      });
    }
    return charge;
  }

  #chargeFor(how: CallEnd["how"]): { charge: Costs; price?: Price } {
    const quote = this.#quote;
    const { usage, isEstimated } = billedUsage(this.#endOf(how), this.#expected);
    const statedMicroUsd = this.stated.microUsd;
    if (how === "failed" && totalTokens(usage) === 0 && !statedMicroUsd)
      return { charge: { ...NO_CHARGE, ...this.#reply, costMicroUsd: 0 } };

    const price = statedMicroUsd === undefined ? priceOf(this.#incoming, quote, usage) : undefined;
    const charge: Costs = {
      ...this.#reply,
      lines: linesOf(usage, price?.microUsd ?? [statedMicroUsd ?? 0], quote.askedModel),
      isEstimated: isEstimated && !price?.isExact,
      isStated: (this.stated.tokens ?? statedMicroUsd) !== undefined,
      reason: isEstimated ? (how === "complete" ? "unreported" : how) : undefined,
      costMicroUsd: statedMicroUsd ?? costBeforeMarkup(this.#incoming, quote, usage),
    };
    return { charge, price };
  }

  #endOf(how: CallEnd["how"]): CallEnd {
    const { reading } = this;
    // The text of an error page is not a model's output.
    const shown = (this.#reply.status ?? 0) >= 300 ? undefined : this.#meter;
    return {
      how,
      statedTokens: this.stated.tokens,
      isPriceStated: this.stated.microUsd !== undefined,
      usage: reading?.usage,
      isFinal: reading?.isFinal ?? false,
      model: reading?.model,
      outputTokensSeen: shown?.outputTokensSeen ?? 0,
      leastOutputTokens: shown?.leastOutputTokens ?? 0,
      webSearchesSeen: reading?.webSearchesSeen ?? 0,
      silentMs: this.#silences.totalMs(Date.now()),
    };
  }
}

/** One line for each model, though a provider may report several passes of one. */
function linesOf(usage: Usage, microUsd: readonly number[], askedModel: string | undefined): Charge["lines"] {
  const parts = usage.map((part, index) => ({ ...part, microUsd: microUsd[index] ?? 0 }));
  const byModel = Map.groupBy(parts, ({ model }) => lineNameOf(model?.slice(0, MAX_NAME_CHARS) || askedModel));
  return [...byModel].map(([model, passes]) => ({
    model,
    ...sumOfTokenCounts(passes),
    microUsd: passes.reduce((sum, pass) => sum + pass.microUsd, 0),
  }));
}
