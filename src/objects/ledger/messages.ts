import type { Charge } from "../../core/charge.ts";
import type { Estimate } from "../../core/estimate.ts";
import type { Ask, Judgement } from "../../core/judge.ts";
import type { Counter, Limit, Standing } from "../../core/limit.ts";
import type { PastPrompt } from "../../core/past-prompt.ts";
import type { Bill } from "../../core/receipt.ts";
import type { Departure } from "../../core/recent-count.ts";
import type { Units } from "../../core/units.ts";
import type { LedgerOwner } from "../../wire/alert.ts";
import type { Moment } from "./books.ts";

/** What a Worker and a ledger say to each other. */

/** What a request adds to its key's usage. */
export interface RequestUsage {
  readonly units?: Units;
  /** No customer pays for it. */
  readonly isFree?: boolean;
}

/** What both a reservation and its end say, since the first may never arrive, and an object that sleeps forgets it. */
interface LedgerRequest extends RequestUsage {
  /** Made by the caller, so that it can end a reservation whose answer it never got. */
  readonly id: string;
  readonly limits: readonly Limit[];
  /** The organization that it is made for. */
  readonly org?: string;
  /** For a ledger that need not last: how long from now its counts matter. */
  readonly keepMs?: number;
  /** For the alerts of a ledger whose name does not say whose it is. */
  readonly owner?: LedgerOwner;
}

/** A request's claim on all the limits of one scope. */
export interface Reservation extends LedgerRequest, Ask {
  /** Only judge it, and take nothing. */
  readonly isTrial: boolean;
  /** Set for a call that has waited, and now gives up its place in the line. */
  readonly waitId?: string;
  /** For the ledger that will write the call's receipt: its bill, with nothing on it yet. */
  readonly bill?: Bill;
}

/** A metered call's wish to hear when other calls are no longer in its way. */
export interface Wait {
  readonly id: string;
  readonly limits: readonly Limit[];
  readonly estimate: Estimate;
  readonly longestMs: number;
}

export interface LimitVerdict extends Judgement {
  /** With the request itself, if it was admitted, but without the tokens or dollars that it holds. */
  readonly standing: Standing;
  /** For tokens or dollars that a sliding window refused, so that a Worker can tell the wait for a call of any size. */
  readonly departures?: readonly Departure[];
}

export interface ReservationAnswer {
  /** One for each limit, in order. */
  readonly verdicts: readonly LimitVerdict[];
  /** It was counted and held. Otherwise nothing was. */
  readonly isTaken: boolean;
  readonly countedAt?: Moment;
  /** The cap that must be written into the call. */
  readonly capTokens?: number;
  /** How much output, over all choices, the hold covers under every limit that can refuse. */
  readonly coveredTokens: number;
  /** From a key's ledger: that of its last exact call to the same model. */
  readonly lastPrompt?: PastPrompt;
  /** What bears on its alerts if this answer stands. Only the Worker knows whether it asked under old terms. */
  readonly alertCauses?: readonly AlertCause[];
}

/** How much of a limit is used, or that it has refused a request. */
export interface AlertCause {
  readonly standing: Standing;
  readonly isRefused?: boolean;
}

/** A running call's wish to hold for more output, or for less. */
export interface Resize {
  readonly estimate: Estimate;
  readonly limits: readonly Limit[];
  readonly outputTokens: number;
  readonly ifLapsed: Charge;
}

export interface ResizeAnswer {
  readonly coveredTokens: number;
  /** The limit that kept it from covering all that was asked, with the call's own hold among what is held. */
  readonly tightest?: Standing;
}

/** The end of a reservation. It is safe to send twice. */
export interface Ending extends LedgerRequest {
  /** The request was refused after all, and gets back all that it took. */
  readonly isRefused?: boolean;
  /** For a reservation that was never answered, so that it may be missing or yet to arrive: when it was made. */
  readonly unconfirmedAtMs?: number;
  /** For the ledger that writes the call's receipt. */
  readonly settlement?: Settlement;
  /** With this it ends nothing, and only gives back what the request counted against `limits`. */
  readonly waiver?: Waiver;
  /** With these it ends nothing either, and only says that the reservation's answer stands. */
  readonly alertCauses?: readonly AlertCause[];
}

/** For a request that was admitted, and then failed through no fault of its client's. */
export interface Waiver {
  /** The ledger may have slept since, and forgotten. */
  readonly countedAt: Moment;
  readonly atMs: number;
}

export interface Settlement {
  readonly bill: Bill;
  /** From 1. A handler may state another cost after a stream's closing event. */
  readonly sequence: number;
  /** Of a call whose usage is exact. */
  readonly prompt?: readonly [askedModel: string, prompt: PastPrompt];
  /** How long the answer may wait for the call's other ledgers. */
  readonly longestMs: number;
}

/** A charge for a ledger that did not write the receipt. It is safe to send twice. */
export type Posting = (HoldPosting | Transfer) & Pick<Reservation, "owner">;

export interface HoldPosting {
  /**
   * - `final`: the receipt, which takes the place of the hold.
   * - `lapsed`: the receipt of a call that may still run. It is charged when the hold lapses here too.
   * - `pending`: the Worker's word for a receipt that has yet to arrive. It frees the hold, and counts until then.
   */
  readonly kind: "final" | "lapsed" | "pending";
  readonly id: string;
  readonly charge: Charge;
  /** When the receipt was written. Windows that go by the second count it then, which is where a refund looks for it. */
  readonly atMs?: number;
}

/** An amount, up or down, for which there is no hold. It is booked once for each id. */
export interface Transfer {
  readonly kind: "transfer";
  readonly id: string;
  readonly charge: Charge;
  readonly limits: readonly Counter[];
  readonly day: number;
  /** The day whose invoice it changes. Missing for a correction, which goes on today's. */
  readonly billedDay?: number;
  /** For windows that count by the second. Missing for now. */
  readonly atMs?: number;
}
