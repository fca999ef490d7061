import { describe, expect, it } from "vitest";
import { useStoppedClock } from "../support/clock.ts";
import { uniqueName } from "../support/gateway.ts";
import { statusesOf } from "../support/keys.ts";
import { credits, openUnits } from "../support/units.ts";

useStoppedClock();

const MONTHLY = { per: "key", requests: 100, every: "month" };

const adjust = (key, change) =>
  key.admin("POST", `/keys/${key.id}/adjustments`, { reference: uniqueName("ticket"), ...change });

describe("an adjustment in a policy with no budget", () => {
  it("books units and requests once, in the limits that are sold and on no model's line", async () => {
    const pace = { per: "key", requests: 50, every: "minute" };
    const key = await openUnits({ ...credits(100), calls: MONTHLY, pace });
    await statusesOf(3, key.search);
    const change = { units: -10, requests: -2, reference: "a" };
    expect((await adjust(key, change)).adjusted.limits).toEqual(["calls", "credits"]);
    expect(await adjust(key, change)).toMatchObject({
      isRepeat: true,
      quotas: { credits: { used: 5 }, calls: { used: 1 }, pace: { used: 3 } },
    });
    expect(await key.usage()).toMatchObject([
      { requests: 1, units: 5, tokens: 0, unitsBy: { search: 15, "(adjustments)": -10 }, models: [] },
    ]);
  });

  it("gives back no more than was paid for, and refuses what the policy does not count", async () => {
    const key = await openUnits(credits(100));
    await key.search();
    await key.search("?status=500");
    await expect(adjust(key, { units: -6 })).rejects.toThrow("has used only 5 units");
    await expect(adjust(key, { requests: -2 })).rejects.toThrow("has used only 1 request");
    await expect(adjust(key, { tokens: 5 })).rejects.toThrow("tokens has no effect");
    await expect(adjust(key, { units: 0 })).rejects.toThrow("units or requests must be given");
    await expect(adjust(key, { units: 1.5 })).rejects.toThrow("units must be a whole number");
    expect((await key.quota()).used).toBe(5);
  });

  it("leaves a quota of some routes alone unless it is named", async () => {
    const searches = { per: "key", units: 50, every: "month", routes: ["POST /v1/search"] };
    const key = await openUnits({ ...credits(100), searches });
    expect((await adjust(key, { units: 60 })).adjusted.limits).toEqual(["credits"]);
    expect((await adjust(key, { units: 7, quota: "searches" })).quotas).toMatchObject({
      credits: { used: 60 },
      searches: { used: 7 },
    });
  });

  it("reaches a quota that has overage and no limit", async () => {
    const key = await openUnits(credits({ included: 10, limit: null, usdEach: 0.5 }));
    expect((await adjust(key, { units: 14 })).quotas.credits).toMatchObject({ used: 14, overage: 4 });
  });
});

it("reports units by kind and free requests for a key, an organization and the deployment", async () => {
  const key = await openUnits(credits(1000));
  const days = async (path) => (await key.admin("GET", path)).days;
  const before = (await days("/usage/days")).at(-1)?.unitsBy.rows ?? 0;
  await Promise.all([key.search(), key.export("?units=40"), key.get("/v1/items?status=503")]);

  const totals = { requests: 3, freeRequests: 1, units: 45 };
  for (const path of [`/keys/${key.id}/usage`, `/orgs/${key.org}/usage`]) {
    const [day] = await days(path);
    expect([day, day.unitsBy]).toEqual([expect.objectContaining(totals), { search: 5, rows: 40 }]);
  }
  expect((await days("/usage/days")).at(-1).unitsBy.rows).toBe(before + 40);
  expect(await key.admin("GET", `/usage?by=kind&org=${key.org}`)).toMatchObject({
    total: totals,
    rows: [
      { kind: "rows", units: 40 },
      { kind: "search", units: 5 },
    ],
  });
  expect(await key.admin("GET", `/usage?by=key&org=${key.org}`)).toMatchObject({
    sort: "units",
    rows: [{ units: 45 }],
  });
  await expect(key.admin("GET", "/usage?by=kind&sort=requests")).rejects.toThrow("is not counted by kind");
});
