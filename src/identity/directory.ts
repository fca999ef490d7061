import QuickLRU from "quick-lru";
import { NO_OVERRIDES } from "../core/amounts.ts";
import { BLANK_ORG, type OrgRecord } from "../core/org-record.ts";
import { type KeySettings, termsAt } from "../core/terms.ts";
import { isWithin, MINUTE_MS, SECOND_MS } from "../core/time.ts";
import type { Bindings, Runtime } from "../objects/bindings.ts";
import { isSameMembership } from "../objects/key/credentials.ts";
import type { KeyAnswer, KeyCall } from "../objects/key.ts";
import type { ReservationAnswer } from "../objects/ledger/messages.ts";
import type { OrgAnswer, OrgCall } from "../objects/organization.ts";
import type { CompiledPolicy } from "../policy/compile.ts";
import type { Incoming } from "../request/incoming.ts";
import { Batcher } from "../rpc/batcher.ts";
import { asFailure } from "../rpc/failure.ts";
import type { Links } from "../rpc/links.ts";
import type { Problem } from "../wire/problem.ts";
import { authUnavailable, invalidApiKey, suspended } from "../wire/problems.ts";
import { type Account, type Caller, type Claimant, hasExpired } from "./caller.ts";
import { whyForbidden } from "./permissions.ts";

/** Under the 5 s within which any change must hold. */
const FRESH_MS = 4.5 * SECOND_MS;

/** How long a managed key is taken on this isolate's word while its object is down. */
const OUTAGE_TRUST_MS = MINUTE_MS;

const ACCOUNTS = 10_000;
const ORGS = 10_000;

interface KnownOrg {
  readonly record: OrgRecord | undefined;
  readonly askedAtMs: number;
  readonly isDown?: true;
}

/** Which of a caller's two records to ask for. */
export interface Records {
  readonly key: boolean;
  readonly org: boolean;
}

/** What this isolate knows of keys and organizations. Every call to one of them refreshes that. */
export class Directory {
  /** By the digest of a credential, or by an outside id. */
  readonly accounts = new QuickLRU<string, Account>({ maxSize: ACCOUNTS });
  readonly #orgs = new QuickLRU<string, KnownOrg>({ maxSize: ORGS });
  readonly #keyCalls: Batcher<"HEADGATE_KEY", KeyCall, KeyAnswer>;
  readonly #orgCalls: Batcher<"HEADGATE_ORGANIZATION", OrgCall, OrgAnswer>;

  constructor(links: Links) {
    this.#keyCalls = new Batcher(links.key, (key, calls) => key.reserve(calls));
    this.#orgCalls = new Batcher(links.organization, (organization, calls) => organization.reserve(calls));
  }

  /** Works out a caller's terms from what is known, however old that is. It asks nobody. */
  callerOf(policy: CompiledPolicy, claimant: Claimant): Caller | Problem {
    const { account, use } = claimant;
    const { profile } = account;
    const nowMs = Date.now();
    if (typeof profile === "string") return invalidApiKey(profile);
    // A caller that something else authenticates can go on without its record, unless that may hold scopes.
    if (!profile && (account.digest || (use && policy.settings.scopes))) return authUnavailable;
    if (hasExpired(account, nowMs)) return invalidApiKey("expired");

    const org = this.#orgOf(claimant) ?? account.id;
    // The key's copy serves an isolate that has not asked the organization yet, or cannot reach it.
    const copy = profile && (profile.membership.org ?? org) === org ? profile.membership.orgRecord : undefined;
    const known = this.#orgs.get(org);
    const orgRecord = latestOf(known, copy);
    if (profile?.isSuspended || orgRecord.isSuspended) return suspended;

    const { limits, temporary, isSelfMade }: KeySettings = profile ?? NO_OVERRIDES;
    const tier = profile?.tier ?? claimant.tier;
    const terms = termsAt(policy.rules, { limits, temporary, tier, isSelfMade }, orgRecord, nowMs, tier);
    const forbidden = use && whyForbidden(policy, terms, use);
    if (forbidden) return forbidden;

    const membership = { org, tier: claimant.tier, orgRecord };
    return {
      claimant,
      account,
      user: claimant.user,
      isPublic: claimant.isPublic,
      org,
      terms,
      revisions: [profile?.revision ?? 0, orgRecord.revision, policy.revision],
      isOrgDown: known?.isDown ?? false,
      newMembership: profile && isSameMembership(profile.membership, membership) ? undefined : membership,
    };
  }

  /** False for a managed key whose object has not answered for too long. */
  isTrusted({ digest, askedAtMs }: Account): boolean {
    return digest === undefined || isWithin(askedAtMs, OUTAGE_TRUST_MS, Date.now());
  }

  /** The records that were last asked for more than `freshMs` ago. */
  stale(env: Bindings, claimant: Claimant, freshMs: number = FRESH_MS): Records {
    // Records come from the admin API, which cannot run without both bindings.
    if (claimant.isPublic || !env.HEADGATE_KEY) return { key: false, org: false };
    const nowMs = Date.now();
    const org = env.HEADGATE_ORGANIZATION && this.#orgOf(claimant);
    return {
      key: !isWithin(claimant.account.askedAtMs, freshMs, nowMs),
      org: org !== undefined && !isWithin(this.#orgs.get(org)?.askedAtMs ?? 0, freshMs, nowMs),
    };
  }

  /** Asks for records, and spends nothing. A failure is logged, and leaves what was known. */
  async refresh(incoming: Incoming, claimant: Claimant, records: Records): Promise<void> {
    const { account } = claimant;
    const org = this.#orgOf(claimant);
    const report = (error: unknown, isOpen: boolean): void =>
      incoming.journal.failed("auth", isOpen ? "open" : "closed", asFailure(error));
    await Promise.all([
      records.key && this.askKey(incoming, account, {}).catch((error) => report(error, this.isTrusted(account))),
      records.org && org !== undefined && this.askOrg(incoming, org, {}).catch((error) => report(error, true)),
    ]);
  }

  /** Asks an organization, or in an outage goes by what it last said. */
  async isSuspended(runtime: Runtime, org: string): Promise<boolean> {
    await this.askOrg(runtime, org, {}).catch(asFailure);
    return this.#orgs.get(org)?.record?.isSuspended ?? false;
  }

  /** @throws {ObjectFailure} */
  async askKey(runtime: Runtime, account: Account, call: KeyCall): Promise<ReservationAnswer | undefined> {
    const askedAtMs = Date.now();
    const asking = this.#keyCalls.submit(runtime, account.id, { ...call, digest: account.digest });
    const { profile, isSuspended, reserved } = await asking.catch((error: unknown) => {
      // A caller that something else authenticates goes on without its overrides, and does not wait for them each time.
      if (account.digest === undefined) account.askedAtMs = askedAtMs;
      throw error;
    });
    account.profile = profile;
    account.isSuspended = isSuspended;
    account.askedAtMs = askedAtMs;
    account.isUsageKept ||= typeof profile !== "string" && profile.isUsageKept;
    return reserved;
  }

  /** @throws {ObjectFailure} and then keeps the old record, which is not asked for again until it would be stale. */
  async askOrg(runtime: Runtime, org: string, call: OrgCall): Promise<ReservationAnswer | undefined> {
    const askedAtMs = Date.now();
    try {
      const { record, reserved } = await this.#orgCalls.submit(runtime, org, call);
      this.#orgs.set(org, { record, askedAtMs });
      return reserved;
    } catch (error) {
      this.#orgs.set(org, { record: this.#orgs.get(org)?.record, askedAtMs, isDown: true });
      throw error;
    }
  }

  /** An end user's or an address's ledger has no record to refresh. @throws {ObjectFailure} */
  async askGuest(runtime: Runtime, name: string, call: KeyCall): Promise<ReservationAnswer | undefined> {
    return (await this.#keyCalls.submit(runtime, name, call)).reserved;
  }

  /** In passthrough, a caller is an organization by itself until it is imported. */
  #orgOf({ org, account: { id, digest, profile } }: Claimant): string | undefined {
    return org ?? (typeof profile === "object" ? profile.org : undefined) ?? (digest ? undefined : id);
  }
}

/** In an outage, another isolate may have told the key more than this one heard. An erasure's suspension has no revision. */
function latestOf(known: KnownOrg | undefined, copy: OrgRecord = BLANK_ORG): OrgRecord {
  const { record = copy, isDown } = known ?? {};
  return isDown && !record.isSuspended && copy.revision > record.revision ? copy : record;
}
