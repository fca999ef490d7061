import * as z from "zod/mini";
import { NO_OVERRIDES } from "../../core/amounts.ts";
import { isPrepaid, named } from "../../core/limit.ts";
import { countedAmount, SCOPE_NOUNS } from "../../core/limit-text.ts";
import { type Terms, termsAt } from "../../core/terms.ts";
import type { IndexedKey } from "../../objects/registry/key-index.ts";
import { decimal, shortName } from "../../policy/fields.ts";
import { quotaFaults } from "../../policy/limits.ts";
import { isProblem, type Problem } from "../../wire/problem.ts";
import { detailOf, indexEntryOfView } from "../accounts/key-views.ts";
import { withKey } from "../accounts/keys.ts";
import { currentOrg } from "../accounts/orgs.ts";
import type { Admin } from "../admin.ts";
import { defineOperation } from "../operation.ts";
import { adminRefusal, invalidField, keyNotFound } from "../problems.ts";
import { keyDetail, organization } from "../resources.ts";
import { auditOnce, isKnownCaller, isRepeat, reference, referenceReused } from "./references.ts";

const credit = z.strictObject({
  quota: shortName.check(z.describe('A quota with every: "never"')),
  amount: decimal(-10_000_000_000_000, 10_000_000_000_000, "a number").check(
    z.refine((amount) => Math.abs(amount) >= 0.000001, { error: "must not be 0" }),
    z.describe("Dollars are a decimal number. A negative amount takes credit back"),
  ),
  reference,
});

const creditTooLarge = adminRefusal(
  "credit_too_large",
  "This would take back more than the balance was ever given. Nothing was changed.",
);

export const creditKey = defineOperation({
  route: "POST /keys/:id/credits",
  summary: "Add to a key's prepaid balance, or take from it, once for each reference",
  role: "support",
  logs: { "key.credit": "Changed the key's credit" },
  input: credit,
  output: z.extend(keyDetail, { isRepeat }),
  run: (admin, input, id) =>
    withKey(admin, id, async (view) => {
      if (!(await isKnownCaller(admin, id, view))) return keyNotFound;
      // A caller that has a balance is indexed, or a backup would not find it.
      const outcome = await giveCredit(admin, "key", id, view.terms, input, [indexEntryOfView(id, view)]);
      if (isProblem(outcome)) return outcome;
      return withKey(admin, id, async (credited) => ({ ...(await detailOf(admin, id, credited)), ...outcome }));
    }),
});

export const creditOrg = defineOperation({
  route: "POST /orgs/:org/credits",
  summary: "Add to an organization's prepaid balance, or take from it, once for each reference",
  role: "support",
  needsOrg: "known",
  logs: { "org.credit": "Changed the organization's credit" },
  input: credit,
  output: z.extend(organization, { isRepeat }),
  async run(admin, input, org) {
    const terms = termsAt(admin.policy.rules, NO_OVERRIDES, await admin.orgRecord(org), Date.now());
    const outcome = await giveCredit(admin, "org", org, terms, input);
    return isProblem(outcome) ? outcome : { ...(await currentOrg(admin, org)), ...outcome };
  },
});

async function giveCredit(
  admin: Admin,
  scope: "key" | "org",
  subject: string,
  { limits }: Terms,
  input: z.input<typeof credit>,
  indexed: readonly IndexedKey[] = [],
): Promise<{ isRepeat: boolean } | Problem> {
  const { quota, amount, reference } = input;
  const limit = named(limits, quota);
  const prepaid = limits.filter((other) => isPrepaid(other) && other.scope === scope).map(({ name }) => name);
  if (!limit || !prepaid.includes(quota)) {
    const whose = limit && isPrepaid(limit) ? `is per ${SCOPE_NOUNS[limit.scope]}, and so ` : "";
    const message = `${whose}is not a prepaid balance of each ${SCOPE_NOUNS[scope]}, which has: ${prepaid.join(", ") || "none"}`;
    return invalidField("quota", message);
  }
  const [fault] = quotaFaults(admin.policy.rules, { [quota]: Math.abs(amount) }, "");
  if (fault) return invalidField("amount", fault.message);

  const result = await admin[scope](subject, (stub) =>
    stub.credit(limit, countedAmount(limit.measure, amount), reference),
  );
  if (result === "conflict") return referenceReused;
  if (result === "refused") return creditTooLarge;
  await auditOnce(admin, `${scope}.credit`, subject, input, result, indexed);
  return { isRepeat: result === "repeated" };
}
