import { expect, it } from "vitest";
import { configOf, folderWith, headgate } from "./run.ts";

const POLICY = {
  brand: "Acme",
  units: {
    search: { each: 5, routes: ["POST /v1/search"] },
    rows: { most: 1000, routes: ["POST /v1/exports"] },
  },
  quotas: { credits: { per: "org", units: 2000, every: "month" }, calls: { per: "key", requests: 50, every: "day" } },
  tiers: { pro: { quotas: { credits: { included: 100_000, limit: null, usdEach: 0.001 } } } },
};

const run = async (line) => (await headgate(line.split(" "), { cwd: folderWith(configOf(POLICY)) })).stdout;

it("explains what a route costs, and which quotas count it", async () => {
  expect(await run("explain POST /v1/search")).toMatch(
    /Units +5 units, kept as search\n.*credits +2,000 units a month/,
  );
  const stated = await run("explain POST /v1/exports --tier pro");
  expect(stated).toContain("what it turns out to use, up to 1,000 units");
  expect(stated).toContain("100,000 units a month, then $0.001 each");
  expect(await run("explain GET /v1/items")).not.toMatch(/units/i);
  expect(JSON.parse(await run("explain GET /v1/health --json")).limits).toEqual([]);
});

it("tells customers the prices of routes, the overage of a tier, and what is free", async () => {
  const page = await run("docs");
  expect(page).toContain("| `search` | 5 units | `POST /v1/search` |");
  expect(page).toContain("| `default` | 0 units | everything else |");
  expect(page).toContain("| Quota credits | 2,000 units a month | 100,000 units a month, then $0.001 each |");
  expect(page).toContain("A reply of 500 or above costs none.");
  expect(page).toContain("`X-Acme-Units-Charged`");
});
