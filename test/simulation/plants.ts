import type { Violation } from "./model/model.ts";
import { type Edit, loadProduct } from "./platform/product.ts";
import { simulate } from "./simulate.ts";

/** Bugs that a careless change could bring, each made in a bundled copy of the source, to show that the checks bite. */
export const PLANTS: Record<string, Edit> = {
  "A bucket is never saved, so hibernation refills it": {
    file: "src/objects/bucket.ts",
    from: "const UNSAVED_REFILL_MS = SECOND_MS;",
    to: "const UNSAVED_REFILL_MS = DAY_MS;",
  },
  "An isolate remembers an empty bucket without refilling it": {
    file: "src/middleware/buckets.ts",
    from: "nowMs + emptied.roundTripMs",
    to: "emptied.askedAtMs",
  },
  "An overloaded bucket fails open for a flood": {
    file: "src/middleware/buckets.ts",
    from: "if (!failure.isStruggling) return undefined;",
    to: "return undefined;",
  },
  "A full bucket jumps to a larger burst": {
    file: "src/core/bucket.ts",
    from: "Math.min(refilledUnits, bucket.burst * UNITS_PER_REQUEST, capacityUnits)",
    to: "refilledUnits >= bucket.burst * UNITS_PER_REQUEST ? capacityUnits : Math.min(refilledUnits, capacityUnits)",
  },
  "The hourly limit admits one too many": {
    file: "src/core/admission.ts",
    from: "hourlyUsed >= terms.hourly.limit",
    to: "hourlyUsed > terms.hourly.limit",
  },
  "The budget ignores open holds": {
    file: "src/core/budget.ts",
    from: " - balance.heldTokens",
    to: "",
  },
  "A late settlement is charged on top of its lapsed hold": {
    file: "src/objects/key-ledger.ts",
    from: "tokens - lease.value.tokens",
    to: "tokens",
  },
  "A call is charged to the day on which it ends": {
    file: "src/objects/key-ledger.ts",
    from: "this.charge(lease.value.day, tokens);",
    to: "this.charge(dayOf(nowMs), tokens);",
  },
  "Usage that arrives just after a disconnect is not awaited": {
    file: "src/middleware/metered-call.ts",
    from: "const USAGE_GRACE_MS = 2 * SECOND_MS;",
    to: "const USAGE_GRACE_MS = 0;",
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
    file: "src/objects/organization.ts",
    from: 'leased + (cap === "webhooks" ? endpoints.size : 0)',
    to: 'cap === "webhooks" ? endpoints.size : leased',
  },
  "An idempotent call whose outcome is unknown runs again": {
    file: "src/middleware/idempotency.ts",
    from: 'outcome === "unreached" ||',
    to: 'outcome !== "answered" ||',
  },
  "A key is trusted for an hour while its object is down": {
    file: "src/middleware/caller.ts",
    from: "const OUTAGE_TRUST_MS = MINUTE_MS;",
    to: "const OUTAGE_TRUST_MS = 60 * MINUTE_MS;",
  },
  "An idle object keeps its storage": {
    file: "src/objects/stored-object.ts",
    from: "await this.ctx.storage.deleteAll();",
    to: "",
  },
};

export interface Catch {
  seed: number;
  violations: Violation[];
}

/** The first of the seeds from 1 to `lastSeed` that catches a planted bug. */
export async function hunt(edit: Edit, lastSeed: number): Promise<Catch | undefined> {
  const product = await loadProduct(edit);
  for (let seed = 1; seed <= lastSeed; seed++) {
    const { violations } = await simulate(product, seed);
    if (violations.length > 0) return { seed, violations };
  }
  return undefined;
}
