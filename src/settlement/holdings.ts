import type { Admitted } from "../admission/admit.ts";
import type { Findings } from "../admission/objections.ts";
import { newLease, type Services } from "../admission/services.ts";
import type { SlotPart } from "../admission/slot-part.ts";
import { ClientWatch, LONGEST_GRACE_MS } from "../bodies/client-watch.ts";
import { endpointIdAt, endpointIdIn } from "../bodies/webhook-bodies.ts";
import { countsRunning } from "../core/limit.ts";
import type { ReplyMeter } from "../metering/meter.ts";
import type { Origin } from "../policy/origin.ts";
import type { Incoming } from "../request/incoming.ts";
import type { KeptLease } from "../rpc/kept-lease.ts";
import { CallLedgers } from "./call-ledgers.ts";
import { type CallEnding, whetherItRan } from "./ending.ts";
import { type CallBilling, MeteredCall } from "./metered-call.ts";
import { Stated } from "./stated.ts";
import { UnitsBill } from "./units-bill.ts";
import { UnitsCall } from "./units-call.ts";

/** A reply with its whole body, if that was read. */
export interface SeenReply {
  readonly response: Response;
  readonly bytes: Uint8Array | undefined;
}

/** All that an admitted request holds. However the request ends, `end` frees each of them. */
export class Holdings {
  readonly metered: MeteredCall | undefined;
  readonly #billing: CallBilling | undefined;
  /** Set for any call with a receipt. */
  readonly #billed: MeteredCall | UnitsCall | undefined;
  readonly #services: Services;
  readonly #incoming: Incoming;
  readonly #admitted: Admitted;
  /** Deleting a webhook endpoint reserves nothing, but its answer must be heard even if the client leaves. */
  readonly #deletion: KeptLease | undefined;
  #slot: SlotPart | undefined;

  constructor(services: Services, incoming: Incoming, admitted: Admitted, { route }: Findings) {
    const { modelCall: call } = admitted;
    // An odd spelling may delete nothing and still get a 2xx, so it frees nothing.
    const deletes = !admitted.caller.isPublic && incoming.policy.routes.webhooks.delete.matchAsSpelled(incoming.target);
    const billing = billingOf(incoming, admitted);
    this.metered = call && billing && new MeteredCall(services, incoming, admitted, billing, call, route.readsIds);
    const billed = this.metered ?? (billing?.units && new UnitsCall(billing.ledgers, billing.units));
    this.#billing = billing;
    this.#billed = billed;
    this.#services = services;
    this.#incoming = incoming;
    this.#admitted = admitted;
    this.#deletion = deletes ? newLease(services, incoming, "webhooks") : undefined;
    this.#slot = admitted.slot;
    for (const ledger of admitted.ledgers) ledger.keepRenewing(billed && (() => billed.ifLapsed(ledger)));
  }

  /** Where a handler leaves what the call cost. */
  get stated(): Stated | undefined {
    return this.#billing?.stated;
  }

  /** Whether anything lasts until the reply ends. */
  get spansReply(): boolean {
    return this.#slot?.kind === "streams" || this.#admitted.ledgers.some(({ isHeld }) => isHeld);
  }

  /** Whether anything depends on what the origin answers. */
  get awaitsAnswer(): boolean {
    const { claim } = this.#admitted;
    return (
      (claim ?? this.#deletion) !== undefined || this.#slot?.kind === "webhooks" || this.#billed instanceof UnitsCall
    );
  }

  get hasStreamSlot(): boolean {
    return this.#slot?.kind === "streams";
  }

  /** The origin may go on once the client has left: for an answer that must be heard, or for a call's usage. */
  watchClient(): ClientWatch {
    const { request, policy } = this.#incoming;
    if (this.awaitsAnswer) return new ClientWatch(request.signal, LONGEST_GRACE_MS);
    const { metered } = this;
    if (!metered || policy.settings.budget?.onDisconnect === "close") return new ClientWatch(request.signal, 0);
    const client = new ClientWatch(request.signal, LONGEST_GRACE_MS);
    client.onLeft(() => void metered.readOn().then(() => client.abandon()));
    return client;
  }

  /** The origin that has the call now is the one that its receipt names, and whose prices apply. */
  noteOrigin(origin: Origin | undefined): void {
    if (this.#billing) this.#billing.ledgers.origin = origin?.name;
    this.metered?.bill.startAt(origin);
  }

  /** Starts to read a reply, whose headers can be changed. */
  watch(response: Response): ReplyMeter | undefined {
    this.#billing?.units?.watch(response);
    return this.metered?.watch(response);
  }

  /** A WebSocket has no usage to read, but its handshake can state units. */
  watchUpgrade(headers: Headers): void {
    this.#billing?.units?.watch({ headers, status: 101 });
  }

  /** For a stream that showed what it is only by its answer. */
  addSlot(slot: SlotPart): void {
    slot.keepRenewing();
    this.#slot = slot;
  }

  async end(ending: CallEnding, reply?: SeenReply): Promise<void> {
    await Promise.all([this.endReply(ending), this.endAnswer(ending, reply)]);
  }

  /** Ends what lasts until the reply does: holds, and a stream's slot. */
  async endReply(ending: CallEnding): Promise<void> {
    await Promise.all([
      ...(this.#billed ? [this.#billed.settle(ending)] : this.#admitted.ledgers.map((ledger) => ledger.release())),
      this.hasStreamSlot && this.#slot?.release(),
    ]);
  }

  /** Ends what depends on the origin's answer: the claim on an `Idempotency-Key`, the count of webhook endpoints, and units. */
  async endAnswer(ending: CallEnding, reply?: SeenReply): Promise<void> {
    await Promise.all([this.#endClaim(ending, reply), this.#countEndpoint(reply), this.#settleUnits(ending)]);
  }

  /** So that the reply's own headers show its charge. A receipt ends all of a call's holds, so a place among calls at once delays it. */
  #settleUnits(ending: CallEnding): Promise<void> | undefined {
    if (this.metered || !this.#billing?.units?.isKnown) return undefined;
    const keepsPlace = this.#admitted.ledgers.some(({ need }) => need.limits.some(countsRunning));
    return keepsPlace ? undefined : this.#billed?.settle(ending);
  }

  #endClaim(ending: CallEnding, reply: SeenReply | undefined): Promise<void> | undefined {
    const { claim } = this.#admitted;
    if (!claim) return undefined;
    const ran = whetherItRan(ending, this.metered?.bill.hasUsage ?? false);
    if (ran === "did-not") return claim.release();
    const maxBytes = this.#incoming.policy.settings.idempotency?.maxReplyBytes ?? 0;
    if (ran === "unknown" || !reply?.bytes || reply.bytes.length > maxBytes) return claim.finish(undefined);
    const headers = [...reply.response.headers].filter(([name]) => name !== "content-length");
    return claim.finish({ status: reply.response.status, headers, body: reply.bytes });
  }

  #countEndpoint(reply: SeenReply | undefined): Promise<void> | undefined {
    const done = reply?.response.ok ? reply : undefined;
    if (this.#deletion) {
      const id = done && endpointIdAt(this.#incoming.target.path);
      const { organization } = this.#services.links;
      return this.#deletion.finish(
        id ? organization.notice(this.#admitted.caller.org, "removeEndpoint", id, Date.now()) : undefined,
      );
    }
    if (this.#slot?.kind !== "webhooks") return undefined;
    if (!done) return this.#slot.release();
    const id = (done.bytes && endpointIdIn(done.bytes)) ?? endpointIdAt(done.response.headers.get("location") ?? "");
    // An endpoint with no id still counts. The operator can replace the list.
    return this.#slot.release({ id: id ?? `unnamed_${crypto.randomUUID()}`, createdAtMs: Date.now() });
  }
}

function billingOf(incoming: Incoming, { call, ledgers, units }: Admitted): CallBilling | undefined {
  if (!call) return undefined;
  const stated = new Stated();
  return {
    ledgers: new CallLedgers(call, ledgers, incoming.policy.settings.outage.deadlineMs),
    stated,
    units: units?.hasReceipt ? new UnitsBill(incoming, call, units, stated) : undefined,
  };
}
