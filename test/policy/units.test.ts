import { expect, it } from "vitest";
import { compilePolicy } from "../../src/policy/compile.ts";

const PLAN = { included: 10, limit: 20, usdEach: 0.01 };
const units = { default: { each: 1 } };
const quota = (fields) => ({ q: { per: "org", every: "month", ...fields } });

it.each([
  [{ units: { a: { routes: ["GET /a"] } } }, "units.a must have either `each`, or `most`"],
  [{ units: { default: { each: 1, most: 2 } } }, "units.default must have either"],
  [{ units: { a: { each: 1 } } }, "units.a.routes must list a route"],
  [{ units: { default: { each: 0.5 } } }, "units.default.each must be a whole number from 0"],
  [{ units: { default: { most: 5, receipts: false } } }, "units.default.receipts cannot be off"],
  [
    { units: { a: { each: 1, routes: ["GET /a"] }, b: { each: 2, routes: ["GET /a"] } } },
    "ties with units.a.routes[0]",
  ],
  [{ quotas: quota({ units: 5 }) }, "quotas.q.units needs a cost for routes"],
  [{ units, quotas: quota({ units: 1.5 }) }, "quotas.q.units must be a whole number from 0"],
  [
    { units, quotas: quota({ units: { ...PLAN, limit: 5 } }) },
    "quotas.q.units.limit must be at least the 10 that are included, or null for none",
  ],
  [{ units, quotas: quota({ units: { ...PLAN, price: 1 } }) }, "quotas.q.units.price is not a known field"],
  [{ quotas: quota({ requests: PLAN, every: "day" }) }, "only a monthly quota of requests or units"],
  [{ budget: {}, quotas: quota({ tokens: PLAN }) }, "quotas.q.tokens must be a number"],
  [
    { quotas: quota({ requests: 1, per: "user" }), tiers: { pro: { quotas: { q: PLAN } } } },
    "tiers.pro.quotas.q must be a",
  ],
  [
    { quotas: quota({ requests: 1 }), tiers: { pro: { quotas: { q: "many" } } } },
    "tiers.pro.quotas.q must be a number from 0",
  ],
])("a wrong policy names the field and the fix: %j", (policy, message) => {
  expect(() => compilePolicy(policy)).toThrow(message);
});
