import * as z from "zod/mini";
import { dayOf } from "../../core/cycle.ts";
import { isQuota, tallyNameOf } from "../../core/limit.ts";
import { statedAmount } from "../../core/limit-text.ts";
import { BY_ADDRESS } from "../../core/names.ts";
import { OBSERVED_DAYS } from "../../core/retention.ts";
import { isoTime } from "../../core/time.ts";
import { defineOperation } from "../operation.ts";
import { queryNumber } from "../requests.ts";
import { limitResource } from "../resources.ts";

const DEFAULT_OBSERVED_DAYS = 7;
const OBSERVED_ROWS = 1000;

const observedQuery = z.strictObject({
  days: z.optional(queryNumber(1, OBSERVED_DAYS)).check(z.describe(`By default the last ${DEFAULT_OBSERVED_DAYS}`)),
});

const observedReport = z.object({
  days: z.number(),
  isTruncated: z.boolean().check(z.describe(`There were more than ${OBSERVED_ROWS} rows`)),
  callers: z.array(
    z.object({
      keyId: z
        .string()
        .check(z.describe(`${BY_ADDRESS}, with an empty org, for all who are known only by their address`)),
      name: z.nullable(z.string()),
      org: z.string(),
      limit: z.string().check(z.describe("A control, family:<name>, quota:<name> or webhooks:eventTypes")),
      quota: z.optional(z.pick(limitResource, { measure: true, window: true, overage: true })),
      count: z.number().check(z.describe("How many requests it would have refused")),
      peak: z
        .number()
        .check(z.describe("The least limit that would have refused none; for a family, the busiest minute")),
      peakBurst: z
        .nullable(z.number())
        .check(z.describe("The least burst that would have, at the family's present rate")),
      lastAt: z.string(),
    }),
  ),
});

export type ObservedReport = z.output<typeof observedReport>;

export const listObserved = defineOperation({
  route: "GET /observed",
  summary: "Who observe mode would have refused, by which limit, and at what peak",
  role: "viewer",
  input: observedQuery,
  output: observedReport,
  async run(admin, { days = DEFAULT_OBSERVED_DAYS }) {
    const rows = await admin.registry((registry) => registry.observed(dayOf(Date.now()) - days + 1, OBSERVED_ROWS + 1));
    const quotas = admin.policy.rules.limits.filter(isQuota);
    const callers = rows.slice(0, OBSERVED_ROWS).map(({ limitName, lastAtMs, ...row }) => {
      const quota = quotas.find((limit) => tallyNameOf(limit) === limitName);
      return {
        ...row,
        limit: limitName,
        quota: quota && { measure: quota.measure, window: quota.window ?? null, overage: quota.overage },
        peak: quota ? statedAmount(quota.measure, row.peak) : row.peak,
        peakBurst: row.peakBurst || null,
        lastAt: isoTime(lastAtMs),
      };
    });
    return { days, isTruncated: rows.length > OBSERVED_ROWS, callers };
  },
});
