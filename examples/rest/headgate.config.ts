import { definePolicy } from "headgate";

// Sells a REST API on three plans, with a bucket per key for each family of routes, and units per organization.
export default definePolicy({
  // Starts every issued key, and goes into header names such as X-Acme-API-Key.
  brand: "Acme",
  // Every refusal links to these.
  docsUrl: "https://docs.acme.example/rate-limits",
  errorsUrl: "https://docs.acme.example/errors",
  // Headgate issues the keys. If your API checks its own, use "passthrough".
  auth: "managed",
  public: ["GET /openapi.json"],
  // A bucket holds `burst` requests and refills at `perMinute`. The most specific route wins.
  families: {
    reads: { burst: 100, perMinute: 300, routes: ["GET /*"] },
    writes: { burst: 30, perMinute: 120, routes: ["POST|PUT|PATCH|DELETE /*"] },
    search: { burst: 30, perMinute: 120, routes: ["POST /v1/search"] },
    exports: { burst: 10, perMinute: 6, routes: ["POST /v1/exports", "GET /v1/exports/:id/download"] },
    default: { burst: 60, perMinute: 120 },
  },
  // What a call is worth. A reply of 500 or above costs nothing.
  units: {
    search: { each: 5, routes: ["POST /v1/search"] },
    export: { each: 100, routes: ["POST /v1/exports"] },
    default: { each: 1 },
  },
  // The Free plan, which is also what an organization with no tier gets.
  quotas: { credits: { per: "org", units: 10_000, every: "month" } },
  // A key can be held to some of these. One that is given none may call everything.
  scopes: {
    read: ["GET /*", "POST /v1/search"],
    write: ["POST|PUT|PATCH|DELETE /*"],
    export: ["POST /v1/exports", "GET /v1/exports/*"],
  },
  streams: { perOrg: 5, routes: ["GET /v1/events"] },
  webhooks: { perOrg: 20, eventTypes: 20, path: "/v1/webhooks" },
  tiers: {
    free: {},
    pro: {
      // Past what is included, calls go on up to the limit, and each unit is on the invoice.
      quotas: { credits: { included: 100_000, limit: 1_000_000, usdEach: 0.001 } },
      families: { reads: { burst: 500, perMinute: 3000 }, exports: { burst: 20, perMinute: 60 } },
      streams: { perOrg: 20 },
    },
    enterprise: {
      // Give each customer the amounts of its contract, with `headgate orgs update --quota` or in the console.
      quotas: { credits: null },
      families: { reads: { burst: 2000, perMinute: 12_000 }, exports: { burst: 100, perMinute: 300 } },
      streams: { perOrg: 100 },
    },
  },
});
