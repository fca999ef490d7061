import { SECOND_MS } from "../core/time.ts";
import type { Problem } from "../wire/problem.ts";
import { busy, receiverTooSlow } from "../wire/problems.ts";
import type { MemoryShare } from "./memory.ts";
import { SLICE_BYTES } from "./source.ts";

/** Codes that describe a closing but may not be sent. */
const UNSENDABLE_CLOSE_CODES = [1005, 1006, 1015];
const [GOING_AWAY, POLICY_VIOLATION, INTERNAL_ERROR, TRY_AGAIN_LATER] = [1001, 1008, 1011, 1013];

/** The runtime cannot be told to stop reading a WebSocket, so all that its receiver has not taken piles up here. */
const MOST_BACKLOG_BYTES = 16 * 2 ** 20;

/** An allowance for what the runtime keeps beside each message, which is most of a short one. */
const MESSAGE_OVERHEAD_BYTES = 256;

/** A closing goes behind the backlog. Its receiver has this long to get to it. */
const LINGER_MS = 20 * SECOND_MS;

/** The request that a WebSocket belongs to. */
export interface SocketHost {
  /** Runs once. `cause` is set if Headgate closed the socket. */
  onEnd(cause: Problem | undefined): Promise<void>;
  /** Nothing else frees what a receiver never takes. */
  abort(): void;
}

/** Passes a WebSocket's messages on both ways, which is the only way to learn when it ends, or to end it. */
export class SocketRelay {
  /** For the response. */
  readonly handedOver: WebSocket;
  readonly #sockets: readonly WebSocket[];
  readonly #share: MemoryShare;
  readonly #host: SocketHost;
  /** What has been sent since nothing last waited. */
  #sent = { messages: 0, bytes: 0 };
  #recount: ReturnType<typeof setTimeout> | undefined;
  #ended: Promise<void> | undefined;

  /** `share` holds the backlog. */
  constructor(origin: WebSocket, share: MemoryShare, host: SocketHost) {
    const { 0: handedOver, 1: client } = new WebSocketPair();
    this.handedOver = handedOver;
    this.#sockets = [origin, client];
    this.#share = share;
    this.#host = host;
    share.keepRequestAlive();
    void share.evicted.then(() => {
      this.cut(busy);
      return this.#dropBacklog();
    });
    this.#pipe(origin, client);
    this.#pipe(client, origin);
  }

  /** Closes both sides, and tells each why. */
  cut(cause: Problem): void {
    this.#close(cause.status >= 500 ? TRY_AGAIN_LATER : POLICY_VIOLATION, `${cause.code}: ${cause.detail}`, cause);
  }

  get #waitingBytes(): number {
    return this.#sockets.reduce((sum, { bufferedAmount }) => sum + (bufferedAmount ?? 0), 0);
  }

  #pipe(from: WebSocket, to: WebSocket): void {
    from.binaryType = "arraybuffer";
    from.accept();
    from.addEventListener("message", ({ data }) => to.readyState === WebSocket.OPEN && this.#send(to, data));
    from.addEventListener("close", ({ code, reason }) => this.#close(code, reason));
    from.addEventListener("error", () => this.#close(INTERNAL_ERROR, ""));
  }

  #send(to: WebSocket, data: string | ArrayBuffer): void {
    const bytes = typeof data === "string" ? Buffer.byteLength(data) : data.byteLength;
    if (this.#waitingBytes === 0) this.#sent = { messages: 0, bytes: 0 };
    this.#sent.messages++;
    this.#sent.bytes += bytes;
    const problem = this.#holdBacklog(bytes);
    if (problem) this.cut(problem);
    else to.send(data);
  }

  /** Fits the share to what waits, and to `moreBytes`. Nothing says when a backlog has gone, so it looks again later. */
  #holdBacklog(moreBytes: number): Problem | undefined {
    const overhead = (MESSAGE_OVERHEAD_BYTES * this.#sent.messages) / Math.max(this.#sent.bytes, 1);
    const bytes = (this.#waitingBytes + moreBytes) * (1 + overhead);
    if (bytes > MOST_BACKLOG_BYTES) return receiverTooSlow(MOST_BACKLOG_BYTES);
    // In whole slices, so that a socket which keeps up never touches the allowance.
    const change = bytes - (bytes % SLICE_BYTES) - this.#share.bytes;
    if (change !== 0 && !this.#share.grow(change)) return busy;
    if (this.#share.bytes > 0) this.#recount ??= setTimeout(() => this.#countAgain(), SECOND_MS);
    return undefined;
  }

  #countAgain(): void {
    this.#recount = undefined;
    this.#holdBacklog(0);
  }

  #close(code: number, reason: string, cause?: Problem): void {
    for (const socket of this.#sockets) {
      if (socket.readyState === WebSocket.OPEN)
        socket.close(UNSENDABLE_CLOSE_CODES.includes(code) ? GOING_AWAY : code, reason);
    }
    if (this.#ended) return;
    this.#ended = this.#host.onEnd(cause);
    if (this.#waitingBytes > 0) setTimeout(() => this.#dropBacklog(), LINGER_MS);
    else void this.#dropBacklog();
  }

  async #dropBacklog(): Promise<void> {
    await this.#ended;
    clearTimeout(this.#recount);
    this.#share.release();
    if (this.#waitingBytes > 0) this.#host.abort();
  }
}
