import { isAnonymousId, KEY_ID, partitionKey } from "./api-key.ts";

/** A receipt's or a refusal's id: `<kind>_<time><random>_<handle>`. It sorts by time, and leads to its caller. */
const TRACEABLE_ID = /^(rcpt|req)_([0-9a-f]{11})[0-9a-f]{12}(?:_((?:key|ip|pk)_[0-9a-f]{24}))?$/;

const TIME_DIGITS = 11;
const RANDOM_DIGITS = 12;

export type IdKind = "rcpt" | "req";

export interface Trace {
  readonly kind: IdKind;
  readonly atMs: number;
  /** Missing if the request had no known caller. */
  readonly handle: string | undefined;
}

export function newTraceableId(kind: IdKind, callerId: string | undefined, nowMs: number): string {
  // The last digits of a UUID are all random.
  const id = firstIdAt(kind, nowMs) + crypto.randomUUID().slice(-RANDOM_DIGITS);
  return callerId === undefined ? id : `${id}_${handleOf(callerId)}`;
}

/** Every id from that time on sorts after this. */
export function firstIdAt(kind: IdKind, timeMs: number): string {
  const clamped = Math.min(Math.max(0, timeMs), 16 ** TIME_DIGITS - 1);
  // A number this large is a float, whose digits take far longer to write.
  return `${kind}_${BigInt(Math.floor(clamped)).toString(16).padStart(TIME_DIGITS, "0")}`;
}

export function traceOf(id: string): Trace | undefined {
  const [, kind, time = "", handle] = TRACEABLE_ID.exec(id) ?? [];
  return kind ? { kind: kind as IdKind, atMs: Number.parseInt(time, 16), handle } : undefined;
}

/** The id in whatever was pasted, such as a header line or a refusal's body. Headgate's own wins over a lookalike. */
export function idIn(pasted: string): string | undefined {
  const found = pasted.match(/\b(?:rcpt|req)_\w{1,100}/g);
  return found?.find(traceOf) ?? found?.[0];
}

/** An id from an `auth` function may be private, or even the credential, so only its digest goes out. */
export function handleOf(callerId: string): string {
  return isOwnHandle(callerId) ? callerId : `pk_${Buffer.from(partitionKey(callerId), "base64").toString("hex")}`;
}

export function isOwnHandle(callerId: string): boolean {
  return KEY_ID.test(callerId) || isAnonymousId(callerId);
}
