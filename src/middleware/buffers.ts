import { Leases, RENEW_EVERY_MS } from "../core/leases.ts";

/** Forwarding or rewriting a body copies it for a moment, so this leaves room for twice as much in 128 MB. */
const ISOLATE_BYTES = 40 * 2 ** 20;

/** Requests cannot take the last of it, which is for the replies of calls that are already running. */
const REQUEST_BYTES = 34 * 2 ** 20;

/** Nor can one caller take it all, as by stalling its uploads. */
const CALLER_BYTES = 24 * 2 ** 20;

/** Leases, so that the share of a request that the runtime killed comes back. */
const shares = new Leases<{ readonly callerId: string; readonly bytes: number }>(new Map());

export type Purpose = "request" | "reply";

/** One request's part of the memory that an isolate may spend on bodies. */
export class BufferShare {
  readonly #id = crypto.randomUUID();
  readonly #renewal = setInterval(() => shares.renew(this.#id, Date.now()), RENEW_EVERY_MS);
  readonly #released = Promise.withResolvers<void>();
  readonly #callerId: string;
  #bytes = 0;

  constructor(callerId: string) {
    this.#callerId = callerId;
  }

  /** The request waits for this, so that a disconnect does not end it before it has given its share back. */
  get released(): Promise<void> {
    return this.#released.promise;
  }

  get bytes(): number {
    return this.#bytes;
  }

  /** Takes more of the allowance, unless there is not that much left. */
  grow(moreBytes: number, purpose: Purpose): boolean {
    const nowMs = Date.now();
    let [isolateBytes, callerBytes] = [moreBytes, moreBytes];
    for (const { callerId, bytes } of shares.open(nowMs).values()) {
      isolateBytes += bytes;
      if (callerId === this.#callerId) callerBytes += bytes;
    }
    if (callerBytes > CALLER_BYTES || isolateBytes > (purpose === "request" ? REQUEST_BYTES : ISOLATE_BYTES))
      return false;
    this.#bytes += moreBytes;
    return shares.reserve(this.#id, { callerId: this.#callerId, bytes: this.#bytes }, nowMs);
  }

  release(): void {
    clearInterval(this.#renewal);
    shares.end(this.#id, false, Date.now());
    this.#released.resolve();
  }
}
