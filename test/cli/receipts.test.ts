import { parse } from "csv-parse/sync";
import { afterAll, beforeAll, expect, it, vi } from "vitest";
import { receiptCsv, receiptFields } from "../../src/admin/wording/receipt-csv.ts";
import { CHAT_BUDGET, chatCall, chatReply } from "../e2e/harness/chat.ts";
import { type Stage, startStage } from "../e2e/harness/stage.ts";
import { cliFor } from "./run.ts";

/** A call is charged $0.002. */
const policy = {
  budget: CHAT_BUDGET,
  prices: { models: { small: { input: 2, output: 2 }, large: { input: 2, output: 2 } } },
  quotas: {
    daily: { per: "key", requests: 10_000, every: "day" },
    credit: { per: "org", usd: 10, every: "never" },
    each: { per: "user", tokens: 1_000_000_000, every: "day" },
  },
  tiers: { invoiced: { quotas: { credit: null } } },
};

let stage: Stage;
const { run, json } = cliFor(() => stage);
const words = (command: string) => command.split(" ");
const printed = async (command: string) => (await run(words(command))).stdout;
const rowsOf = (text: string) => parse(text, { columns: true });
const sumOf = (rows, column) => rows.reduce((sum, row) => sum + Math.round(row[column] * 1e6), 0) / 1e6;

async function chat({ headers }, model = "small", user = "ann") {
  const response = await fetch(`${stage.url}/v1/chat`, chatCall({ model }, { ...headers, "x-acme-user": user }));
  return { receipt: response.headers.get("x-acme-receipt"), body: await response.text() };
}

beforeAll(async () => {
  stage = await startStage({ policy, answer: (call) => call.json(chatReply(1000)) });
});
afterAll(() => stage[Symbol.asyncDispose]());

it("shows a receipt, refunds it in part and then whole, and says when nothing changed", async () => {
  const { receipt } = await chat(await stage.createKey({ org: "one" }));
  const { stdout } = await run(["receipts", "show", `x-acme-receipt: ${receipt}`]);
  expect(stdout).toMatch(/Charged +\$0.002 and 1,000 tokens\nBasis +Reported.*small +1 +0 +0 +999 +\$0.002/s);
  const part = `receipts refund ${receipt} --usd 0.0005 --note Slow\u202e`;
  expect(await printed(part)).toMatch(/^Refunded \$0.0005 to one.*Slow\\u202e/s);
  expect(await printed(part)).toMatch(/^Nothing was changed/);
  expect(await run(words(`receipts refund ${receipt} --usd 1`))).toMatchObject({
    status: 1,
    stderr: expect.stringMatching(/Only \$0.0015 .* Give no amount/),
  });
  expect(await printed(`receipts refund ${receipt}`)).toMatch(/^Refunded \$0.0015 and 1,000 tokens/);
  expect((await run(words("receipts show rcpt_1"))).status).toBe(4);
});

it("writes CSV that adds up to the usage report, keeps text as text, and leaves out the cost", async () => {
  const key = await stage.createKey({ org: "two" });
  const [first, second] = [await chat(key, "small", "=1+1"), await chat(key, "large"), await chat(key)];
  await stage.admin("POST", `/receipts/${first.receipt}/refund`, { usd: 0.0003, note: "@cmd" });
  await stage.admin("POST", `/receipts/${second.receipt}/refund`, {});
  await stage.admin("POST", `/keys/${key.id}/adjustments`, { usd: 0.5, tokens: 7, reference: "a" });

  const { stdout, stderr } = await run(words("receipts list --org two --csv"));
  const [rows, { rows: report }] = [rowsOf(stdout), await json(words("usage --by org --org two"))];
  expect([sumOf(rows, "usd"), sumOf(rows, "tokens"), stderr]).toEqual([report[0].usd, report[0].tokens, ""]);
  expect(rows.slice(-3)).toMatchObject([
    { type: "call", user: "'=1+1" },
    { type: "refund", usd: "-0.0003", note: "'@cmd" },
    { type: "adjustment", usd: "0.5" },
  ]);
  expect(stdout).not.toContain("cost");
  expect(rowsOf(await printed(`receipts list --key ${key.id} --model large --with-cost`))).toMatchObject([
    { receipt: second.receipt, usd: "0.002", cost_usd: "0.002" },
  ]);
});

it("dates a refund in CSV as the usage report does, and says when receipts are missing", async () => {
  const counts = { inputTokens: 0, cacheReadTokens: 0, cacheWriteTokens: 0, outputTokens: 0 };
  const line = (model, usd) => ({ ...counts, model, usd, calls: 0, estimatedCalls: 0 });
  const refunds = [{ at: "2041-03-01T00:00:00.000Z", usd: 1 }];
  const page = [{ at: "2041-02-28T00:00:00.000Z", lines: [line("small", 5)], refunds, refundedTokens: 0 }];
  const days = [{ date: "2041-02-28", usd: 4, tokens: 0, models: [line("small", 6), line("(refunds)", -2)] }];
  const [period, remark] = [{ from: "2041-02-01", to: "2041-02-28" }, vi.fn()];
  const parts = await Array.fromAsync(receiptCsv([page], { period, fields: receiptFields(), days, remark }));
  expect(rowsOf(parts.flat().join("\n"))).toMatchObject([{ usd: "5" }, { type: "refund", usd: "-2" }]);
  expect(remark.mock.calls[0][0]).toContain("come to $3.00, and the usage report to $4.00");
});

it("lists every page of receipts, and takes no mistyped organization for an idle one", async () => {
  const key = await stage.createKey({ org: "three" });
  for (let round = 0; round < 17; round++) await Promise.all(Array.from({ length: 30 }, () => chat(key)));
  const { receipts } = await json(words("receipts list --org three"));
  expect(new Set(receipts.map(({ id }) => id)).size).toBe(510);
  expect(await printed(`receipts list --key ${key.id}`)).toMatch(/510 receipts .*: \$1.02 and 510,000 tokens/);
  expect(await json(words("receipts list --org three --basis estimated"))).toEqual({ receipts: [] });
  expect(await run(words("receipts list --org Three --csv"))).toMatchObject({
    status: 4,
    stdout: "",
    stderr: expect.stringContaining('Did you mean "three"?'),
  });
}, 120_000);

it("explains a refusal from its whole body, and lists a key's by the minute", async () => {
  const key = await stage.createKey({ quotas: { daily: 1 } });
  const [, { body }] = [await chat(key), await chat(key)];
  const shown = async (pasted) => (await run(["refusals", "show", pasted])).stdout;
  await expect.poll(() => shown(body), { timeout: 30_000 }).toMatch(/quota:daily +1 request a day +1$/m);
  expect(rowsOf(await printed(`refusals list ${key.id} --csv`))).toMatchObject([
    { limit: "quota:daily", count: "1", amount: "1", window: "day" },
  ]);
  expect(await shown((await chat({ headers: {} })).body)).toContain("had no key that Headgate knows");
  expect(await run(words("refusals show req_011CTheirs"))).toMatchObject({
    status: 4,
    stderr: expect.stringContaining("provider's own"),
  });
});

it("takes credit back, says what a correction reached, and shows a balance from its top-up or when idle", async () => {
  const { id } = await stage.createKey({ org: "four" });
  const adjust = `keys adjust ${id} --usd 10 --quota credit --org four --reference t1`;
  expect(await printed(adjust)).toMatch(/^The charge is corrected for four, in its usage and in the credit quota\./);
  expect(await printed(adjust)).toMatch(/^Nothing was changed/);
  expect(await printed(`keys adjust ${id} --usd -1 --quota none`)).toMatch(/^The charge .* and in no limit\./);
  await printed("orgs credit four --quota credit --amount 3");
  const reverse = "orgs credit four --quota credit --amount -1 --reference back";
  expect(await printed(reverse)).toMatch(/^The credit is taken back.*\$0.00 \/ \$2.00 prepaid since the last top-up/s);
  expect(await printed(reverse)).toMatch(/^Nothing was changed/);
  await stage.admin("PATCH", "/orgs/four", { tier: "invoiced" });
  await printed("orgs credit four --quota credit --amount 18");
  for (const command of ["orgs show four", "orgs list -q four", `keys show ${id}`])
    expect(await printed(command)).toMatch(/\$\d+.00 of idle credit/);
});
