import { join } from "node:path";
import { afterAll, beforeAll, beforeEach, expect, it, onTestFinished } from "vitest";
import { loadConfig } from "../../src/cli/offline/load-policy.ts";
import { CHAT_BUDGET, chatReply } from "../e2e/harness/chat.ts";
import { outcome } from "../e2e/harness/client.ts";
import { serveNode } from "../e2e/harness/origin.ts";
import { BASE_POLICY, type Stage, startStage } from "../e2e/harness/stage.ts";
import { cliFor, folderWith } from "./run.ts";

const FILE = {
  ...BASE_POLICY,
  families: {
    reads: { burst: 100, routes: ["GET /*"] },
    exports: { routes: [{ route: "POST /v1/exports", cost: 2 }] },
  },
  importedKeys: true,
  hourly: { limit: 900_000 },
  budget: CHAT_BUDGET,
  webhooks: {},
  prices: { markup: 1.2, models: { mine: { input: 1, output: 2, cacheRead: 0.1 } } },
  quotas: {
    calls: { per: "org", requests: { included: 1000, usdEach: 0.01 }, every: "month" },
    spend: { per: "org", usd: 50, every: "month" },
  },
  tiers: { free: {}, pro: { quotas: { spend: 500 } } },
};

/** A deploy here is a new gateway over the same objects, which spares a restart of the runtime. */
const entry = {
  source: `import { createGateway } from "./src/index.ts";
    import { listPrices } from "./src/prices.ts";
    export { Bucket, Key, Organization, Registry, Replay } from "./src/index.ts";
    const gatewayOf = (policy) => createGateway({ ...policy, prices: { ...policy.prices, list: listPrices } });
    let gateway = gatewayOf(${JSON.stringify(FILE)});
    export default {
      async fetch(request, env, context) {
        if (!request.url.endsWith("/deploy")) return gateway.fetch(request, env, context);
        gateway = gatewayOf(await request.json());
        return new Response();
      },
    };`,
};

let stage: Stage;
const { run, json } = cliFor(() => stage);
const words = (command: string) => command.split(" ");
const settings = () => stage.admin("GET", "/settings");
const change = (patch: object) => stage.admin("PATCH", "/settings", patch);
const deploy = (policy: object) => fetch(`${stage.url}/deploy`, { method: "POST", body: JSON.stringify(policy) });

async function printed(command: string, cwd?: string): Promise<string> {
  const { status, stdout, stderr } = await run(words(command), { cwd });
  expect(status, stderr).toBe(0);
  return stdout;
}

/** A policy file, with each paste at the end of the object that its heading names. */
function projectOf(policy, pastes: Record<string, string> = {}): string {
  const source = (value, path: string[]) => {
    if (value?.constructor !== Object) return JSON.stringify(value);
    const members = Object.entries(value).map(([name, is]) => `"${name}": ${source(is, [...path, name])},\n`);
    const list = path.join() === "prices" ? "list: listPrices,\n" : "";
    return `{\n${list}${members.join("")}${pastes[path.join(".") || "the policy"] ?? ""}\n}`;
  };
  return folderWith({
    "headgate.config.ts": `import { definePolicy } from "headgate";
      import { listPrices } from "headgate/prices";
      export default definePolicy(${source(policy, [])});`,
  });
}

beforeAll(async () => {
  stage = await startStage({ entry, answer: (call) => call.json(chatReply(120)) });
});
afterAll(() => stage[Symbol.asyncDispose]());

beforeEach(async () => {
  await deploy(FILE);
  await change(Object.fromEntries((await settings()).changes.map(({ path }) => [path[0], "inherit"])));
});

it("changes the policy's own values, marks them, and goes back to the file", async () => {
  const flags = "--family reads=5/ --quota spend=12.50 --quota calls.limit=5k --token-budget none --markup 1.5";
  expect(await printed(`settings update ${flags} --models gpt-*,mine --max-webhooks 3 --event-types 4`)).toContain(
    "quotas.spend.usd: $50.00 -> $12.50",
  );
  await printed("settings update --family reads=2/ --hourly-limit 1.5k --until 2099-01-31");
  expect(await settings()).toMatchObject({
    quotas: { calls: { requests: { included: 1000, limit: 5000, usdEach: 0.01 } } },
    budget: { tokens: null },
    webhooks: { perOrg: 3, eventTypes: 4 },
    models: ["gpt-*", "mine"],
    prices: { markup: 1.5 },
  });
  const shown = await printed("settings");
  expect(shown).toMatch(/\n\* +families.reads.burst +2 +until 2099-01-31 00:00 UTC, then 5; file: 100\n/);
  expect(shown).toMatch(/\n +families.reads.perMinute +300\n/);

  await printed("settings update --family reads=inherit --max-webhooks inherit --markup inherit --models inherit");
  await printed("settings reset --temporary");
  const { changes } = await json(words("settings reset quotas webhooks.eventTypes"));
  expect(changes.map(({ path }) => path.join("."))).toEqual(["budget.tokens"]);
  expect((await json(words("settings reset --all"))).changes).toEqual([]);
});

it("makes a tier that keys, imports and the offline commands can use, and says whom a change reaches", async () => {
  await printed("settings tier gold --new --quota calls.included=50k --family reads=7/ --mode observe");
  expect((await settings()).tiers.gold).toEqual({
    quotas: { calls: { included: 50_000, limit: null, usdEach: 0.01 } },
    families: { reads: { burst: 7 } },
    mode: "observe",
  });
  expect(await json(words("keys create --name A --org golden --tier gold"))).toMatchObject({ tier: "gold" });
  const input = "key,org,tier\nlegacy-7f3a9c21d4e8,golden,Gold\n";
  expect(await run(words("keys import -"), { input })).toMatchObject({ status: 0 });
  expect(await printed("explain GET /a --tier gold --live", projectOf(FILE))).toContain("burst 7,");

  await expect
    .poll(async () => (await stage.admin("GET", "/tiers")).tiers, { timeout: 20_000 })
    .toContainEqual({ tier: "gold", orgs: 1, keys: 2 });
  const trial = await printed("settings tier gold --quota spend=9 --dry-run");
  expect(trial).toMatch(/not set -> \$9.00.*\nThe tier gold reaches 1 organization and 2 working keys.*\nDry run/s);
  expect((await settings()).tiers.gold.quotas.spend).toBeUndefined();
});

it("changes part of a price, and starts a lasting one from what lasts", async () => {
  await printed("settings price mine --input 0.5 --until 1h");
  await printed("settings price mine --output 3 --cache-read none");
  await printed("settings price next-4.5 --like gpt-5-mini --per-call 0.002");
  expect((await settings()).prices.models).toEqual({
    mine: { input: 1, output: 3 },
    "next-4.5": { like: "gpt-5-mini", perCall: 0.002 },
  });
  await printed("settings price mine --like gpt-5");
  expect((await json(words("settings reset prices.models.next-4.5"))).prices.models).toEqual({
    mine: { like: "gpt-5" },
  });
});

it("closes and opens one route, and leaves each other route its own end", async () => {
  await Promise.all(["post /v1/exports", "GET /a"].map((route) => printed(`settings close ${route}`)));
  await printed("settings close GET /b --until 2099-01-31");
  await printed("settings close GET /c");
  await printed("settings open GET /a");
  const lists = (await settings()).changes.map(({ value, until }) => [value.toSorted(), until]);
  expect(lists).toEqual([
    [["GET /c", "POST /v1/exports"], null],
    [["GET /b", "GET /c", "POST /v1/exports"], "2099-01-31T00:00:00.000Z"],
  ]);
  expect([await outcome(stage.send("/a")), await outcome(stage.send("/b"))]).toEqual([200, "route_closed"]);
  expect(await printed("overview")).toMatch(/^These routes are closed, and answer 503: .*GET \/b/);
  expect(await printed("explain GET /b --live", projectOf(FILE))).toMatch(
    /^Closed +by the route GET \/b, so it gets 503/,
  );
});

it("says when a wider route keeps an opened one closed", async () => {
  await change({ closed: ["ALL /v1/*", "GET /v1/a"] });
  expect((await run(words("settings open GET /v1/a"))).stderr).toContain("still refused, because ALL /v1/* is closed");
});

it("says that a new tier outranks the others, and whom it had when it is taken away", async () => {
  expect(await printed("settings tier top --new")).toContain("It is listed last, so an organization");
  await json(words("keys create --name A --org topmost --tier pro"));
  await json(words("keys create --name B --org topmost --tier top"));
  await expect
    .poll(() => printed("settings reset tiers.top --dry-run"), { timeout: 20_000 })
    .toContain("1 organization and 1");
  expect(await printed("settings reset tiers.top")).toContain(
    "1 organization and 1 working key. They lose what it sets.",
  );
});

it("tells a temporary edit from the one that makes it last", async () => {
  await printed("settings update --hourly-limit 5 --until 2099-01-31");
  await printed("settings update --hourly-limit 5");
  expect(await printed("settings history")).toMatch(/limit: 5, with no end\n.*-> 5, until 2099-01-31 00:00 UTC\n/s);
});

it.each(["check --live", "docs --live", "settings diff"])("runs %s without what Node 20 lacks", async (command) => {
  await change({ hourly: { limit: 5 }, tiers: { gold: { quotas: { calls: 1 } } } });
  const cwd = projectOf(FILE);
  const env = { NODE_OPTIONS: "--import=data:text/javascript,delete%20Map.groupBy;delete%20Promise.withResolvers" };
  const [old, current] = await Promise.all([{ env }, {}].map((more) => run(words(command), { cwd, ...more })));
  expect([old, current?.status]).toEqual([current, 0]);
});

it("says when an edit has not reached all traffic", async () => {
  const answer = { ...(await change({ models: [] })), isEverywhere: false };
  const gateway = await serveNode((_, response) => response.end(JSON.stringify(answer)));
  onTestFinished(gateway.stop);
  const { stdout, stderr } = await run(words("settings update --models none"), { env: { HEADGATE_URL: gateway.url } });
  expect(stdout).toMatch(/\nSaved.\n$/);
  expect(stderr).toContain("An outage keeps the last edit from some traffic");
});

it("loses no part of a value that another changes at the same time", async () => {
  await Promise.all(["input", "output", "cache-read"].map((rate) => printed(`settings price mine --${rate} 7`)));
  expect((await settings()).prices.models.mine).toEqual({ input: 7, output: 7, cacheRead: 7 });
});

it("undoes the latest edit or an earlier one, and says which", async () => {
  const [first] = (await change({ models: ["a"] })).history;
  await change({ hourly: { limit: 5 } });
  await change({ hourly: { limit: 6 } });
  expect(await printed("settings history")).toMatch(/^\d+: .*UTC\n {2}hourly.limit: 5 -> 6\n.*cannot be undone now\n/);
  expect(await printed("settings undo")).toMatch(/^Undid the edit by .* UTC.\nhourly.limit: 6 -> 5; file: 900,000/);
  expect(await json(words(`settings undo --id ${first.id}`))).toMatchObject({ models: null, hourly: { limit: 5 } });
});

it.each([
  ["tier por --quota spend=5", 4, '"por" is not one of the tiers: free, pro. To make it, add --new.'],
  ["tier Pro --new", 2, 'There is a tier "pro" already'],
  ["update --quota spned=5", 2, "--quota spned is not in the policy, which has: calls, spend"],
  ["update --quota spend.included=5", 2, "--quota spend.usdEach must be given too"],
  ["update --family exports=1/", 2, "families.exports.burst must be at least 2"],
  ["close /v1/exports", 2, "The route must be a method and a path"],
  ["open GET /a", 4, "GET /a is not one of the closed routes: none."],
  ["reset hourly", 4, "hourly is not one of the live changes: none."],
  ["reset", 2, "or --all"],
])("refuses settings %s, and changes nothing", async (command, status, message) => {
  const { revision } = await settings();
  expect(await run(words(`settings ${command}`))).toMatchObject({ status, stderr: expect.stringContaining(message) });
  expect((await settings()).revision).toBe(revision);
});

it("prints what, pasted into the file and deployed, leaves the same values and no lasting change", async () => {
  const valuesOf = ({ revision: _revision, changes: _changes, history: _history, ...values }) => values;
  await change({
    families: { reads: { burst: 5 }, default: { perMinute: 9 } },
    quotas: { calls: { requests: { usdEach: 0.0000002, included: 5 } }, spend: { usd: null } },
    webhooks: { perOrg: 3 },
    tiers: { pro: { quotas: { calls: 7 }, models: null }, "gold-2": { hourly: { limit: 8 } }, plain: {} },
    models: ['a"b\\*'],
    prices: { markup: 2, models: { mine: { like: "gpt-5" }, "next-4.5": { output: 2, input: 1 } } },
    closed: ["GET /a"],
  });
  const before = await change({ hourly: { limit: 77 }, tiers: { trial: {} }, until: "2099-01-31T00:00:00Z" });
  const diff = await printed("settings diff", projectOf(FILE));
  expect(diff).toContain("not for the file:\n//   hourly.limit: 77, until 2099-01-31 00:00 UTC\n");

  const parts = diff.split("// In ").slice(1);
  const project = projectOf(FILE, Object.fromEntries(parts.map((part) => part.split(/:\n(.*)/s))));
  expect(await printed("settings diff", project)).toContain("lacks no lasting change");
  await deploy((await loadConfig(join(project, "headgate.config.ts"))).written);
  await expect
    .poll(async () => (await settings()).changes.map(({ path }) => path.join(".")))
    .toEqual(["hourly.limit", "tiers.trial"]);
  expect(valuesOf({ ...(await settings()), changed: before.changed })).toEqual(valuesOf(before));
});

it("says before a deploy which changes it would stop, and shows them after it", async () => {
  await change({
    families: { reads: { burst: 5, perMinute: 6 }, exports: { burst: 3 } },
    hourly: { limit: 800_000 },
  });
  const exports = { routes: [{ route: "POST /v1/exports", cost: 4 }] };
  const next = { ...FILE, hourly: { limit: 800_000 }, families: { reads: { burst: 80, routes: ["GET /*"] }, exports } };
  const warningsFor = async (policy) =>
    (await json(words("check --live"), { cwd: projectOf(policy) })).warnings.map(Object.values);
  expect(await warningsFor(next)).toEqual([
    ["families.reads.burst", expect.stringContaining("live to 5, and a deploy would end that")],
    ["families.exports.burst", expect.stringMatching(/would leave that out, as .* must be at least 4/)],
  ]);

  await deploy(next);
  expect(await printed("settings")).toMatch(
    /Left out.*\n {2}families.reads.burst: 5 \(a deploy has changed this value/,
  );
  expect(await printed("settings diff", projectOf(next))).toMatch(/families.reads:\nperMinute: 6,\n\n\/\/ Left out/);
  expect(await printed("docs --live", projectOf(next))).toMatch(/reads.* 80, then 6 .*route_closed/s);
  expect(await warningsFor(FILE)).toEqual([["families.exports.burst", expect.stringContaining("bring that back")]]);
});
