import type { Denial } from "../core/key-record.ts";
import type { Revisions } from "../core/takes.ts";
import type { Terms } from "../core/terms.ts";
import type { KeyProfile, Membership } from "../objects/key/credentials.ts";
import { partitionKey } from "../wire/api-key.ts";
import type { Use } from "./permissions.ts";

/** A credential or an outside identity, and the last that this isolate heard of it. */
export interface Account {
  readonly id: string;
  readonly pk: string;
  /** Set for a managed key, whose object checks it again with each call. */
  readonly digest: string | undefined;
  profile: KeyProfile | Denial | undefined;
  /** Beside a denial, for the calls that an expired credential still has running. */
  isSuspended?: boolean;
  /** When the call that brought `profile` was made. */
  askedAtMs: number;
  /** Its usage is kept. In passthrough, that waits until the origin has accepted it. */
  isUsageKept: boolean;
}

export function newAccount(id: string, digest: string | undefined, isUsageKept: boolean): Account {
  return { id, pk: partitionKey(id), digest, profile: undefined, askedAtMs: 0, isUsageKept };
}

/** Its time may have run out since its object last answered. */
export function hasExpired({ profile }: Account, nowMs: number): boolean {
  return typeof profile === "object" ? profile.validUntilMs <= nowMs : profile === "expired";
}

/** Who a request is from, as far as its credential tells. */
export interface Claimant {
  readonly account: Account;
  /** What the origin's or the operator's own authentication says. A managed key's record says that itself. */
  readonly org?: string;
  readonly tier?: string;
  readonly user?: string;
  /** What its key must permit. */
  readonly use?: Use;
  /** On a public route the caller is only an address, and has no key or organization to ask. */
  readonly isPublic?: boolean;
}

/** A claimant, with the terms that it has by what this isolate knows now. */
export interface Caller extends Omit<Claimant, "tier"> {
  readonly claimant: Claimant;
  readonly org: string;
  readonly terms: Terms;
  readonly revisions: Revisions;
  /** Its organization did not answer when it was last asked, so its terms may be old ones. */
  readonly isOrgDown: boolean;
  /** Set when the key's own copy of its membership is out of date. */
  readonly newMembership: Membership | undefined;
}
