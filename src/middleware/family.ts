import { msUntilHolds, wholeRequests } from "../core/bucket.ts";
import { neededBurst } from "../core/demand.ts";
import { bucketName } from "../core/names.ts";
import { retryAfterSeconds } from "../core/time.ts";
import { bucketLimit, familyMode, familyOf } from "../policy/allowances.ts";
import { BUCKET_HEADERS, withholdHeaders, writeBucketHeaders } from "../wire/limit-headers.ts";
import { bucketEmpty } from "../wire/problems.ts";
import { Buckets } from "./buckets.ts";
import type { Handler } from "./call.ts";
import type { Gate } from "./gate.ts";

/** Takes each request from the caller's bucket for the route's family. */
export function familyBuckets(gate: Gate, next: Handler): Handler {
  const { policy, reporter } = gate;
  const buckets = new Buckets(gate.links);

  return async (call, caller) => {
    const match = familyOf(policy, call.target);
    if (!match) return next(call, caller);
    const { family, cost } = match;
    const { burst, perMinute } = bucketLimit(policy, family, caller.terms);
    const isObserved = familyMode(family, caller.terms) === "observe";
    const name = bucketName(family.name, caller.account.id);
    const draw = { burst, perMinute, cost, isObserved };
    const drawn = buckets.recallEmpty(name, draw) ?? (await buckets.draw(call, name, draw));

    if (drawn?.isExact) {
      writeBucketHeaders(call.headers, drawn.bucket, caller.account.pk, drawn.nowMs);
      call.quota.bucket = { family: family.name, remaining: wholeRequests(drawn.bucket), burst, perMinute };
    } else {
      withholdHeaders(call.headers, BUCKET_HEADERS);
    }
    if (!drawn || drawn.admitted) return next(call, caller);

    const limit = `family:${family.name}`;
    if (!isObserved) {
      const waitSeconds = retryAfterSeconds(msUntilHolds(drawn.bucket, cost, drawn.nowMs));
      return call.refuse(bucketEmpty(family.name, perMinute, waitSeconds), limit);
    }
    const { demand } = drawn;
    reporter.observed(call, "family", {
      limit,
      peak: demand?.requestsThisMinute,
      peakBurst: demand && neededBurst(demand),
    });
    return next(call, caller);
  };
}
