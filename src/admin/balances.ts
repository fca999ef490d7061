import * as z from "zod/mini";
import { NO_OVERRIDES } from "../core/amounts.ts";
import { isPrepaid, type Limit, named, type Scope } from "../core/limit.ts";
import { countedAmount, SCOPE_NOUNS } from "../core/limit-text.ts";
import { termsAt } from "../core/terms.ts";
import type { Once } from "../objects/ledger/references.ts";
import type { Fault } from "../policy/faults.ts";
import { decimal, shortName } from "../policy/fields.ts";
import { quotaFaults } from "../policy/limits.ts";
import { isProblem, type Problem } from "../wire/problem.ts";
import type { Admin } from "./admin.ts";
import { indexEntryOfView } from "./key-views.ts";
import { currentDetail, withKey } from "./keys.ts";
import { defineOperation } from "./operation.ts";
import { currentOrg } from "./orgs.ts";
import { invalidInput, keyNotFound, unprocessable } from "./problems.ts";
import { auditOnce, isKnownCaller, isRepeat, reference, referenceReused } from "./references.ts";
import { keyDetail, organization } from "./resources.ts";

const credit = z.strictObject({
  quota: shortName.check(z.describe('A quota with every: "never"')),
  amount: decimal(-10_000_000_000_000, 10_000_000_000_000, "a number").check(
    z.refine((amount) => Math.abs(amount) >= 0.000001, { error: "must not be 0" }),
    z.describe("Dollars are a decimal number. A negative amount takes credit back"),
  ),
  reference,
});

export type Credit = z.input<typeof credit>;

const REFUSALS: Partial<Record<Once, Problem>> = {
  conflict: referenceReused,
  refused: unprocessable(
    "credit_too_large",
    "This would take back more than the balance was ever given.",
    "Check the amount against the credits in the audit log.",
  ),
};

export const creditKey = defineOperation({
  method: "POST",
  path: "/keys/:id/credits",
  summary: "Add to a key's prepaid balance, or take from it, once for each reference",
  role: "support",
  logs: { "key.credit": "Changed the key's credit" },
  input: credit,
  output: z.extend(keyDetail, { isRepeat }),
  run: (admin, input, id) =>
    withKey(admin, id, async (view) => {
      const limit = prepaidLimit(admin, view.terms.limits, input, "key");
      if (isProblem(limit)) return limit;
      if (!(await isKnownCaller(admin, id, view))) return keyNotFound;
      const amount = countedAmount(limit.measure, input.amount);
      const result = await admin.key(id, (key) => key.credit(limit, amount, input.reference));
      if (REFUSALS[result]) return REFUSALS[result];
      // A caller that has a balance is indexed, or a backup would not find it.
      await auditOnce(admin, "key.credit", id, input, result, [indexEntryOfView(id, view)]);
      const detail = await currentDetail(admin, id);
      return isProblem(detail) ? detail : { ...detail, isRepeat: result === "repeated" };
    }),
});

export const creditOrg = defineOperation({
  method: "POST",
  path: "/orgs/:org/credits",
  summary: "Add to an organization's prepaid balance, or take from it, once for each reference",
  role: "support",
  needsOrg: "known",
  logs: { "org.credit": "Changed the organization's credit" },
  input: credit,
  output: z.extend(organization, { isRepeat }),
  async run(admin, input, org) {
    const record = await admin.org(org, (stub) => stub.record());
    const limit = prepaidLimit(
      admin,
      termsAt(admin.policy.rules, NO_OVERRIDES, record, Date.now()).limits,
      input,
      "org",
    );
    if (isProblem(limit)) return limit;
    const amount = countedAmount(limit.measure, input.amount);
    const result = await admin.org(org, (stub) => stub.credit(limit, amount, input.reference));
    if (REFUSALS[result]) return REFUSALS[result];
    await auditOnce(admin, "org.credit", org, input, result);
    return { ...(await currentOrg(admin, org)), isRepeat: result === "repeated" };
  },
});

function prepaidLimit(
  { policy }: Admin,
  limits: readonly Limit[],
  { quota, amount }: z.output<typeof credit>,
  scope: Scope,
): Limit | Problem {
  const limit = named(limits, quota);
  const prepaid = limits.filter((other) => isPrepaid(other) && other.scope === scope).map(({ name }) => name);
  if (!limit || !prepaid.includes(quota)) {
    const whose = limit && isPrepaid(limit) ? `is per ${SCOPE_NOUNS[limit.scope]}, and so ` : "";
    const message = `${whose}is not a prepaid balance of each ${SCOPE_NOUNS[scope]}, which has: ${prepaid.join(", ") || "none"}`;
    return invalidInput([{ field: "quota", message }]);
  }
  const faults: Fault[] = [...quotaFaults(policy.rules, { [quota]: Math.abs(amount) }, "")].map(({ message }) => ({
    field: "amount",
    message,
  }));
  return faults.length > 0 ? invalidInput(faults) : limit;
}
