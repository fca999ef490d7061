import { describe, expect, it } from "vitest";
import { jump, useStoppedClock } from "../support/clock.ts";
import { openGateway, uniqueName } from "../support/gateway.ts";
import { DAY, HOUR, MINUTE, openReply, SECOND, statusesOf, waitingOrigin } from "../support/keys.ts";
import { chargingOrigin, chatOf, costing, METERING, openQuotas, uniqueAddress } from "../support/quotas.ts";
import { storedObject } from "../support/storage.ts";
import { from } from "../support/throttle.ts";
import { header, inTurn, outcome, remaining } from "../support/traffic.ts";

useStoppedClock();

const SCOPES = ["key", "org", "user", "address"];

/** Each has room for two of `chatOf()`. */
const TWO_CALLS = { requests: 2, tokens: 2500, usd: 0.0025 };

/** From the stopped clock, which is on a Wednesday at 08:30. */
const WAITS_MS = {
  minute: MINUTE,
  hour: HOUR + SECOND,
  day: 15.5 * HOUR,
  week: 4 * DAY + 15.5 * HOUR,
  month: 22 * DAY + 15.5 * HOUR,
};

const daily = (per, requests, more) => ({ q: { per, requests, every: "day", ...more } });
const inFuture = (durationMs) => new Date(Date.now() + durationMs).toISOString();

describe.each(SCOPES)("a quota per %s", (per) => {
  describe.each(Object.entries(TWO_CALLS))("of %s", (measure, amount) => {
    it.each(Object.entries(WAITS_MS))("refuses until its %s is over, across an eviction", async (every, waitMs) => {
      const key = await openQuotas({ q: { per, [measure]: amount, every } });
      expect(await statusesOf(2, key.call)).toEqual([200, 200]);
      const { binding, name } = key.objects.calls.findLast(({ values }) => JSON.stringify(values).includes('"q"'));
      await storedObject(binding, name).evict();

      const refused = await key.call();
      expect(refused.headers.get("retry-after")).toBe(String(waitMs / SECOND));
      expect(await refused.json()).toMatchObject({
        status: 429,
        code: "quota_exceeded",
        limitedBy: "quota",
        quota: "q",
        used: { requests: 2, tokens: 2000, usd: 0.002 }[measure],
        limit: amount,
      });
      jump(waitMs - 1);
      expect(await outcome(key.call())).toBe("429 quota_exceeded");
      jump(1);
      expect(await statusesOf(3, key.call)).toEqual([200, 200, 429]);
    });

    it("that is prepaid is never renewed", async () => {
      const key = await openQuotas({ q: { per, [measure]: amount, every: "never" } });
      await statusesOf(2, key.call);
      jump(100 * DAY);
      const refused = await key.call();
      expect([await outcome(refused), refused.headers.get("retry-after")]).toEqual(["402 credit_exhausted", null]);
    });
  });

  it("of calls at once lasts until the reply ends", async () => {
    const reply = openReply();
    const replies = [reply.response];
    const key = await openQuotas({ q: { per, concurrent: 1 } }, { origin: () => replies.pop() ?? costing(1) });
    const reading = (await key.fetch("/v1/report", { headers: key.headers })).text();
    await key.pass(90 * SECOND);
    const refused = await key.fetch("/v1/report", { headers: key.headers });
    expect(refused.headers.get("retry-after")).toBe("1");
    expect(await refused.json()).toMatchObject({ code: "quota_exceeded", in_flight: 1, limit: 1 });
    const metered = key.call();
    await key.objects.idle();
    reply.end();
    await reading;
    expect(await outcome(metered)).toBe("200");
  });

  it("is shared by just those whom it names", async () => {
    const key = await openQuotas(daily(per, 1));
    const [sibling, stranger] = [await key.createKey({ org: key.org }), await key.createKey()];
    await key.call();
    const passes = {
      otherUser: (await key.call(chatOf(), { "x-acme-user": "bob" })).ok,
      otherAddress: (await key.call(chatOf(), { "cf-connecting-ip": uniqueAddress() })).ok,
      otherKey: (await key.elsewhere(sibling.key)()).ok,
      otherOrg: (await key.elsewhere(stranger.key)()).ok,
    };
    expect(Object.keys(passes).filter((who) => passes[who])).toEqual(
      {
        key: ["otherKey", "otherOrg"],
        org: ["otherOrg"],
        user: ["otherUser", "otherOrg"],
        address: ["otherAddress"],
      }[per],
    );
  });

  it("in observe mode counts, refuses nothing and sends no headers", async () => {
    const key = await openQuotas(daily(per, 1, { mode: "observe" }));
    expect(await inTurn(2, async () => [await header(key.call(), "ratelimit")])).toEqual([[null], [null]]);
    await key.pass(3 * SECOND);
    expect(await key.usage()).toMatchObject([{ requests: 2, observedBy: { "quota:q": 1 } }]);
  });

  it("takes a raise at once, directly or by tier", async () => {
    const key = await openQuotas(daily(per, 1), { policy: { tiers: { pro: { quotas: { q: 2 } } } } });
    expect(await statusesOf(2, key.call)).toEqual([200, 429]);
    await key.changeOrg({ tier: "pro" });
    expect(await statusesOf(2, key.call)).toEqual([200, 429]);
    await (per === "key" ? key.change : key.changeOrg)({ quotas: { q: 3 } });
    expect(await statusesOf(2, key.call)).toEqual([200, 429]);
    await (per === "key" ? key.change : key.changeOrg)({ quotas: { q: null } });
    expect(await statusesOf(2, key.call)).toEqual([200, 200]);
  });

  it.each([
    [{ requests: 9, every: "day" }, "200"],
    [{ concurrent: 9 }, "200"],
    [{ tokens: 9000, every: "day" }, "503 budget_check_failed"],
    [{ usd: 9, every: "never" }, "503 budget_check_failed"],
  ])("of %j answers %s while its object is down", async (quota, expected) => {
    const key = await openQuotas({ q: { per, ...quota } });
    await key.call();
    const { binding, name } = key.objects.calls.findLast(({ values }) => JSON.stringify(values).includes('"q"'));
    key.objects.fail(binding, "throw", { name });
    expect(await outcome(key.call())).toBe(expected);
    expect(await outcome(key.get())).toBe("200");
  });
});

describe("a quota's routes", () => {
  it("are all that it counts and refuses", async () => {
    const key = await openQuotas(daily("org", 1, { routes: ["GET /v1/reports"] }));
    expect(await statusesOf(2, () => key.get("/v1/reports"))).toEqual([200, 429]);
    expect([await outcome(key.get()), await header(key.get(), "ratelimit")]).toEqual(["200", null]);
  });

  it("are the metered ones for tokens, however spent it is", async () => {
    const key = await openQuotas({ q: { per: "key", tokens: 0, every: "day" } });
    expect([await outcome(key.call()), await outcome(key.get())]).toEqual(["429 quota_exceeded", "200"]);
  });

  it("may be public, where only addresses count, and IPv6 ones by /64", async () => {
    const quotas = { ...daily("org", 0), login: { per: "address", requests: 1, every: "minute" } };
    const { fetch } = openGateway({ public: ["GET /login"], quotas });
    const addresses = ["2001:db8:1::1", "2001:db8:1::2", "2001:db8:2::1"];
    expect(await statusesOf(3, () => fetch("/login", from(addresses.shift())))).toEqual([200, 429, 200]);
  });
});

describe("a public route", () => {
  it("has a bucket for each address if a family names it, and none by a wider route", async () => {
    const tight = (route) => ({ burst: 1, perMinute: 1, routes: [route] });
    const families = { login: tight("GET /login"), reads: tight("GET /*") };
    const { fetch } = openGateway({ public: ["GET /login", "GET /about"], families });
    const [one, other] = [from(uniqueAddress()), from(uniqueAddress())];
    expect(await statusesOf(2, () => fetch("/login", one))).toEqual([200, 429]);
    expect(await outcome(fetch("/login", other))).toBe("200");
    expect(await statusesOf(2, () => fetch("/about", one))).toEqual([200, 200]);
  });

  it("that is metered charges the address", async () => {
    const quotas = { trial: { per: "address", usd: 0.0025, every: "day" } };
    const { fetch } = openGateway({ ...METERING, public: ["POST /v1/chat"], quotas }, { origin: chargingOrigin });
    const init = { json: chatOf(), ...from(uniqueAddress()) };
    expect(await statusesOf(3, () => fetch("/v1/chat", init))).toEqual([200, 200, 429]);
  });
});

describe("an end user", () => {
  it("who is not named meets no quota", async () => {
    expect(await outcome((await openQuotas(daily("user", 0))).get())).toBe("200");
  });

  it("from the auth function wins over the header", async () => {
    const id = uniqueName("app");
    const { fetch } = openGateway({ auth: (c) => ({ id, user: c.req.query("as") }), quotas: daily("user", 1) });
    const send = (user, named) => outcome(fetch(`/?as=${user}`, { headers: { "x-headgate-user": named } }));
    expect([await send("a", "x"), await send("a", "y"), await send("b", "x")]).toEqual([
      "200",
      "429 quota_exceeded",
      "200",
    ]);
  });

  it("has a name of up to 256 characters, which stays text", async () => {
    const key = await openQuotas(daily("user", 1));
    const as = (name) => outcome(key.call(chatOf(), { "x-acme-user": name }));
    for (const name of ["a".repeat(256), "__proto__", '"];r=9', key.id, "ann", "Ann"]) {
      expect([await as(name), await as(name)]).toEqual(["200", "429 quota_exceeded"]);
    }
    expect(await as("a".repeat(257))).toMatch(/^400 /);
  });
});

describe("an amount", () => {
  it("that is temporary gives way to a longer raise that it lay over, and then to the policy", async () => {
    const key = await openQuotas(daily("org", 1));
    await key.changeOrg({ quotas: { q: 50 }, until: inFuture(30 * DAY) });
    await key.changeOrg({ quotas: { q: 900 }, until: inFuture(HOUR) });
    const stated = [];
    for (const durationMs of [0, HOUR, 30 * DAY]) {
      jump(durationMs);
      stated.push(await header(key.get(), "ratelimit-policy"));
    }
    expect(stated).toEqual([900, 50, 1].map((amount) => `"q";q=${amount};w=86400`));
  });

  it("goes back to its tier's with inherit", async () => {
    const key = await openQuotas(daily("key", 1), { policy: { tiers: { pro: { quotas: { q: 5 } } } }, tier: "pro" });
    expect((await key.change({ quotas: { q: 7 } })).quotas.q.limit).toBe(7);
    expect((await key.change({ quotas: { q: "inherit" } })).quotas.q.limit).toBe(5);
  });

  it("that an organization shares comes from its own tier, else the calling key's, as its caps do", async () => {
    const tierOf = (amount) => ({ quotas: { q: amount }, streams: { perOrg: amount - 20 } });
    const policy = { streams: {}, tiers: { small: tierOf(20), large: tierOf(30) } };
    const key = await openQuotas(daily("org", 10), { policy, tier: "large" });
    expect(await header(key.get(), "ratelimit-policy")).toContain("q=30;");
    await key.changeOrg({ tier: "small" });
    expect(await header(key.get(), "ratelimit-policy")).toContain("q=20;");
    expect(await outcome(key.get("/v1/events"))).toBe("429 too_many_streams");
    await expect(key.change({ quotas: { q: 99 } })).rejects.toThrow("set it on the organization");
  });

  it("by the month follows the organization's reset day", async () => {
    const key = await openQuotas({ q: { per: "org", requests: 1, every: "month" } });
    await key.changeOrg({ resetDay: 10 });
    await key.get();
    expect(await header(key.get(), "retry-after")).toBe(String(WAITS_MS.day / SECOND));
  });
});

it("an organization's minute counts a charge after the clock has stepped back past it", async () => {
  const key = await openQuotas({ tpm: { per: "org", tokens: 10_000, every: "minute" } });
  const other = await key.createKey({ org: key.org });
  await key.call();
  jump(-2 * MINUTE);
  const { headers } = await key.elsewhere(other.key)();
  expect(headers.get("ratelimit")).toContain('"tpm";r=8000;');
});

describe("where a caller stands", () => {
  const quotas = {
    daily: { per: "key", requests: 10, every: "day" },
    tpm: { per: "org", tokens: 10_000, every: "minute" },
    credit: { per: "org", usd: 2.5, every: "never" },
    running: { per: "org", concurrent: 3, routes: ["POST /v1/chat"] },
    each: { per: "user", requests: 5, every: "week" },
  };

  it("is in the headers, after the bucket", async () => {
    const key = await openQuotas(quotas, { policy: { families: {} } });
    const { headers } = await key.call();
    expect(headers.get("ratelimit")).toBe(
      '"default";r=59;t=1, "daily";r=9;t=55800, "tpm";r=9000;t=60, "credit";r=2499000, "running";r=2, "each";r=4;t=401400',
    );
    expect(
      headers
        .get("ratelimit-policy")
        .replace(/;pk=:.*?:/g, ";pk")
        .split(", "),
    ).toEqual([
      '"default";q=120;w=60;pk',
      '"daily";q=10;w=86400',
      '"tpm";q=10000;w=60;qu="tokens"',
      '"credit";q=2500000;qu="micro-usd"',
      '"running";q=3;qu="concurrent-requests"',
      '"each";q=5;w=604800;pk',
    ]);
  });

  it("is in the health report and the admin API, with what calls in flight hold", async () => {
    const origin = waitingOrigin();
    const key = await openQuotas(quotas, { origin });
    const calls = [key.call(), key.call()];
    await origin.reached(2);
    await origin.answer(costing(100));
    await Promise.race(calls);
    const { daily, each, ...shared } = (await key.health()).quotas;
    expect(daily).toEqual({ limit: 10, used: 2, held: 0, remaining: 8, resetsAt: "2041-01-10T00:00:00.000Z" });
    expect(each).toMatchObject({ used: 2, remaining: 3 });
    expect(shared).toMatchObject({ credit: { limit: 2.5, used: 0.0001, resetsAt: null }, running: { remaining: 2 } });
    expect(shared.tpm.held).toBeGreaterThan(1000);
    expect(await key.orgQuotas()).toEqual(shared);
    expect((await key.inspect()).quotas.daily).toEqual(daily);
    await origin.answer(costing(100));
    await Promise.all(calls);
  });
});

describe.each([
  ["key", (key) => `/keys/${key.id}`],
  ["org", (key) => `/orgs/${key.org}`],
])("a credit per %s", (per, pathOf) => {
  const credit = { quota: "q", amount: 0.0025, reference: "pay_1" };

  it("helps at once, once for each reference, and outlasts the usage that spent it", async () => {
    const key = await openQuotas({ q: { per, usd: 0, every: "never" } });
    const post = async (json) => (await openGateway(key.policy).admin("POST", `${pathOf(key)}/credits`, json)).status;
    expect(await outcome(key.call())).toBe("402 credit_exhausted");
    expect([await post(credit), await post(credit), await post({ ...credit, amount: 1 })]).toEqual([200, 200, 409]);
    expect(await statusesOf(3, key.call)).toEqual([200, 200, 402]);

    const object =
      per === "key" ? storedObject("HEADGATE_KEY", key.id) : storedObject("HEADGATE_ORGANIZATION", key.org);
    await object.runAlarmsFor(500 * DAY);
    await object.evict();
    expect((await key.admin("GET", pathOf(key))).quotas.q).toMatchObject({ limit: 0.0025, used: 0.002 });
  });

  it("is refused for a quota that is not prepaid", async () => {
    const key = await openQuotas({ q: { per, usd: 1, every: "day" } });
    await expect(key.admin("POST", `${pathOf(key)}/credits`, credit)).rejects.toThrow("is not a prepaid balance");
  });
});

it("an adjustment corrects the key's and its organization's limits, once for each reference", async () => {
  const key = await openQuotas({
    own: { per: "key", tokens: 9000, every: "hour" },
    credit: { per: "org", usd: 1, every: "never" },
  });
  const post = async (json) =>
    (await openGateway(key.policy).admin("POST", `/keys/${key.id}/adjustments`, json)).status;
  const used = async () => {
    const { budget, quotas } = await key.health();
    return [budget.used, quotas.own.used, quotas.credit.used];
  };
  await key.call();
  const refund = { tokens: -40, usd: -0.00003, reference: "ticket-1", note: "Cut short" };
  expect([await post(refund), await post(refund), await post({ ...refund, tokens: -41 })]).toEqual([200, 200, 409]);
  expect(await used()).toEqual([960, 960, 0.00097]);
  expect(await post({ ...refund, tokens: -961, usd: 0.5, reference: "ticket-2" })).toBe(422);
  await post({ ...refund, tokens: -960, usd: 0.5, reference: "ticket-2" });
  expect(await used()).toEqual([0, 0, 0.50097]);
});

it.each(["change", "changeOrg"])("a suspension by %s refuses, spends nothing, and ends when lifted", async (how) => {
  const key = await openQuotas(daily("org", 9), { policy: { families: { default: { burst: 9, perMinute: 1 } } } });
  await key.get();
  await key[how]({ suspended: true });
  expect([await outcome(key.get()), await outcome(key.elsewhere()())]).toEqual(["403 suspended", "403 suspended"]);
  await key[how]({ suspended: false });
  jump(5 * SECOND);
  expect(await header(key.get(), "ratelimit")).toMatch(/^"default";r=7;t=\d+, "q";r=7;/);
});

it("a key that moves spends its new organization's quota from its next request", async () => {
  const key = await openQuotas(daily("org", 2));
  await key.get();
  await key.change({ org: uniqueName("org") });
  expect(await statusesOf(3, key.get)).toEqual([200, 200, 429]);
  expect((await key.orgQuotas()).q.used).toBe(1);
});

describe("a cost function", () => {
  const routes = [{ route: "GET /bulk", cost: async (c) => Number(c.req.query("n")) }];
  const policy = { families: { default: { burst: 10, perMinute: 1, routes } } };

  it("takes what it returns, rounded up, and a quota still counts one request", async () => {
    const key = await openQuotas(daily("key", 5), { policy });
    const { headers } = await key.get("/bulk?n=3.2");
    expect([headers.get("ratelimit"), headers.get("ratelimit-cost")]).toEqual([
      '"default";r=6;t=240, "q";r=4;t=55800',
      "4",
    ]);
  });

  it.each(["11", "-1", "many"])("that returns %s is refused with no wait, and takes nothing", async (count) => {
    const key = await openQuotas({}, { policy });
    const refused = await key.get(`/bulk?n=${count}`);
    expect([refused.ok, refused.headers.get("retry-after"), await remaining(key.get())]).toEqual([false, null, 9]);
  });
});

it("a charge counts in its minute though the clock has stepped back by more than that", async () => {
  const key = await openQuotas({ q: { per: "key", tokens: 10_000, every: "minute" } });
  await key.call(chatOf(100));
  jump(-90 * SECOND);
  await key.call(chatOf(200));
  expect((await key.health()).quotas.q.used).toBe(300);
});
