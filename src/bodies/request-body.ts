import type { Context } from "hono";
import { MINUTE_MS, SECOND_MS } from "../core/time.ts";
import type { Runtime } from "../objects/bindings.ts";
import type { Problem } from "../wire/problem.ts";
import { busy, requestTooLarge, unreadableBody } from "../wire/problems.ts";
import { collect } from "./collect.ts";
import { DECODERS } from "./compression.ts";
import { drain, isFromConnection, SELF_DRAINING_BYTES } from "./drain.ts";
import { BYTES_PER_VALUE, noteEffort, whyOverworked } from "./effort.ts";
import { HeldBody } from "./held-body.ts";
import { MemoryShare, SMALL_BODY_BYTES, TRIFLING_BYTES } from "./memory.ts";
import { isEncoded } from "./reply-body.ts";
import { discard, Source, withLength } from "./source.ts";

const UPLOAD_SILENCE_MS = 30 * SECOND_MS;
const UPLOAD_DEADLINE_MS = 2 * MINUTE_MS;

/** A request's body: left to stream, read into memory, or drained for a refusal. */
export class RequestBody {
  /**
   * It came with a GET. The runtime lets such a body go on only inside a copy of its own request, so it is read from a
   * clone and cannot be changed.
   */
  readonly isFixed: boolean;
  readonly isPresent: boolean;
  /** It says that it is too large to read for nothing. */
  readonly isLarge: boolean;
  readonly #context: Context;
  readonly #request: Request;
  readonly #declaredBytes: number | undefined;
  /** Set if reading it was given up part-way. */
  #rest: Source | undefined;
  #share: MemoryShare | undefined;
  #isFromConnection = false;
  #isLost = false;
  #held: HeldBody | undefined;
  /** Who is charged for the work on it. Missing if that is too little to count. */
  #payer: string | undefined;
  #isDecoded = false;

  constructor(context: Context) {
    this.#context = context;
    this.#request = context.req.raw;
    const { method, body, headers } = this.#request;
    const length = body ? headers.get("content-length") : "0";
    this.isFixed = body !== null && (method === "GET" || method === "HEAD");
    this.#declaredBytes = length === null ? undefined : Number(length);
    this.isPresent = this.#declaredBytes !== 0;
    this.isLarge = Number(length) > SMALL_BODY_BYTES;
  }

  /** It is large, or does not say how large it is once decoded. */
  get mayBeLarge(): boolean {
    return this.isPresent && (this.isLarge || this.#declaredBytes === undefined || isEncoded(this.#request.headers));
  }

  /** Missing unless it was read. */
  get held(): HeldBody | undefined {
    return this.#held;
  }

  /** What is held is no longer in the request's `Content-Encoding`. */
  get isDecoded(): boolean {
    return this.#isDecoded && !this.isFixed;
  }

  /** Keep no reference to these across an `await`, or they outlive their share of memory. */
  get bytes(): Uint8Array {
    return this.#held?.bytes ?? new Uint8Array();
  }

  /** Whether `send` gives anything other than the request's own stream. */
  get isTouched(): boolean {
    return !this.isFixed && (this.#held ?? this.#rest) !== undefined;
  }

  /** Part of it is gone, so it cannot be sent on. */
  get isLost(): boolean {
    return this.#held?.isLost ?? this.#isLost;
  }

  /** Hands it over to the origin, once, however much of it was read. A fixed one stays in its request: `undefined`. */
  async send(): Promise<Uint8Array | ReadableStream<Uint8Array> | null | undefined> {
    if (!this.isPresent && !this.#held?.length) return null;
    if (this.isFixed) {
      this.forget();
      this.#rest?.stop(new Error("The request has its own copy."));
      return undefined;
    }
    if (this.#rest) return withLength(this.#rest.toStream(), this.#declaredBytes);
    if (!this.#held) return this.#stream();
    const { length } = this.#held;
    const sent = this.#held.send("origin");
    return sent instanceof ReadableStream ? withLength(sent, length) : sent;
  }

  /** Readies it for another origin. Only an empty body or one that was kept can go twice. */
  rewind(): boolean {
    return !this.isPresent || (!this.isFixed && this.#held?.rewind() === true);
  }

  /** Why a fixed body cannot go to another server. The runtime would drop it in silence. */
  async whyUnsendable(): Promise<Problem | undefined> {
    if (!this.isPresent) return undefined;
    if (this.#request.bodyUsed) return unreadableBody("This route cannot take a GET with a body. Use POST.");
    if (this.#declaredBytes !== undefined) return undefined;
    const source = new Source(this.#request.clone().body as ReadableStream<Uint8Array>, UPLOAD_SILENCE_MS);
    const isEmpty = await source.read().then(
      (chunk) => chunk === undefined,
      () => false,
    );
    source.stop(new Error("Its start was enough."));
    return isEmpty ? undefined : unreadableBody("A GET with a body must have a Content-Length.");
  }

  /** Reads it into memory. That, and the work on it, are charged to `owner`. */
  async read(runtime: Runtime, owner: string, allowedBytes: number): Promise<Problem | undefined> {
    // A clone's bytes are in memory twice.
    const maxBytes = this.isFixed ? Math.min(allowedBytes, SMALL_BODY_BYTES) : allowedBytes;
    if ((this.#declaredBytes ?? 0) > maxBytes) return requestTooLarge(maxBytes);
    if (this.mayBeLarge || (this.#declaredBytes ?? 0) > TRIFLING_BYTES) this.#payer = owner;
    const early = whyOverworked(this.#payer);
    if (early) return early;
    const stream = await this.#stream();
    if (!stream) return undefined;

    this.#isFromConnection = this.#needsDraining && isFromConnection(stream);
    this.#share = new MemoryShare(owner, runtime);
    const source = new Source(stream, UPLOAD_SILENCE_MS);
    source.allow(UPLOAD_SILENCE_MS, UPLOAD_DEADLINE_MS);
    const collected = await collect(source, this.#share, maxBytes, this.#declaredBytes);
    if (collected instanceof HeldBody) {
      this.#held = collected;
      collected.allowEviction();
      // Bodies that arrived together were all let in before any had been counted.
      const late = whyOverworked(this.#payer);
      noteEffort(this.#payer, collected.length);
      return late;
    }
    const { failure } = collected;
    // What is passed on unread may take as long as it needs.
    source.allow(UPLOAD_SILENCE_MS);
    this.#rest = source;
    this.#isLost = failure === "broken" || failure === "evicted";
    if (failure === "too-large") noteEffort(this.#payer, maxBytes);
    if (failure === "broken") return unreadableBody("The request's body broke off, or was sent too slowly.");
    return failure === "too-large" ? requestTooLarge(maxBytes) : busy;
  }

  /** Gives up what was read in vain, for a request that will be refused. */
  forget(): void {
    this.#rest?.forgetUnread();
    this.release();
  }

  /** Undoes the `Content-Encoding` of what was read, so that the origin is sent exactly what was judged. */
  decode(maxBytes: number): Problem | undefined {
    const encoding = this.#request.headers.get("content-encoding")?.trim().toLowerCase() || "identity";
    if (!this.#held?.length || encoding === "identity") return undefined;
    const decoder = DECODERS.get(encoding);
    if (!decoder) return unreadableBody(`A body may be compressed with one of ${[...DECODERS.keys()].join(", ")}.`);
    try {
      const plain = decoder.whole(this.bytes, { maxOutputLength: maxBytes });
      noteEffort(this.#payer, plain.length);
      this.#isDecoded = this.#held.replace([plain]);
      return this.#isDecoded ? undefined : busy;
    } catch (error) {
      // It may have broken at its very end.
      noteEffort(this.#payer, maxBytes);
      return error instanceof RangeError
        ? requestTooLarge(maxBytes)
        : unreadableBody(`The body is not valid ${encoding}.`);
    }
  }

  noteScanned(values: number): void {
    noteEffort(this.#payer, values * BYTES_PER_VALUE);
  }

  /** Gives back the memory of whatever was not sent on. */
  release(): void {
    this.#held?.release();
    this.#share?.release();
  }

  /** Gives the body up for a refusal. If its client may still be sending, it returns the work of reading on. */
  refuse(): Promise<void> | undefined {
    this.forget();
    // Or what is drained from the clone would pile up here.
    if (this.#rest && this.isFixed) discard(this.#request.body);
    if (this.#rest) return this.#isFromConnection ? drain(this.#rest) : undefined;
    const { body, bodyUsed } = this.#request;
    const isWaiting = body && !bodyUsed && !body.locked && this.#needsDraining && isFromConnection(body);
    return isWaiting ? drain(new Source(body, UPLOAD_SILENCE_MS)) : undefined;
  }

  /** Earlier middleware or the auth function may have read the body, and then Hono has kept it. */
  async #stream(): Promise<ReadableStream<Uint8Array> | null> {
    if (this.#request.bodyUsed) return new Response(await this.#context.req.arrayBuffer()).body;
    return (this.isFixed ? this.#request.clone() : this.#request).body;
  }

  get #needsDraining(): boolean {
    return (this.#declaredBytes ?? Number.POSITIVE_INFINITY) > SELF_DRAINING_BYTES;
  }
}
