import type { Admitted } from "../admission/admit.ts";
import { rememberIds } from "../admission/given-ids.ts";
import type { LedgerPart } from "../admission/ledger-part.ts";
import type { ModelCall } from "../admission/model-call.ts";
import type { Services } from "../admission/services.ts";
import type { Charge, ChargeLine } from "../core/charge.ts";
import { type Estimate, tightestCap } from "../core/estimate.ts";
import { boundsOutput, isMetered } from "../core/limit.ts";
import type { Bill } from "../core/receipt.ts";
import { SECOND_MS } from "../core/time.ts";
import type { ReplyMeter } from "../metering/meter.ts";
import type { ResizeAnswer } from "../objects/ledger/messages.ts";
import type { Incoming } from "../request/incoming.ts";
import { asFailure, type ObjectFailure } from "../rpc/failure.ts";
import { pause } from "../wire/deadline.ts";
import { budgetHeaderNames } from "../wire/limit-headers.ts";
import { CallBill, type Costs } from "./call-bill.ts";
import type { CallLedgers } from "./call-ledgers.ts";
import type { CallEnding } from "./ending.ts";
import type { Stated } from "./stated.ts";
import type { UnitsBill } from "./units-bill.ts";

/** Many clients leave at the last word of an answer, just before its usage. */
const SHORT_GRACE_MS = 2 * SECOND_MS;

/** What any call with a receipt has, whatever it is charged for. */
export interface CallBilling {
  readonly ledgers: CallLedgers;
  readonly stated: Stated;
  readonly units: UnitsBill | undefined;
}

/** An admitted call that spends tokens: its cap, and its holds until its bill replaces them. */
export class MeteredCall {
  readonly bill: CallBill;
  /** The cap that Headgate writes in, if it does. */
  readonly capTokens: number | undefined;
  readonly #ledgers: CallLedgers;
  readonly #units: UnitsBill | undefined;
  readonly #services: Services;
  readonly #incoming: Incoming;
  readonly #admitted: Admitted;
  readonly #estimate: Estimate;
  readonly #readsIds: boolean;
  /** The charge that it was last settled with, and how many there have been. */
  #settled: { readonly charge: string; readonly sequence: number; readonly work: Promise<unknown> } | undefined;
  /** Set while it is read without its client. */
  #stopReadingOn: (() => void) | undefined;

  constructor(
    services: Services,
    incoming: Incoming,
    admitted: Admitted,
    billing: CallBilling,
    call: ModelCall,
    readsIds: boolean,
  ) {
    const { estimate } = call;
    const limits = admitted.ledgers.flatMap(({ need }) => need.limits).filter(isMetered);
    // A limit that is only observed must not shorten anyone's output.
    const isAlwaysCapped = estimate.bound === "cap" && limits.some(({ mode }) => mode === "enforce");
    const limitsCapTokens = tightestCap(admitted.ledgers.map(({ granted }) => granted?.capTokens));
    this.capTokens = limitsCapTokens ?? (isAlwaysCapped ? estimate.outputTokens : undefined);
    this.#ledgers = billing.ledgers;
    this.#units = billing.units;
    this.#services = services;
    this.#incoming = incoming;
    this.#admitted = admitted;
    this.#estimate = estimate;
    this.#readsIds = readsIds;
    const lastPrompt = this.ledgers.find(({ need }) => need.scope === "key")?.granted?.lastPrompt;
    this.bill = new CallBill(incoming, call, billing.stated, { lastPrompt, mostOutputTokens: this.mostOutputTokens });

    // Where one ledger has lowered the cap, the others hold more than the call can cost, and would delay others for it.
    for (const ledger of this.ledgers) {
      if (ledger.granted?.capTokens === limitsCapTokens || !ledger.need.limits.some(boundsOutput)) continue;
      incoming.waitUntil(this.resize(ledger, this.mostOutputTokens));
    }
  }

  /** Those in which it holds tokens or dollars. */
  get ledgers(): readonly LedgerPart[] {
    return this.#ledgers.bearers;
  }

  get isCapped(): boolean {
    const { bound } = this.#estimate;
    return bound === "bounded" || bound === "own-cap" || this.capTokens !== undefined;
  }

  /** Over all its choices. */
  get mostOutputTokens(): number {
    return (this.capTokens ?? this.#estimate.outputTokens) * this.#estimate.choices;
  }

  /** Starts to read a reply, whose headers can be changed. */
  watch(response: Response): ReplyMeter {
    const { outputCap, receipt } = budgetHeaderNames(this.#incoming.policy.settings.brand);
    if (this.capTokens !== undefined) response.headers.set(outputCap, String(this.capTokens));
    // Here, so that a reply which is stored for a repeat has it too.
    if (this.#ledgers.call.isShown) response.headers.set(receipt, this.#ledgers.call.id);
    return this.bill.watch(response);
  }

  /** After each piece of a streamed reply. */
  noteProgress(): void {
    this.bill.noteProgress();
    if (this.#stopReadingOn && this.bill.isInputReported) this.#stopReadingOn();
  }

  /**
   * For a call whose client has left: resolves once it is no longer worth reading. Its usage may still come to all of its
   * hold, so it keeps that, and gives way altogether to the first call that needs the room.
   */
  async readOn(): Promise<void> {
    await pause(SHORT_GRACE_MS);
    if (this.#settled || this.bill.isInputReported) return;
    await new Promise<void>((resolve) => {
      this.#stopReadingOn = resolve;
      for (const ledger of this.#admitted.ledgers)
        if (ledger.isInOthersWay) ledger.untilWanted().then(resolve, asFailure);
    });
  }

  resize(ledger: LedgerPart, outputTokens: number): Promise<ResizeAnswer | ObjectFailure> {
    return ledger.resize({ estimate: this.#estimate, outputTokens, ifLapsed: this.ifLapsed(ledger) }).catch(asFailure);
  }

  /** What a ledger is to charge if this Worker dies now. */
  ifLapsed(ledger: LedgerPart): Charge {
    return this.#ledgers.ifLapsed(ledger, this.#billOf(this.bill.soFar(), this.#units?.soFar()));
  }

  /** A stream settles at its closing event. It does so again at its end only if a handler has stated another cost. */
  async settle(ending: CallEnding): Promise<void> {
    const { reading, pastPrompt } = this.bill;
    const bill = this.#billOf(this.bill.atEnd(ending, this.#ledgers.call.id), this.#units?.atEnd(ending));
    const [before, charge] = [this.#settled, JSON.stringify([bill.lines, bill.isEstimated])];
    if (before?.charge === charge) return void (await before.work);

    const sequence = (before?.sequence ?? 0) + 1;
    const prompt = pastPrompt && ([this.#estimate.model, pastPrompt] as const);
    const source = { readsIds: this.#readsIds, origin: this.bill.origin };
    const work = Promise.all([
      this.#ledgers.settle({ bill, sequence, prompt }),
      !before && reading && rememberIds(this.#services, this.#incoming, this.#admitted.caller, source, reading),
    ]);
    this.#settled = { charge, sequence, work };
    await work;
  }

  #billOf(costs: Costs, unitLines: readonly ChargeLine[] = []): Bill {
    return this.#ledgers.billOf({ ...costs, lines: [...costs.lines, ...unitLines] });
  }
}
