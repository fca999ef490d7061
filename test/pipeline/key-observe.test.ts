import { describe, expect, it } from "vitest";
import { jump, useStoppedClock } from "../support/clock.ts";
import { captureLogs, openGateway } from "../support/gateway.ts";
import { CHAT, DAY, HOLD, KEY_POLICY, openKey, SECOND, spending, statusesOf } from "../support/keys.ts";
import { uniqueAddress } from "../support/quotas.ts";
import { outcome, pass } from "../support/traffic.ts";

useStoppedClock();

const OBSERVE = { mode: "observe" };

async function observedOf(key, query = "") {
  await key.pass(3 * SECOND);
  const { callers } = await key.admin("GET", `/observed${query}`);
  return callers.filter(({ keyId }) => keyId === key.id);
}

describe.each([
  ["hourly", { hourlyLimit: 1 }, 3],
  ["budget", { tokenBudget: HOLD }, 200 + HOLD],
])("the %s limit", (control, limit, peak) => {
  it.each([
    ["the policy", { policy: OBSERVE }],
    ["the control", { policy: { [control]: { ...KEY_POLICY[control], ...OBSERVE } } }],
    ["the tier", { policy: { tiers: { trial: OBSERVE } }, tier: "trial" }],
    ["the key", OBSERVE],
  ])("observed on %s refuses nothing, and counts and logs what it would have", async (_, setUp) => {
    const key = await openKey({ ...setUp, ...limit, name: "Watched" });
    const logs = captureLogs();
    expect(await statusesOf(3, key.chat)).toEqual([200, 200, 200]);
    expect(logs.filter(({ event }) => event === "observed")).toMatchObject(Array(2).fill({ control, keyId: key.id }));
    expect(await observedOf(key)).toMatchObject([{ name: "Watched", org: key.org, limit: control, count: 2, peak }]);
    expect(await key.usage()).toMatchObject([{ requests: 3, tokens: 300, refusals: 0, observedBy: { [control]: 2 } }]);
  });

  it.each([
    [
      "the control, under an observing policy",
      { policy: { ...OBSERVE, [control]: { ...KEY_POLICY[control], mode: "enforce" } } },
    ],
    ["the key, under an observing tier", { policy: { tiers: { trial: OBSERVE } }, tier: "trial", mode: "enforce" }],
  ])("is enforced on %s", async (_, setUp) => {
    const key = await openKey({ ...setUp, ...limit });
    expect(await statusesOf(2, key.chat)).toEqual([200, 429]);
    expect(await observedOf(key)).toEqual([]);
  });

  it("is enforced from the next request, on what was counted while it was observed", async () => {
    const key = await openKey({ ...OBSERVE, ...limit });
    await statusesOf(2, key.chat);
    await key.change({ mode: null });
    expect(await (await key.chat()).json()).toMatchObject({ limitedBy: control });
  });

  it("is not hidden by observing the other limit", async () => {
    const other = control === "hourly" ? "budget" : "hourly";
    const key = await openKey({ policy: { [other]: OBSERVE }, hourlyLimit: 1, tokenBudget: HOLD });
    await key.chat();
    expect(await (await key.chat()).json()).toMatchObject({ limitedBy: control });
  });
});

describe("an observed budget", () => {
  it("does not close in an outage", async () => {
    const key = await openKey({ policy: { budget: { ...OBSERVE, onOutage: "refuse-all" } } });
    await key.get();
    key.objects.fail("HEADGATE_KEY", "throw");
    expect(await outcome(key.chat())).toBe("200");
  });

  it("does not lower a cap to fit", async () => {
    const key = await openKey({ policy: { budget: { ...OBSERVE, enforceCap: true } }, tokenBudget: 500 });
    expect((await key.chat({ messages: CHAT.messages })).headers.get("x-acme-output-cap")).toBeNull();
  });

  it("does not refuse a body into which it cannot write a cap", async () => {
    const key = await openKey({ policy: { budget: { ...OBSERVE, enforceCap: true } } });
    expect(await outcome(key.fetch("/v1/chat", { method: "POST", body: "prompt=Hello" }))).toBe("200");
  });

  it("reports as its peak a budget that would have refused nothing", async () => {
    const origin = () => spending(5000);
    const traffic = async (key) => [(await key.chat()).status, (await key.get()).status];
    const observed = await openKey({ origin, ...OBSERVE, tokenBudget: 2000 });
    await traffic(observed);
    const [{ peak }] = await observedOf(observed);
    expect(await traffic(await openKey({ origin, tokenBudget: peak }))).toEqual([200, 200]);
  });
});

it("never observes authentication", async () => {
  const key = await openKey({ policy: OBSERVE, ...OBSERVE });
  await key.get();
  await key.admin("DELETE", `/keys/${key.id}`);
  expect(await outcome(key.get())).toBe("401 invalid_api_key");
});

it("GET /observed adds up the days asked for, seven by default", async () => {
  const key = await openKey({ ...OBSERVE, tokenBudget: 0 });
  for (const requests of [1, 2, 4]) {
    jump(5 * DAY);
    await statusesOf(requests, key.get);
    await key.pass(3 * SECOND);
  }
  const counts = [];
  for (const query of ["?days=1", "", "?days=30"]) counts.push((await observedOf(key, query))[0].count);
  expect(counts).toEqual([4, 6, 7]);
});

describe("a quota for each address or end user", () => {
  const attempts = (per, more) => ({
    mode: "observe",
    quotas: { tries: { per, requests: 5, every: "hour" } },
    ...more,
  });

  /** The tests share one Registry, so each has a day of its own. */
  let days = 100;
  async function observedAfter(policy, origin, send) {
    jump(++days * DAY);
    const gateway = openGateway(policy, { origin });
    const headers = { "cf-connecting-ip": uniqueAddress(), "x-headgate-user": "ann" };
    await statusesOf(20, await send(gateway, headers));
    await pass(gateway, 3 * SECOND);
    return { ...gateway, callers: (await gateway.admin("GET", "/observed?days=1")).body.callers };
  }
  const listed = { limit: "quota:tries", count: 15, peak: 20 };

  it.each(["address", "user"])("is listed under the key that called (%s)", async (per) => {
    const { callers } = await observedAfter(attempts(per), undefined, async ({ createKey }, headers) => {
      const key = await createKey({ name: "Caller" });
      return () => key.fetch("/v1/items", { headers });
    });
    expect(callers).toMatchObject([{ name: "Caller", ...listed }]);
  });

  it("is listed for a public route, with its bucket, and makes no key and no organization", async () => {
    const more = { public: ["POST /login"], families: { login: { burst: 18, perMinute: 1, routes: ["POST /login"] } } };
    const { callers, admin, objects } = await observedAfter(
      attempts("address", more),
      undefined,
      ({ fetch }, headers) =>
        () =>
          fetch("/login", { json: {}, headers }),
    );
    const caller = { keyId: "(by address)", org: "" };
    expect(callers).toMatchObject([
      { ...caller, ...listed },
      { ...caller, limit: "family:login", count: 2, peakBurst: 20 },
    ]);
    expect(objects.calls.filter(({ method }) => method === "tally")).toEqual([]);
    expect((await admin("GET", "/orgs?limit=100")).body.orgs.map(({ org }) => org)).not.toContain("");
  });

  it("is listed in passthrough for guesses that the origin turns down", async () => {
    const { callers } = await observedAfter(
      attempts("address", { auth: "passthrough" }),
      () => new Response(null, { status: 401 }),
      ({ clientFor }, headers) =>
        () =>
          clientFor(crypto.randomUUID()).fetch("/v1/items", { headers }),
    );
    expect(callers.filter(({ limit }) => limit === listed.limit)).toMatchObject([{ keyId: "(by address)", ...listed }]);
  });
});
