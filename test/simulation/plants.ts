import type { Edit } from "./platform/product.ts";

/** Bugs that a careless change could bring, each made in a bundled copy of the source, to show that the checks bite. */
export const PLANTS: Record<string, Edit> = {
  "A bucket is never saved, so hibernation refills it": {
    file: "src/objects/bucket.ts",
    from: "this.#bucket = row;",
    to: "this.#bucket = undefined;",
  },
  "An isolate remembers an empty bucket without refilling it": {
    file: "src/admission/refusal-memory.ts",
    from: "nowMs >= verdict.askedAtMs + verdict.waitMs",
    to: '(verdict.kind !== "bucket" && nowMs >= verdict.askedAtMs + verdict.waitMs)',
  },
  "An overloaded bucket fails open for a flood": {
    file: "src/admission/buckets.ts",
    from: "result.isStruggling",
    to: "false",
  },
  "A full bucket jumps to a larger burst": {
    file: "src/core/bucket.ts",
    from: "Math.min(refilledUnits, bucket.burst * UNITS_PER_REQUEST, capacityUnits)",
    to: "refilledUnits >= bucket.burst * UNITS_PER_REQUEST ? capacityUnits : Math.min(refilledUnits, capacityUnits)",
  },
  "An operator's raise adds nothing to a bucket": {
    file: "src/core/takes.ts",
    from: "Math.max(0, limit.burst - bucket.burst)",
    to: "0",
  },
  "A limit of requests admits one too many": {
    file: "src/core/judge.ts",
    from: "const unused = unusedOf(standing);",
    to: 'if (standing.measure === "requests" && standing.used === standing.amount) return FITS; const unused = unusedOf(standing);',
  },
  "A limit ignores open holds": {
    file: "src/core/limit.ts",
    from: "amount - used - held",
    to: "amount - used",
  },
  "A refused request's give-back to its bucket is lost": {
    file: "src/admission/buckets.ts",
    from: "returns: ticket",
    to: "returns: undefined",
  },
  "A refused request's give-back to a quota is lost": {
    file: "src/objects/ledger/ledger.ts",
    from: "admission && isRefused",
    to: "false",
  },
  "A give-back that is repeated counts twice": {
    file: "src/objects/ledger/ledger.ts",
    from: "this.#admissions.delete(id);",
    to: "",
  },
  "A hold whose end is lost never expires": {
    file: "src/objects/ledger/holds.ts",
    from: "held.add(hold, times), onLapse }",
    to: "held.add(hold, times), onLapse: (hold, id) => { held.add(hold, 1); onLapse(hold, id); } }",
  },
  "A credit that is repeated is added twice": {
    file: "src/objects/ledger/references.ts",
    from: "if (before !== undefined)",
    to: "if (before !== undefined && before !== content)",
  },
  "A price is rounded up for each part of a call": {
    file: "src/pricing/pricer.ts",
    from: "roundUpTogether(amounts)",
    to: "amounts.flatMap((amount) => roundUpTogether([amount]))",
  },
  "A hold grows past the room that is left": {
    file: "src/objects/ledger/grants.ts",
    from: "Math.min(wanted, room)",
    to: "wanted",
  },
  "A week starts on Sunday": {
    file: "src/core/windows.ts",
    from: "FIRST_MONDAY = 4",
    to: "FIRST_MONDAY = 3",
  },
  "A temporary limit never ends": {
    file: "src/core/amounts.ts",
    from: "entry.untilMs > nowMs ? overlay",
    to: "true ? overlay",
  },
  "A limit that is only observed refuses": {
    file: "src/admission/verdict.ts",
    from: 'waitMs > 0 && mode === "enforce"',
    to: "waitMs > 0",
  },
  "A refusal states the shortest wait": {
    file: "src/admission/verdict.ts",
    from: "clearsAtMs(verdict) > clearsAtMs(worst)",
    to: "clearsAtMs(verdict) < clearsAtMs(worst)",
  },
  "An alert that its receiver missed is not sent again": {
    file: "src/objects/alerts.ts",
    from: "error === undefined || Date.now() >= delivery.giveUpAtMs",
    to: "true",
  },
  "A suspended key's stream goes on": {
    file: "src/settlement/stream-guard.ts",
    from: "caller === suspended",
    to: "false",
  },
  "A late settlement is charged on top of its lapsed hold": {
    file: "src/objects/key/accounts.ts",
    from: "if (before) post(before, -1);",
    to: "",
  },
  "A call is charged to the day on which it ends": {
    file: "src/objects/key/accounts.ts",
    from: "day: dayOf(atMs), org }",
    to: "day: dayOf(posted.writtenAtMs), org }",
  },
  "Usage that arrives just after a disconnect is not awaited": {
    file: "src/bodies/client-watch.ts",
    from: "LONGEST_GRACE_MS = 28 * SECOND_MS",
    to: "LONGEST_GRACE_MS = 0",
  },
  "A call whose client has left keeps others waiting": {
    file: "src/settlement/metered-call.ts",
    from: "if (ledger.isInOthersWay)",
    to: "if (false)",
  },
  "A waiting call is not woken when room comes": {
    file: "src/objects/ledger/waiting-line.ts",
    from: "waiter.wake(true);",
    to: "",
  },
  "A waiting call is woken before there is room": {
    file: "src/objects/ledger/waiting-line.ts",
    from: "? undefined : []",
    to: "? [] : []",
  },
  "A call is refused for what others hold without waiting": {
    file: "src/admission/waiting-room.ts",
    from: "if (signal.aborted) return false;",
    to: "return false;",
  },
  "A cap is shortened by what other calls hold": {
    file: "src/core/shares.ts",
    from: "capFitting(estimate, standing.measure, left)",
    to: "capFitting(estimate, standing.measure, roomOf(standing))",
  },
  "A lowered cap is not told to the other ledgers": {
    file: "src/settlement/metered-call.ts",
    from: "incoming.waitUntil(this.resize(ledger, this.mostOutputTokens));",
    to: "",
  },
  "A hold that lapses is charged in full": {
    file: "src/objects/ledger/grants.ts",
    from: "ifLapsed: bill ?? NO_CHARGE",
    to: "ifLapsed: { ...bill, isEstimated: true, lines: [{ model: '', inputTokens: 0, cacheReadTokens: 0, cacheWriteTokens: 0, outputTokens: capTokens ?? estimate?.outputTokens ?? 0, microUsd: 0 }] }",
  },
  "A 504 is charged by time": {
    file: "src/settlement/ending.ts",
    from: "status === TIMED_OUT_STATUS",
    to: "status === TIMED_OUT_STATUS || status === 504",
  },
  "Cache reads count against a quota that leaves them out": {
    file: "src/core/charge.ts",
    from: "limit.omitsCacheReads ?",
    to: "false ?",
  },
  "A customer that is refused is not alerted about": {
    file: "src/objects/ledger-object.ts",
    from: "else if (this.#isNews(cause))",
    to: "else if (answer.isTaken && this.#isNews(cause))",
  },
  "A release does not block a reserve that arrives after it": {
    file: "src/core/leases.ts",
    from: "if (isInDoubt) this.#put(",
    to: "if (false) this.#put(",
  },
  "A live stream's lease is renewed too seldom": {
    file: "src/core/leases.ts",
    from: "RENEW_EVERY_MS = 20 * SECOND_MS",
    to: "RENEW_EVERY_MS = 70 * SECOND_MS",
  },
  "Webhook calls under way do not count against the cap": {
    file: "src/objects/slots.ts",
    from: 'leased + (kind === "webhooks" ? this.#endpoints.size : 0)',
    to: 'kind === "webhooks" ? this.#endpoints.size : leased',
  },
  "An idempotent call whose outcome is unknown runs again": {
    file: "src/settlement/ending.ts",
    from: 'outcome === "unreached" ?',
    to: "true ?",
  },
  "A key is trusted for an hour while its object is down": {
    file: "src/identity/directory.ts",
    from: "OUTAGE_TRUST_MS = MINUTE_MS",
    to: "OUTAGE_TRUST_MS = 60 * MINUTE_MS",
  },
  "An idle object keeps its storage": {
    file: "src/objects/stored-object.ts",
    from: "nextSweepMs !== undefined) return this.wakeBy(nextSweepMs)",
    to: "true) return this.wakeBy(nextSweepMs ?? NEVER)",
  },
  "A batch that the queue missed is not sent again": {
    file: "src/objects/key/couriers.ts",
    from: "({ body })));",
    to: "({ body }))).catch(() => undefined);",
  },
  "A refund goes into the usage of the organization that the key has moved to": {
    file: "src/objects/key/accounts.ts",
    from: "const { id, org = credentials.org, bearers } = before;",
    to: "const [{ id, bearers }, { org }] = [before, credentials];",
  },
  "A key that restarts forgets to tell of a receipt": {
    file: "src/objects/key/accounts.ts",
    from: "if (before) return void this.#mail(this.#newsOf(undefined, before));",
    to: "if (before) return undefined;",
  },
  "A refund that is posted twice counts twice": {
    file: "src/objects/ledger/ledger.ts",
    from: "once(this.#store, ",
    to: "once(this.#store, crypto.randomUUID() + ",
  },
  "The ledgers of one call admit it on different days": {
    file: "src/admission/admit.ts",
    from: "!isAcrossMidnight(wave)",
    to: "true",
  },
  "A request that is served while its key is down is left out of the usage": {
    file: "src/objects/ledger/ledger.ts",
    from: "this.#countRequest([], ending, 1, momentOf(unconfirmedAtMs, org));",
    to: "",
  },
  "A shared limit goes by the calling key's tier": {
    file: "src/core/terms.ts",
    from: "orgTier = orgTierOf(rules, org, liveTier);",
    to: "orgTier = org.tier ?? key.tier;",
  },
  "A revoked key's tier stays with its organization": {
    file: "src/core/key-record.ts",
    from: "revokedAtMs === undefined && (expiresAtMs",
    to: "(expiresAtMs",
  },
  "An error is not given back": {
    file: "src/pipeline/answer.ts",
    from: "answer.result.status >= 500",
    to: "answer.result.status > 500",
  },
  "An error that is sent twice is given back twice": {
    file: "src/objects/ledger/ledger.ts",
    from: "if (!isFirstArrival(this.#store, id, atMs)) return;",
    to: "",
  },
  "An error is given back to an address": {
    file: "src/core/limit.ts",
    from: ' && limit.scope !== "address")',
    to: ")",
  },
  "An error keeps its units in the usage": {
    file: "src/objects/ledger/ledger.ts",
    from: "withUnits(usage, units, -1)",
    to: "usage",
  },
  "A call that its client left before it was sent on is charged": {
    file: "src/pipeline/answer.ts",
    from: 'isUnreached: reply.outcome === "unreached"',
    to: "isUnreached: false",
  },
  "The health route spends a daily quota": {
    file: "src/policy/allowances.ts",
    from: "isDaily(limit) || countsRunning(limit)",
    to: "countsRunning(limit)",
  },
  "A call is admitted if one of its units fits": {
    file: "src/core/shares.ts",
    from: "return standing.each ?? counting.each;",
    to: "return standing.hasReceipt ? standing.each : Math.min(1, standing.each ?? 1);",
  },
  "A reply can state more units than were held": {
    file: "src/core/units.ts",
    from: ", 0), most);",
    to: ", 0), 2 * most);",
  },
  "A reply can state negative units": {
    file: "src/core/units.ts",
    from: "|| 0, 0)",
    to: "|| 0, -most)",
  },
  "An error is charged the units that it states": {
    file: "src/settlement/ending.ts",
    from: 'return status >= 500 || outcome === "lost"',
    to: 'return outcome === "lost"',
  },
  "The repeat of a call costs its units again": {
    file: "src/admission/admit.ts",
    from: "earlier ? asRepeat(needs) : needs",
    to: "needs",
  },
  "The call that passes the included amount is owed whole": {
    file: "src/core/overage.ts",
    from: "return Math.max(0, used + change - included) - Math.max(0, used - included);",
    to: "return Math.max(used, used + change) > included ? change : 0;",
  },
  "What is given back stays owed": {
    file: "src/objects/ledger/books.ts",
    from: "Math.max(added, -this.days.total(key, cycle))",
    to: "Math.max(added, 0)",
  },
  "A downgrade puts a price on calls that were included": {
    file: "src/objects/ledger/books.ts",
    from: "Math.max(added, -this.days.total(key, cycle))",
    to: "added > 0 ? this.days.total(counterOf(limit), cycle) + amount - overage.included - this.days.total(key, cycle) : added",
  },
  "An idempotent call that may have run goes to the next origin": {
    file: "src/pipeline/fallback.ts",
    from: "mayHaveRun(ending) && turns.runsOnce()",
    to: "false",
  },
  "An error that reported usage goes to the next origin": {
    file: "src/gateway/failures.ts",
    from: "mayHaveUsage ? undefined : failure",
    to: "failure",
  },
  "A receipt names the last origin that was asked": {
    file: "src/pipeline/serve.ts",
    from: "holdings.noteOrigin(attempt?.origin);",
    to: "",
  },
  "An origin is passed over after two failures": {
    file: "src/admission/origin-health.ts",
    from: "const FAILURES_IN_A_ROW = 3;",
    to: "const FAILURES_IN_A_ROW = 2;",
  },
  "An origin that keeps failing is still asked first": {
    file: "src/pipeline/fallback.ts",
    from: "health.inOrder(origins, customer)",
    to: "origins",
  },
  "An origin that is passed over is not tried again": {
    file: "src/admission/origin-health.ts",
    from: "isWithin(trouble.triedAtMs, PASSED_OVER_MS, Date.now())",
    to: "true",
  },
  "An origin that answers again is still passed over": {
    file: "src/admission/origin-health.ts",
    from: "this.#troubles.delete(name);",
    to: "",
  },
  "An origin is passed over for all after one customer's failures": {
    file: "src/pipeline/fallback.ts",
    from: "caller?.account.isUsageKept ? caller.org",
    to: "false ? caller.org",
  },
  "An origin's call is charged at another origin's price": {
    file: "src/settlement/holdings.ts",
    from: "bill.startAt(origin)",
    to: "bill.startAt(undefined)",
  },
  "An origin that is dearer than the first is not held for": {
    file: "src/admission/model-call.ts",
    from: "one && other && dearer(one, other)",
    to: "one",
  },
  "An origin that is silent is waited for twice as long": {
    file: "src/pipeline/origin.ts",
    from: "originTimeoutSeconds * SECOND_MS",
    to: "2 * originTimeoutSeconds * SECOND_MS",
  },
  "An origin's timeout is free, like a lost connection": {
    file: "src/pipeline/origin.ts",
    from: 'drop({ outcome: "timed-out"',
    to: 'drop({ outcome: "lost"',
  },
  "A key's scopes are forgotten": {
    file: "src/identity/permissions.ts",
    from: "scopes && !scopesAllow(",
    to: "false && !scopesAllow(",
  },
  "A key's addresses are forgotten": {
    file: "src/identity/permissions.ts",
    from: "ranges && !isInRanges(",
    to: "false && !isInRanges(",
  },
  "A refund is priced by no plan": {
    file: "src/objects/key/receipt-row.ts",
    from: '  "overage",\n',
    to: "",
  },
  "Live settings are trusted for 15 s": {
    file: "src/rpc/live-policy.ts",
    from: "isWithin(this.#askedAtMs, FRESH_MS, nowMs)",
    to: "isWithin(this.#askedAtMs, 15_000, nowMs)",
  },
  "Live settings are dropped in an outage": {
    file: "src/rpc/live-policy.ts",
    from: 'log("error", { event: "settings_unreachable", error: String(error) });',
    to: "this.#settings = NO_LIVE_SETTINGS; this.#apply();",
  },
  "Live settings are not asked of the spare": {
    file: "src/rpc/live-policy.ts",
    from: "organization.call(asker, SPARE_COPY, (copy) => copy.settingsAfter(revision))",
    to: "undefined",
  },
  "Live settings that a copy missed are not sent again": {
    file: "src/objects/registry/settings.ts",
    from: "wakeBy(Date.now() + SECOND_MS);\n  await sendToCopies",
    to: "await sendToCopies",
  },
  "Live settings that arrive late replace newer ones": {
    file: "src/objects/settings-copies.ts",
    from: "if (readCopy(storage, settings.revision - 1)) return;",
    to: "",
  },
  "Live settings that come during a wave do not have it sent again": {
    file: "src/admission/admit.ts",
    from: "if (isAffected(incoming, caller, needs)) incoming.policy = incoming.live.policy;",
    to: "",
  },
  "Live settings reprice a running call": {
    file: "src/admission/call-price.ts",
    from: "priceOf({ policy }: Incoming,",
    to: "priceOf({ live: { policy } }: Incoming,",
  },
  "Live settings raise a bucket as a deployment does": {
    file: "src/objects/bucket.ts",
    from: "compareRevisions(revisions, this.#revisions);",
    to: "compareRevisions([revisions[0], revisions[1], this.#revisions[2]], this.#revisions);",
  },
};
