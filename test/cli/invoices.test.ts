import { expect, it, onTestFinished } from "vitest";
import { bundle } from "../e2e/harness/bundle.ts";
import { CHAT_BUDGET, chatCall } from "../e2e/harness/chat.ts";
import { inParallel, outcome, tally } from "../e2e/harness/client.ts";
import { serveFetch } from "../e2e/harness/index.ts";
import { startStage } from "../e2e/harness/stage.ts";
import { cliFor, folderWith, headgate } from "./run.ts";

it("of 60 racing calls of $0.10 under $1.05, ten pass, and the spend, the models and the CSV agree", async () => {
  const [org, model] = ["=acme, inc", "@big"];
  await using stage = await startStage({
    isolates: 3,
    key: { org },
    policy: {
      budget: { ...CHAT_BUDGET, tokens: null, enforceCap: false },
      prices: { models: { [model]: { input: 0.3, output: 10 } } },
      quotas: { spend: { per: "org", usd: 1.05, every: "month" } },
    },
    answer: (call) => call.json({ model, usage: { prompt_tokens: 9, completion_tokens: 10_000 } }),
  });
  const keys = [stage.caller, await stage.createKey({ org }), await stage.createKey({ org })];
  const { run, json } = cliFor(() => stage);
  const path = `/orgs/${encodeURIComponent(org)}`;

  const outcomes = await inParallel(60, (index) =>
    outcome(fetch(`${stage.urls[index % 3]}/v1/chat`, chatCall({ model }, keys[Math.floor(index / 20)].headers))),
  );

  // Each costs 100,002.7 micro-dollars, which is rounded up.
  const usd = 1.00003;
  expect(tally(outcomes)).toEqual({ 200: 10, quota_exceeded: 50 });
  expect((await run(["usage", "--by", "org", "--csv"])).stdout).toMatch(
    /^org,requests,tokens,refusals,observed,usd\n"'=acme, inc",10,100090,\d+,0,1\.00003\n$/,
  );
  expect((await run(["usage", "--by", "model", "--csv"])).stdout.split("\n")[1]).toBe(
    `'@big,10,0,90,0,0,100000,100090,${usd}`,
  );
  expect((await json(["usage", "--by", "key"])).total).toMatchObject({ requests: 10, usd });
  expect(await stage.admin("GET", path)).toMatchObject({ quotas: { spend: { used: usd, held: 0 } } });
  expect(await stage.admin("GET", `${path}/usage`)).toMatchObject({
    days: [{ usd, models: [{ model, calls: 10, usd }] }],
  });
  expect((await run(["usage", "--by", "org", "--month", "2024-02"])).stdout).toBe(
    "No usage from 2024-02-01 to 2024-02-29.\n",
  );
  expect((await run(["usage", "--org", org, "--total", "--csv"])).stdout).toMatch(/^id,name,org,.*,observed,usd\n/);
});

it("check names each allowed model that has no price", async () => {
  const config = `import { listPrices } from "headgate/prices";
    export default {
      budget: { routes: ["POST /v1/chat/completions"] },
      prices: { list: listPrices, models: { "mine-1": { input: 1, output: 1, cacheRead: 1 } } },
      models: ["gpt-5-mini", "gpt-*", "mine-*", "gtp-5"],
      tiers: { pro: { models: ["*", "claude-haiku-*"] } },
    };`;
  const { stdout } = await headgate(["check", "--json"], { cwd: folderWith({ "headgate.config.ts": config }) });
  expect(JSON.parse(stdout)).toMatchObject({
    priceList: { date: "2026-10-15" },
    warnings: [{ field: "models[3]", message: expect.stringContaining('"gtp-5"') }, { field: "tiers.pro.models[1]" }],
  });
});

it("only a Worker that imports headgate/prices carries the list, and never the code that would fetch one", async () => {
  const [plain, priced] = await Promise.all([
    bundle({ source: 'export * from "./src/index.ts";' }),
    bundle({ source: 'export * from "./src/prices.ts";' }),
  ]);
  expect([plain.includes("input_mtok"), priced.includes("input_mtok")]).toEqual([false, true]);
  expect(priced.match(/\bfetch\(/g)).toBeNull();
});

it("invoice prints one customer or all, and keeps their text as text", async () => {
  const org = "=cmd|' /C calc'!A0, inc";
  await using stage = await startStage({
    key: { org, tier: "pro" },
    policy: {
      units: { search: { each: 1500, routes: ["POST /v1/search"] } },
      quotas: { credits: { per: "org", units: 10, every: "month" } },
      tiers: { free: {}, pro: { quotas: { credits: { included: 500, usdEach: 0.0025 } } } },
    },
    answer: (call) => call.json({}),
  });
  await stage.createKey({ org: "idle", tier: "free" });
  await outcome(stage.send("/v1/search", { method: "POST" }));
  const { run, json } = cliFor(() => stage);
  const printed = async (...args) => (await run(["invoice", ...args])).stdout;

  const invoice = await json(["invoice", org]);
  const { month, from, to } = invoice;
  expect(invoice).toEqual(await stage.admin("GET", `/orgs/${encodeURIComponent(org)}/invoice`));
  expect(await json(["invoice", "--month", month])).toMatchObject({ invoices: [invoice, { org: "idle" }] });

  const text = await printed(org);
  expect(text).toContain(`${from} to ${to} (open)`);
  expect(text).toMatch(/^credits overage +1,000 +units +\$0\.0025 each +\$2\.50\n\nTotal +\$2\.50$/m);
  expect(text).toMatch(/^Owed +\$2\.50\n$/m);
  expect(await printed()).toMatch(/^idle .* free +open +\$0\.00 .*\n\(total\) +\$2\.50 +\$0\.00 +\$2\.50\n$/m);

  const [head, idle] = [`"'${org}",${month},${from},${to},pro,true,true`, `idle,${month},${from},${to},free,true,true`];
  expect((await printed("--csv")).split("\n")).toEqual([
    "org,month,from,to,tier,is_open,is_exact,usd,prepaid_usd,owed_usd",
    `${head},2.5,0,2.5`,
    `${idle},0,0,0`,
    "",
  ]);
  expect((await printed("--csv", "--lines")).split("\n")).toEqual([
    "org,month,from,to,tier,is_open,is_exact,item,kind,quantity,unit,usd_each,usd",
    `${head},requests,requests,1,requests,,0`,
    `${head},search,units,1500,units,,0`,
    `${head},credits overage,overage,1000,units,0.0025,2.5`,
    `${head},(prepaid),prepaid,,,,0`,
    `${idle},(prepaid),prepaid,,,,0`,
    "",
  ]);
  expect(await run(["invoice", "idel"])).toMatchObject({ status: 4, stderr: expect.stringContaining('mean "idle"') });
  expect(await run(["invoice", "--month", "2020-01"])).toMatchObject({
    status: 2,
    stderr: expect.stringContaining("--month must have begun in the last 13 months"),
  });
});

it("invoice follows every page, and fails if one is not exact or could not be read", async () => {
  const cycle = { month: "2027-01", from: "2027-01-01", to: "2027-01-31", isOpen: false, tier: null, tiers: [] };
  const invoice = (org, isExact) => ({ org, isExact, ...cycle, lines: [], usd: 0, prepaidUsd: 0, owedUsd: 0 });
  const server = await serveFetch(({ url }) =>
    Response.json(
      url.includes("cursor=next")
        ? { invoices: [invoice("hooli", false)], unavailable: ["initech"], nextCursor: null }
        : { invoices: [invoice("globex", true)], unavailable: [], nextCursor: "next" },
    ),
  );
  onTestFinished(server.stop);
  const { status, stdout, stderr } = await cliFor(() => ({ url: server.url, adminToken: "t" })).run(["invoice"]);
  expect(stdout).toMatch(/^globex .* closed +\$.*\nhooli .* closed, not exact /m);
  expect([status, stderr]).toEqual([5, expect.stringContaining("2 organizations: initech, hooli. Do not bill")]);
});
