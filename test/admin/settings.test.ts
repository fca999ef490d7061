import { reset } from "cloudflare:test";
import { describe, expect, it } from "vitest";
import { compilePolicy } from "../../src/policy/compile.ts";
import { listPrices } from "../../src/prices.ts";
import { jump, useStoppedClock } from "../support/clock.ts";
import { DAY, HOUR, MINUTE } from "../support/keys.ts";
import { deploy, timeIn, useEmptyDeployment } from "../support/settings.ts";
import { atOnce } from "../support/traffic.ts";

useStoppedClock();
useEmptyDeployment();

const FILE = {
  families: { reads: { routes: ["GET /*"] }, exports: { burst: 20, routes: [{ route: "POST /v1/exports", cost: 5 }] } },
  budget: { tokens: null },
  prices: { list: listPrices, markup: 1.2, models: { mine: { input: 1, output: 2, cacheRead: 0.1 } } },
  quotas: { calls: { per: "org", requests: 1000, every: "month" }, spend: { per: "org", usd: 5, every: "month" } },
  tiers: { free: {}, pro: { quotas: { calls: 50_000 } } },
};

const burstOf = (burst) => ({ families: { reads: { burst } } });
const fileWithBurst = (burst) => ({ ...FILE, families: { ...FILE.families, reads: { burst, routes: ["GET /*"] } } });
const leftOutOf = ({ changes }) =>
  Object.fromEntries(changes.filter(({ leftOut }) => leftOut).map(({ path, leftOut }) => [path.join("."), leftOut]));

/** A deploy takes effect with the first request of a new isolate. */
async function redeploy(policy) {
  const gateway = deploy(policy);
  await gateway.settings();
  await gateway.settled();
  return gateway;
}

it("reads the file's values in the policy's own shape, with the defaults filled in", async () => {
  expect(await deploy(FILE).settings()).toEqual({
    families: {
      reads: { burst: 100, perMinute: 300 },
      exports: { burst: 20, perMinute: 30 },
      default: { burst: 60, perMinute: 120 },
    },
    quotas: { calls: { requests: 1000 }, spend: { usd: 5 } },
    budget: { tokens: null },
    tiers: FILE.tiers,
    models: null,
    prices: { markup: 1.2, models: FILE.prices.models },
    closed: [],
    revision: 0,
    isEverywhere: true,
    changes: [],
    history: [],
  });
});

describe("a change", () => {
  it.each([
    [{ families: { default: { perMinute: 7 } } }],
    [{ quotas: { spend: { usd: 12.5 }, calls: { requests: null } } }],
    [{ quotas: { calls: { requests: { included: 10, limit: 20, usdEach: 0.5 } } } }],
    [{ budget: { tokens: 500 } }],
    [{ tiers: { pro: { quotas: { spend: 80 }, families: { reads: { burst: 9 } }, models: ["gpt-*"] } } }],
    [{ tiers: { gold: { mode: "observe", budget: { tokens: 5 } }, plain: {} } }],
    [{ models: ["claude-*"] }],
    [{ prices: { markup: 2, models: { "new-4.5": { like: "gpt-5-mini" } } } }],
    [{ closed: ["POST /v1/exports"] }],
  ])("%j shows in another isolate at once, and goes with inherit", async (patch) => {
    const [here, there] = [deploy(FILE), deploy(FILE)];
    const { revision: _revision, history: _history, ...before } = await there.settings();
    await here.change(patch);
    expect(await there.settings()).toMatchObject(patch);
    await here.change(Object.fromEntries(Object.keys(patch).map((section) => [section, "inherit"])));
    const { revision: _later, history, ...after } = await there.settings();
    expect([after, history.length]).toEqual([before, 2]);
  });

  it("leaves the other values of a tier, and replaces a model's price whole", async () => {
    const { tiers, prices } = await deploy(FILE).change({
      tiers: { pro: { quotas: { spend: 80 } } },
      prices: { models: { mine: { like: "gpt-5-mini" } } },
    });
    expect(tiers.pro).toEqual({ quotas: { calls: 50_000, spend: 80 } });
    expect(prices.models.mine).toEqual({ like: "gpt-5-mini" });
  });

  it("to the file's own value is none, so what was read can be sent back", async () => {
    const { change, settings, admin } = deploy(FILE);
    const { revision, isEverywhere: _is, changes: _changes, history: _history, ...values } = await settings();
    expect(await change(values)).toMatchObject({ revision, changed: [], changes: [] });
    await change(burstOf(5));
    expect((await change(burstOf(5))).changed).toEqual([]);
    expect((await change(burstOf(100))).changes).toEqual([]);
    expect((await admin("GET", "/audit")).body.entries).toHaveLength(2);
  });

  it("to the file's own value is none, however it is written", async () => {
    const calls = { ...FILE.quotas.calls, requests: { included: 10, usdEach: 0.5 } };
    const { change } = deploy({ ...FILE, quotas: { calls } });
    const patch = {
      quotas: { calls: { requests: calls.requests } },
      prices: { models: { mine: { cacheRead: 0.1, output: 2, input: 1 } } },
    };
    expect(await change(patch)).toMatchObject({ changed: [], changes: [] });
  });

  it("opens a closed route, and does not close it twice, whatever the case and spacing of its method", async () => {
    const { admin } = deploy({ ...FILE, closed: ["post  /v1/exports"] });
    const set = async (route, closed) => (await admin("POST", "/settings/closed", { route, closed })).body.closed;
    expect(await set("Post /v1/exports ", true)).toHaveLength(1);
    expect(await set("POST /v1/exports", false)).toEqual([]);
  });

  it("is audited with what each value was and became", async () => {
    const { change, admin } = deploy(FILE);
    await change({ ...burstOf(5), quotas: { spend: { usd: null } } });
    expect((await admin("GET", "/audit")).body.entries).toMatchObject([
      {
        action: "settings.change",
        changes: { "families.reads.burst": { from: 100, to: 5 }, "quotas.spend.usd": { from: 5, to: "unlimited" } },
      },
    ]);
  });

  it("is only checked in a dry run", async () => {
    const { change, settings } = deploy(FILE);
    const { changed } = await change({ ...burstOf(5), dryRun: true });
    expect(changed).toEqual([{ path: ["families", "reads", "burst"], from: 100, to: 5 }]);
    expect(await settings()).toMatchObject({ revision: 0, changes: [] });
  });

  it("is refused if it names a revision that has passed", async () => {
    const { change, admin } = deploy(FILE);
    const { revision } = await change({ closed: ["GET /a"], ifRevision: 0 });
    expect((await admin("PATCH", "/settings", { closed: ["GET /b"], ifRevision: 0 })).status).toBe(409);
    expect((await change({ closed: [], ifRevision: revision })).closed).toEqual([]);
  });

  it("loses none that is made at the same time", async () => {
    await atOnce(4, (index) => deploy(FILE).change({ tiers: { [`t${index}`]: {} } }));
    expect(Object.keys((await deploy(FILE).settings()).tiers).sort()).toEqual(["free", "pro", "t0", "t1", "t2", "t3"]);
  });

  it("makes a tier that a key can have at once, and that keeps its place among the tiers", async () => {
    const { change, undo } = deploy(FILE);
    const there = deploy(FILE);
    await there.settings();
    await change({ tiers: { gold: { quotas: { calls: 7 } } } });
    expect((await there.createKey({ tier: "gold" })).limits).toContainEqual(
      expect.objectContaining({ name: "calls", amount: 7 }),
    );
    await change({ tiers: { platinum: {} } });
    await change({ tiers: { gold: { quotas: { calls: 8 } } } });
    const { history } = await change({ tiers: { gold: "inherit" } });
    expect(Object.keys((await undo(history[0].id)).tiers)).toEqual(["free", "pro", "gold", "platinum"]);
  });
});

describe("a change that is refused changes nothing, and", () => {
  const refusalOf = async (patch) => {
    const { admin, settings } = deploy(FILE);
    const { status, body } = await admin("PATCH", "/settings", { closed: ["GET /fine"], ...patch });
    expect([status, (await settings()).revision]).toEqual([400, 0]);
    return body.errors;
  };

  it.each([
    [{ families: { exports: { burst: 4 } } }],
    [{ families: { reads: { perMinute: "fast" } } }],
    [{ quotas: { calls: { requests: 1.5 } } }],
    [{ quotas: { calls: { usd: 1 } } }],
    [{ quotas: { spend: { usd: { included: 1, usdEach: 1 } } } }],
    [{ tiers: { pro: { quotas: { gone: 1 } } } }],
    [{ tiers: { gold: { streams: { perOrg: 1 } } } }],
    [{ tiers: { gold: { families: { reads: { brust: 1 } } } } }],
    [{ prices: { markup: 0 } }],
    [{ prices: { models: { next: { like: "gpt-5-minni" } } } }],
    [{ prices: { models: { next: { input: 1 } } } }],
    [{ models: "gpt-5" }],
    [{ models: { a: 1 } }],
    [{ closed: ["exports"] }],
    [{ closed: null }],
  ])("%j gets the message that the file would", async (patch) => {
    const laid = (base, top) =>
      top?.constructor === Object
        ? { ...base, ...Object.fromEntries(Object.entries(top).map(([name, is]) => [name, laid(base?.[name], is)])) }
        : top;
    const errors = await refusalOf(patch);
    expect(() => compilePolicy(laid(FILE, patch))).toThrow(expect.objectContaining({ faults: errors }));
  });

  it.each([
    [{ origins: [] }, "origins", "cannot be changed without a deploy"],
    [{ families: { reads: { routes: [] } } }, "families.reads.routes", "these can: burst, perMinute"],
    [{ quotas: { calls: 5 } }, "quotas.calls", "must be an object"],
    [{ families: { raeds: { burst: 5 } } }, "families.raeds", "is not in the policy, which has: reads, exports"],
    [{ hourly: { limit: 5 } }, "hourly", "is not in the policy"],
    [{ tiers: { "a b": {} } }, "tiers.a b", "must be a name"],
    [{ tiers: { gold: { quota: {} } } }, "tiers.gold.quota", "is misspelled"],
    [{ until: "2020-01-01T00:00:00Z" }, "until", "must be in the future"],
    [{ until: "2050-01-01T00:00:00Z", models: "inherit" }, "models", "for a while"],
    [{ tiers: Object.fromEntries(Array.from({ length: 1001 }, (_, n) => [`t${n}`, {}])) }, "", "at most 1,000"],
  ])("names the cause, %#", async (patch, field, words) => {
    expect(await refusalOf(patch)).toEqual([{ field, message: expect.stringContaining(words) }]);
  });
});

describe("a temporary change", () => {
  const burstNow = async () => (await deploy(FILE).settings()).families.reads.burst;

  it("gives way to the one that outlasts it, and then to the file", async () => {
    const { change } = deploy(FILE);
    await change({ ...burstOf(50), until: timeIn(DAY) });
    await change({ ...burstOf(5), until: timeIn(HOUR) });
    await change({ ...burstOf(100), until: timeIn(MINUTE) });
    const bursts = [await burstNow()];
    for (const durationMs of [MINUTE, HOUR, DAY]) {
      jump(durationMs);
      bursts.push(await burstNow());
    }
    expect(bursts).toEqual([100, 5, 50, 100]);
  });

  it("ends with a lasting one to the same value, or with a null until", async () => {
    const { change } = deploy(FILE);
    await change({ ...burstOf(5), closed: ["GET /a"], until: timeIn(HOUR) });
    expect((await change(burstOf(50))).changes.map(({ value }) => value)).toEqual([["GET /a"], 50]);
    expect(await change({ until: null })).toMatchObject({ closed: [], ...burstOf(50) });
  });

  it("does not take away a tier that was made to last", async () => {
    const { change, settings } = deploy(FILE);
    await change({ tiers: { gold: {} } });
    await change({ tiers: { gold: { quotas: { calls: 1 } }, trial: {} }, until: timeIn(HOUR) });
    jump(HOUR);
    expect((await settings()).tiers).toEqual({ ...FILE.tiers, gold: {} });
  });
});

describe("undoing", () => {
  it("goes back one edit at a time, and leaves edits to other values", async () => {
    const { change, undo, admin } = deploy(FILE);
    await change(burstOf(50));
    await change(burstOf(5));
    const [closing, second, first] = (await change({ closed: ["GET /a"] })).history;
    expect([closing, second, first].map(({ canUndo }) => canUndo)).toEqual([true, true, false]);
    expect((await admin("POST", "/settings/undo", { id: first.id })).status).toBe(409);
    expect(await undo(second.id)).toMatchObject({ ...burstOf(50), closed: ["GET /a"] });
    expect((await admin("POST", "/settings/undo", { id: second.id })).status).toBe(409);
    expect(await undo(first.id)).toMatchObject({ ...burstOf(100), history: [{ id: closing.id }] });
    expect((await admin("GET", "/audit")).body.entries[0]).toMatchObject({
      action: "settings.undo",
      changes: { "families.reads.burst": { from: 50, to: 100 } },
    });
  });

  it("does not take away a tier that a later edit has given values", async () => {
    const { change, admin, settings } = deploy(FILE);
    const [{ id }] = (await change({ tiers: { gold: {} } })).history;
    await change({ tiers: { gold: { quotas: { calls: 1 } } } });
    expect((await admin("POST", "/settings/undo", { id })).status).toBe(409);
    expect((await settings()).tiers.gold).toEqual({ quotas: { calls: 1 } });
  });

  it("does not bring back a change to a value that a deploy has changed since", async () => {
    const { change } = deploy(FILE);
    await change(burstOf(5));
    await change(burstOf("inherit"));
    const { settings, admin } = await redeploy(fileWithBurst(80));
    const [{ id, canUndo }] = (await settings()).history;
    expect([canUndo, (await admin("POST", "/settings/undo", { id })).status]).toEqual([false, 409]);
  });

  it("brings back a tier, even if one of its values was left out", async () => {
    await deploy(FILE).change({ tiers: { gold: { quotas: { calls: 2, spend: 1 } } } });
    const { change, undo } = await redeploy({ ...FILE, quotas: { calls: FILE.quotas.calls } });
    const undone = await undo((await change({ tiers: { gold: "inherit" } })).history[0].id);
    expect(undone.tiers.gold).toEqual({ quotas: { calls: 2 } });
    expect(Object.keys(leftOutOf(undone))).toEqual(["tiers.gold.quotas.spend"]);
  });

  it("brings back a temporary change that still runs, after the clock has stepped back", async () => {
    const { change, undo } = deploy(FILE);
    await change(burstOf(50));
    jump(-HOUR);
    await change({ ...burstOf(20), until: timeIn(MINUTE) });
    expect(await undo((await change(burstOf(5))).history[0].id)).toMatchObject(burstOf(20));
  });

  it("is for the latest 20 edits", async () => {
    const { change, settings } = deploy(FILE);
    for (let burst = 1; burst <= 25; burst++) await change(burstOf(burst));
    expect((await settings()).history).toHaveLength(20);
  });
});

describe("a deploy", () => {
  it("that has ended a temporary closing is not undone by another, after the clock has stepped back", async () => {
    const close = ({ admin }, route, until) => admin("POST", "/settings/closed", { route, closed: true, until });
    await deploy(FILE).change(burstOf(50));
    jump(-HOUR);
    await close(deploy(FILE), "GET /ended", timeIn(MINUTE));
    const { body } = await close(await redeploy({ ...FILE, closed: ["GET /filed"] }), "GET /new");
    expect(body.closed).toEqual(["GET /filed", "GET /new"]);
  });

  it("that changes a value ends the live change to that value alone, for good", async () => {
    await deploy(FILE).change({ families: { reads: { burst: 5, perMinute: 6 } } });
    const next = await (await redeploy(fileWithBurst(80))).settings();
    expect(next.families.reads).toEqual({ burst: 80, perMinute: 6 });
    expect(leftOutOf(next)).toEqual({ "families.reads.burst": "a deploy has changed this value in the file" });

    const { settings, admin } = await redeploy(FILE);
    expect((await settings()).families.reads).toEqual({ burst: 100, perMinute: 6 });
    expect((await settings()).changes.map(({ isEnded }) => isEnded)).toEqual([true, false]);
    expect((await admin("GET", "/audit")).body.entries[0]).toMatchObject({ actor: "deploy", action: "settings.end" });
    jump(7 * DAY);
    expect(leftOutOf(await settings())).toEqual({});
  });

  it("that takes the live values into the file leaves no change behind", async () => {
    const gold = { quotas: { calls: { included: 5, usdEach: 1 } } };
    await deploy(FILE).change({ ...burstOf(5), tiers: { gold } });
    const { settings } = await redeploy({ ...fileWithBurst(5), tiers: { ...FILE.tiers, gold } });
    expect((await settings()).changes).toEqual([]);
  });

  it("is not undone by an isolate of the file before it", async () => {
    await deploy(FILE).change({ closed: ["GET /a"] });
    const old = await redeploy(FILE);
    const { change, settings } = await redeploy(fileWithBurst(80));
    await change(burstOf(5));
    await old.settings();
    await old.settled();
    expect(await settings()).toMatchObject(burstOf(5));
  });

  it("leaves out and shows what it makes invalid, and the rest holds", async () => {
    await deploy(FILE).change({
      families: { exports: { burst: 6 }, reads: { burst: 5 } },
      quotas: { spend: { usd: 9 } },
      tiers: { free: { quotas: { calls: 3 } }, gold: { quotas: { spend: 1, calls: 2 } } },
      prices: { models: { next: { like: "gpt-5-mini" } } },
      closed: ["GET /a"],
    });
    const { settings, change } = await redeploy({
      families: { ...FILE.families, exports: { burst: 20, routes: [{ route: "POST /v1/exports", cost: 10 }] } },
      quotas: { calls: FILE.quotas.calls },
      tiers: { pro: {} },
    });
    const now = await settings();
    expect(now).toMatchObject({ families: { exports: { burst: 20 }, reads: { burst: 5 } }, closed: ["GET /a"] });
    expect(now.tiers).toEqual({ pro: {}, gold: { quotas: { calls: 2 } } });
    expect(leftOutOf(now)).toEqual({
      "families.exports.burst": expect.stringContaining("must be at least 10"),
      "quotas.spend.usd": "quotas.spend is not in the policy, which has: calls",
      "tiers.free.quotas.calls": "tiers.free is not in the policy, which has: pro, gold",
      "tiers.gold.quotas.spend": expect.stringContaining("is not a quota of the policy"),
      "prices.models.next": "prices is not in the policy",
    });

    expect(Object.keys(leftOutOf(await change({ closed: [] })))).toHaveLength(5);
    const cleared = await change({
      families: { exports: { burst: 12 } },
      quotas: { spend: "inherit" },
      tiers: { free: { quotas: { calls: "inherit" } }, gold: { quotas: { spend: "inherit" } } },
      prices: "inherit",
    });
    expect([leftOutOf(cleared), cleared.tiers]).toEqual([{}, now.tiers]);
  });
});

describe("a backup", () => {
  async function settingsLine() {
    const { admin } = deploy(FILE);
    const lines = [];
    for (let cursor: string | null | undefined; cursor !== null; ) {
      const { body } = await admin("POST", "/export", { cursor });
      lines.push(...body.lines);
      cursor = body.nextCursor;
    }
    await reset();
    return lines.find((line) => JSON.parse(line).type === "settings");
  }
  const restore = (line) =>
    deploy(FILE).admin("POST", "/restore", { sha256: "0".repeat(64), records: 1, from: 0, lines: [line] });

  it("brings the live settings to the traffic of a new deployment", async () => {
    await deploy(FILE).change({ closed: ["GET /a"], until: timeIn(HOUR) });
    const { changes } = await deploy(FILE).change({ quotas: { spend: { usd: null } } });
    await restore(await settingsLine());
    const { createKey, settings } = deploy(FILE);
    expect((await (await createKey()).fetch("/a")).status).toBe(503);
    expect((await settings()).changes).toEqual(changes);
  });

  it("cannot change what only a deploy can", async () => {
    const changes = [{ path: ["auth"], value: "passthrough", atMs: 1 }];
    await restore(JSON.stringify({ type: "settings", revision: 1, changes }));
    const { fetch, settings } = deploy(FILE);
    expect((await fetch("/a")).status).toBe(401);
    expect(leftOutOf(await settings()).auth).toContain("cannot be changed without a deploy");
  });
});
