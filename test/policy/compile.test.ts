import { describe, expect, it } from "vitest";
import shipped from "../../headgate.config.ts";
import { compilePolicy } from "../../src/policy/compile.ts";
import { explain } from "../../src/policy/explain.ts";
import { parseTarget } from "../../src/policy/target.ts";
import { policyWarnings } from "../../src/policy/warnings.ts";

const secretOrigin = { url: "https://a.example", routes: ["POST /a"], headers: { Authorization: { secret: "KEY" } } };

const quota = (fields) => ({ quotas: { q: { per: "org", every: "day", ...fields } } });

describe("a wrong policy names the field and the fix", () => {
  it.each([
    [{ hourley: {} }, "hourley is not a known field; remove it, or use one of: brand,"],
    [{ hourly: { limit: 0 } }, "hourly.limit must be a whole number from 1 to 1,000,000"],
    [{ hourly: { limit: "5" } }, "hourly.limit must be a whole number from 1 to 1,000,000"],
    [{ hourly: { window: "rolling" } }, 'hourly.window must be one of "sliding", "fixed"'],
    [{ hourly: true }, "hourly must be an object"],
    [{ brand: "Acme Inc" }, "brand must be up to 32 letters, digits and hyphens"],
    [{ docsUrl: "docs" }, "docsUrl must be an http:// or https:// address"],
    [{ auth: "jwt" }, 'auth must be "managed", "passthrough" or a function'],
    [{ families: { "a b": {} } }, "families.a b must be a name"],
    [{ families: { a: { burst: 1.5, routes: ["GET /a"] } } }, "families.a.burst must be a whole number"],
    [{ families: { a: {} } }, "families.a.routes must list a route"],
    [{ families: { a: { routes: ["/a"] } } }, "families.a.routes[0] must be a method and a path"],
    [{ families: { a: { routes: ["HEAD /a"] } } }, "families.a.routes[0] names HEAD, which counts as GET"],
    [{ families: { a: { routes: ["GET /a?b=1"] } } }, 'families.a.routes[0] has the segment "a?b=1"'],
    [
      { families: { a: { routes: ["GET /:a{(}"] } } },
      "families.a.routes[0] has a pattern that is not a regular expression",
    ],
    [{ families: { a: { routes: [{ route: "GET /a", cots: 2 }] } } }, "families.a.routes[0].cots is not a known field"],
    [{ families: { a: { burst: 2, routes: [{ route: "GET /a", cost: 3 }] } } }, "families.a.burst must be at least 3"],
    [
      { families: { a: { routes: ["GET|PUT /x/:id"] }, b: { routes: ["PUT /X/:name/"] } } },
      'families.b.routes[0] ("PUT /X/:name/") ties with families.a.routes[0]',
    ],
    [{ families: {}, tiers: { pro: { families: { reeds: {} } } } }, "tiers.pro.families.reeds is not a family"],
    [{ tiers: { pro: { hourly: { limit: 5 } } } }, "tiers.pro.hourly has no effect"],
    [{ address: { exempt: ["10/8"] } }, "address.exempt[0] must be an address or a range"],
    [{ auth: "passthrough", origins: [secretOrigin] }, "origins[0].headers would go with any request"],
    [{ origins: [{ routes: ["GET /a"] }] }, "origins[0] must have a `url` or a `binding`"],
    [
      quota({ requests: 1, tokens: 1 }),
      "quotas.q must have exactly one of requests, units, tokens, usd, concurrent; give",
    ],
    [quota({}), "quotas.q must have exactly one of"],
    [quota({ requests: 1, per: "team" }), 'quotas.q.per must be one of "key", "org", "user", "address"'],
    [quota({ requests: 1, every: "year" }), 'quotas.q.every must be one of "minute"'],
    [quota({ requests: 1, every: undefined }), 'quotas.q.every must be given, such as "day"'],
    [quota({ requests: -1 }), "quotas.q.requests must be a whole number"],
    [quota({ concurrent: 1 }), "quotas.q.every does not apply to calls at once; remove it"],
    [quota({ requests: 1, routes: [] }), "quotas.q.routes must list a route"],
    [quota({ requests: 1, routes: ["/a"] }), "quotas.q.routes[0] must be a method and a path"],
    [quota({ tokens: 1 }), "quotas.q.tokens needs a metered route; list them in `budget`"],
    [{ ...quota({ tokens: 1, routes: ["GET /a"] }), budget: {} }, "quotas.q.routes[0] is not metered"],
    [{ ...quota({ usd: 1 }), budget: {} }, "quotas.q.usd needs prices; add prices"],
    [{ quotas: { hourly: quota({ requests: 1 }).quotas.q } }, "quotas.hourly has a name that Headgate uses"],
    [{ quotas: { default: quota({ requests: 1 }).quotas.q } }, "quotas.default has a name that Headgate uses"],
    [{ quotas: { 'a"b': quota({ requests: 1 }).quotas.q } }, 'quotas.a"b must be a name'],
    [
      { ...quota({ requests: 1 }), tiers: { pro: { quotas: { z: 1 } } } },
      "tiers.pro.quotas.z is not a quota of the policy, which has: q",
    ],
    [
      { ...quota({ requests: 1 }), tiers: { pro: { quotas: { q: 1.5 } } } },
      "tiers.pro.quotas.q must be a whole number",
    ],
    [undefined, "the policy must be an object"],
  ])("%j", (policy, message) => expect(() => compilePolicy(policy)).toThrow(message));
});

it("lets a quota of tokens name a metered route that has a pattern", () => {
  const routes = ["POST /:version{v1|v1beta}/models/:call"];
  const { rules } = compilePolicy({ ...quota({ tokens: 1, routes }), budget: { routes } });
  expect(rules.limits.at(-1)).toMatchObject({ name: "q", amount: 1 });
});

it("takes a quota that has the name of an object's own member", () => {
  const { rules } = compilePolicy({ budget: {}, quotas: { constructor: quota({ tokens: 1 }).quotas.q } });
  expect(rules.limits.at(-1)).toMatchObject({ name: "constructor", amount: 1 });
});

it("leaves every control off unless its section is there", () => {
  const { families, rules, settings } = compilePolicy({});
  const sections = [...rules.limits, settings.streams, settings.webhooks, settings.idempotency];
  expect([families.size, sections.filter(Boolean)]).toEqual([0, []]);
});

it("fills an empty section with the defaults", () => {
  const { families, settings } = compilePolicy({ families: {}, hourly: {}, budget: {}, streams: {}, webhooks: {} });
  expect(families.get("default")).toMatchObject({ burst: 60, perMinute: 120 });
  expect(settings).toMatchObject({
    auth: "managed",
    hourly: { limit: 1000, window: "sliding", countRefused: false },
    budget: { tokens: 5_000_000, onOutage: "refuse-metered" },
    streams: { perOrg: 5 },
    webhooks: { perOrg: 20, eventTypes: 20 },
  });
});

it.each([
  [shipped, []],
  [{ ...shipped, hourly: {} }, ["hourly.limit"]],
  [{ ...shipped, public: ["POST /v1/query"] }, ["budget.routes[1]"]],
  [{ ...shipped, brand: undefined }, ["brand"]],
  [{ budget: {}, origins: [secretOrigin] }, ["origins[0].routes[0]"]],
])("warns of what is probably not meant (%#)", (policy, fields) => {
  expect(policyWarnings(compilePolicy(policy)).map(({ field }) => field)).toEqual(fields);
});

it("explains a request with its tier's numbers", () => {
  expect(explain(compilePolicy(shipped), parseTarget("GET", "/v1/events"), "pro")).toMatchObject({
    family: { name: "reads", burst: 500, perMinute: 3000, route: "GET /*" },
    hourly: { limit: 500_000 },
    cap: { name: "streams", perOrg: 5 },
    answeredBy: "origin",
  });
});
