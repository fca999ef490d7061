import { afterAll, beforeAll, expect, it } from "vitest";
import { CHAT_BUDGET, chatReply } from "../e2e/harness/chat.ts";
import { outcome } from "../e2e/harness/client.ts";
import { type Stage, startStage } from "../e2e/harness/stage.ts";
import { cliFor } from "./run.ts";

const policy = {
  budget: CHAT_BUDGET,
  prices: { models: { small: { input: 1, output: 1 } } },
  quotas: {
    daily: { per: "key", requests: 100, every: "day" },
    pack: { per: "key", tokens: 0, every: "never" },
    spend: { per: "org", usd: 50, every: "month" },
    credit: { per: "org", usd: 0, every: "never" },
  },
  tiers: { free: {}, pro: {} },
};

let stage: Stage;
const { run, json } = cliFor(() => stage);
const words = (command: string) => command.split(" ");
const printed = async (command: string) => (await run(words(command))).stdout;
const use = (key: string) => outcome(stage.send("/v1/things", { headers: { authorization: `Bearer ${key}` } }));

beforeAll(async () => {
  stage = await startStage({ policy, answer: (call) => call.json(chatReply(120)) });
});
afterAll(() => stage[Symbol.asyncDispose]());

it("sets, raises and removes a key's quota and models, and says what blocks it", async () => {
  const { id, key } = await json(words("keys create --name A --org one --quota daily=1 --quota pack=5k --models a*,b"));
  await use(key);
  const shown = await printed(`keys show ${id}`);
  expect(shown).toMatch(/Status +blocked by daily, credit\n/);
  expect(shown).toMatch(/Quota daily +1 \/ 1 request a day, REACHED, resets on/);
  expect(shown).toMatch(/Quota spend +\$0.00 \/ \$50.00 a month, shared/);
  expect(shown).toMatch(/Models +a\*, b\n/);
  expect(await printed(`keys update ${id} --quota daily=none --until 1h`)).toMatch(/Temporary +daily: no limit, until/);
  expect(await json(words(`keys update ${id} --quota daily=inherit --models inherit`))).toMatchObject({
    quotas: { daily: { limit: 100 }, pack: { limit: 5000 } },
    models: null,
  });
});

it("adds credit and corrects a charge, once for each reference", async () => {
  const { id } = await stage.createKey({ org: "two" });
  const credit = "orgs credit two --quota credit --amount $12.50 --reference pay_1";
  await printed(credit);
  expect(await printed(credit)).toMatch(/Quota credit +\$0.00 \/ \$12.50 prepaid, shared\n/);
  await printed(`keys credit ${id} --quota pack --amount 2M`);
  await printed(`keys adjust ${id} --tokens 5k --usd 1`);
  expect((await json(words(`keys adjust ${id} --tokens -1k --usd -0.25 --note Refund`))).quotas).toMatchObject({
    pack: { limit: 2_000_000, used: 4000 },
    credit: { remaining: 11.75 },
  });
});

it("changes an organization's quota and tier, suspends it, and moves a key out of it", async () => {
  const { id, key } = await stage.createKey({ org: "three", name: "Legacy", tier: "free" });
  const changed = await printed("orgs update three --quota spend=$1,250 --tier pro --suspend");
  expect(changed).toMatch(/Status +suspended.*\$0.00 \/ \$1,250.00 a month.*does not reach 1 key.*Legacy +free/s);
  expect(await use(key)).toBe("suspended");
  expect(await json(words("orgs update three --lift"))).toMatchObject({ suspended: false });
  expect(await json(words(`keys update ${id} --org four --suspend`))).toMatchObject({ org: "four", suspended: true });
});

it("says until when an old secret works, and ends it", async () => {
  const { id, key } = await stage.createKey();
  expect(await printed(`keys rotate ${id} --grace 1h`)).toMatch(/Old secret +works until/);
  expect(await printed(`keys end-grace ${id}`)).not.toContain("Old secret");
  expect(await use(key)).toBe("invalid_api_key");
});

it("lists by state and use, gives an overview, and sets an organization's buckets and a zero", async () => {
  const { id, key } = await stage.createKey({ org: "five", quotas: { daily: 1 } });
  await printed("orgs credit five --quota credit --amount 5usd");
  await use(key);
  await stage.admin("POST", "/usage/collect", {});
  await expect
    .poll(() => printed("keys list --org five --state blocked --sort requests"), { timeout: 20_000 })
    .toMatch(new RegExp(`REQUESTS THIS MONTH.*${id}.*blocked by daily, pack +1 `, "s"));
  for (const list of ["keys", "orgs"]) {
    expect((await run([list, "list", "--sort", "usd"])).stderr).toContain("use is at most 5 minutes behind");
  }
  expect(await printed("overview")).toMatch(new RegExp(`HEAVIEST ORGS.*five.*${id} .* blocked +daily +1 / 1`, "s"));
  expect(await json(words("orgs update five --quota spend=0usd --family default=7/"))).toMatchObject({
    overrides: { quotas: { spend: 0 }, families: { default: { burst: 7 } } },
  });
  await expect
    .poll(() => printed("orgs list -q FIV --state blocked"), { timeout: 20_000 })
    .toMatch(/five +- +blocked by spend/);
});

it.each([
  // What a shell makes of $50, $100, $105, $1.50, $10.00 and $1,000.
  ...["0", "00", "05", ".50", "0.00", ",000"].map((left) => [`--quota spend=${left}`, "a shell leaves of"]),
  ["--quota daily", "must be like daily=5k"],
  ["--quota daily=2.5", "--quota daily must be a whole number"],
  ["--quota daily=1.500", "may mark thousands or decimals"],
  ["--quota spend=5", "--quota spend is per organization"],
  ["--quota dayly=5", "which has: daily, pack"],
  ["--models ,", "must name a model"],
])("refuses %s", async (options, message) => {
  const { id } = await stage.createKey();
  expect(await run(words(`keys update ${id} ${options}`))).toMatchObject({
    status: 2,
    stderr: expect.stringContaining(message),
  });
});

it("warns of a secret that cannot work and of credit that an erasure takes, and trims no organization's name", async () => {
  await stage.admin("PATCH", "/orgs/paused", { suspended: true });
  await stage.admin("POST", "/orgs/paused/credits", { quota: "credit", amount: 1.125, reference: "pay_1" });
  const created = await run(words("keys create --name A --org paused"));
  expect(created).toMatchObject({ status: 0, stderr: expect.stringContaining("“paused” is suspended") });
  expect(await run(["orgs", "erase", " paused "])).toMatchObject({
    status: 2,
    stderr: expect.stringContaining("must not start or end with a space"),
  });
  expect((await run(words("orgs erase paused"))).stderr).toContain("has $1.125 left in its credit balance");
});

it("says that an organization follows its keys, and when they differ", async () => {
  await run(words("keys create --name A --org followed --tier pro"));
  expect(await printed("orgs show followed")).toMatch(/Tier +pro, from its keys\n/);
  await run(words("keys create --name B --org followed --tier free"));
  expect(await printed("orgs show followed")).toMatch(/Tier +pro, from its keys, whose tiers differ: free, pro\n/);
  expect(await printed("orgs update followed --tier free")).toMatch(/Tier +free\n/);
});
