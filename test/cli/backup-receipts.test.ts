import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it, onTestFinished } from "vitest";
import { foreignKeyId } from "../../src/wire/api-key.ts";
import { sha256Hex } from "../../src/wire/digest.ts";
import { CHAT_BUDGET, chatCall, chatReply } from "../e2e/harness/chat.ts";
import { inParallel } from "../e2e/harness/client.ts";
import { startGateway } from "../e2e/harness/gateway.ts";
import { serveFetch } from "../e2e/harness/origin.ts";
import { startQueue } from "../e2e/harness/queue.ts";
import { BASE_POLICY } from "../e2e/harness/stage.ts";
import { cliFor, folderWith } from "./run.ts";

const POLICY = {
  ...BASE_POLICY,
  importedKeys: true,
  budget: { ...CHAT_BUDGET, tokens: null },
  prices: { models: { small: { input: 1, output: 1 } } },
  quotas: { credit: { per: "org", usd: 500, every: "never" } },
};

async function start({ entry, queueUrl } = {}) {
  const origin = await serveFetch(() => Response.json(chatReply(120)));
  onTestFinished(origin.stop);
  const gateway = await startGateway({
    policy: entry ? undefined : POLICY,
    entry,
    queueUrl,
    vars: { ORIGIN_URL: origin.url },
  });
  onTestFinished(gateway.stop);
  const cli = cliFor(() => gateway);
  const read = (path) => gateway.admin("GET", path);
  return {
    ...gateway,
    read,
    refund: (id, body = {}) => gateway.admin("POST", `/receipts/${id}/refund`, body),
    restore: (file) => cli.json(["restore", file]),
    /** Resolves with the call's receipt. */
    async call(key, headers = {}) {
      const init = chatCall({ model: "small" }, { authorization: `Bearer ${key}`, ...headers });
      const response = await fetch(`${gateway.url}/v1/chat`, init);
      expect(response.status, await response.text()).toBe(200);
      return response.headers.get("X-Acme-Receipt");
    },
    async exported(...flags) {
      const file = join(folderWith({}), "backup.jsonl");
      await cli.json(["export", file, ...flags]);
      return file;
    },
    async receiptsOf(id) {
      const receipts = [];
      for (let query = ""; query !== undefined; ) {
        const page = await read(`/keys/${id}/receipts?limit=100${query}`);
        receipts.push(...page.receipts);
        query = page.nextCursor ? `&cursor=${encodeURIComponent(page.nextCursor)}` : undefined;
      }
      return receipts;
    },
  };
}

function receiptIdsIn(lines) {
  const records = lines.filter(Boolean).map((line) => JSON.parse(line));
  return records.flatMap(({ type, receipts }) => (type === "receipts" ? receipts.map(({ id }) => id) : [])).sort();
}

const linesOf = (file) => readFileSync(file, "utf8").split("\n");

it("a backup has no receipts unless it is asked to, and the same usage", async () => {
  const [from, to] = [await start(), await start()];
  const { key, org } = await from.createKey();
  const receipt = await from.call(key);
  const file = await from.exported();
  expect(readFileSync(file, "utf8")).not.toContain("rcpt_");

  await to.restore(file);
  await expect(to.read(`/receipts/${receipt}`)).rejects.toThrow("receipt_not_found");
  expect((await to.read(`/orgs/${org}`)).quotas.credit.used).toBe(0.00012);
});

it("receipts come back whole, are not sent to the queue again, and can be refunded once", async () => {
  await using queue = await startQueue();
  const [from, to] = [await start(), await start({ queueUrl: queue.url })];
  const { key, id, org } = await from.createKey();
  const [whole, part, refunded] = await inParallel(3, () => from.call(key, { "X-Acme-User": "ann" }));
  const partRefund = { usd: 0.00002, note: "Zu spät “ü” \u2028 返" };
  await from.refund(part, partRefund);
  await from.refund(refunded);
  await from.admin("PATCH", `/keys/${id}`, { org: "initech" });

  await to.restore(await from.exported("--receipts"));

  expect(await to.receiptsOf(id)).toEqual(await from.receiptsOf(id));
  expect(await to.refund(part, partRefund)).toMatchObject({ isRepeat: true });
  expect(await to.refund(refunded)).toMatchObject({ isRepeat: true });
  expect((await to.read(`/orgs/${org}`)).quotas.credit.used).toBe(0.00022);
  for (const receipt of [whole, part]) {
    expect(await to.refund(receipt)).toMatchObject({ isRepeat: false, refundedUsd: 0.00012 });
  }
  expect((await to.read(`/orgs/${org}`)).quotas.credit.used).toBe(0);
  expect((await to.read(`/orgs/${org}/usage`)).days.reduce((sum, { tokens }) => sum + tokens, 0)).toBe(0);
  await expect
    .poll(() => queue.consumed.map(({ eventId }) => eventId).sort(), { timeout: 20_000 })
    .toEqual([`${whole}:refund:1`, `${part}:refund:2`].sort());
});

it("the receipt of an auth function's caller is found from its id after a restore", async () => {
  const entry = {
    source: `import { createGateway } from "./src/index.ts";
      export * from "./src/index.ts";
      const auth = () => ({ id: "ann@example.com", org: "globex" });
      export default createGateway({ ...${JSON.stringify({ ...POLICY, importedKeys: undefined })}, auth });`,
  };
  const [from, to] = [await start({ entry }), await start({ entry })];
  const receipt = await from.call("a session");
  await expect.poll(() => from.read(`/receipts/${receipt}`), { timeout: 20_000 }).toBeDefined();

  await to.restore(await from.exported("--receipts"));

  expect(await to.refund(receipt)).toMatchObject({ keyId: "ann@example.com", refundedUsd: 0.00012 });
});

it("receipts come back once each, across lines, and across pages that end within a key or between keys", async () => {
  // Real calls would take minutes to fill a page, so a route of the test's own copies a real receipt.
  const entry = {
    source: `import { createGateway } from "./src/index.ts";
      import { newTraceableId } from "./src/wire/ids.ts";
      export * from "./src/index.ts";
      const gateway = createGateway(${JSON.stringify(POLICY)});
      export default {
        async fetch(request, env, ctx) {
          if (!request.url.endsWith("/copies")) return gateway.fetch(request, env, ctx);
          const { keyId, id, count } = await request.json();
          const key = env.HEADGATE_KEY.getByName(keyId);
          const receipt = { ...(await key.receipt(id)), route: "POST /".padEnd(4000, "x") };
          const ids = Array.from({ length: count }, () => newTraceableId("rcpt", keyId, receipt.atMs));
          await key.restoreReceipts(ids.map((id) => ({ ...receipt, id })));
          return Response.json(ids);
        },
      };`,
  };
  const [from, to] = [await start({ entry }), await start()];
  const rows = Array.from({ length: 405 }, (_, index) => ({ key: `sk-${index}-0123456789`, org: "many" }));
  await from.admin("POST", "/keys/import", { keys: rows });
  const keys = rows
    .map(({ key }) => ({ key, id: foreignKeyId(sha256Hex(key)) }))
    .sort((a, b) => (a.id < b.id ? -1 : 1));
  const counts = new Map([
    [keys[0], 200],
    [keys[1], 1300],
    [keys[2], 1],
    [keys[400], 1],
    [keys[401], 201],
    [keys[404], 1],
  ]);
  const ids = [];
  for (const [{ key, id: keyId }, count] of counts) {
    const id = await from.call(key);
    const body = JSON.stringify({ keyId, id, count: count - 1 });
    ids.push(id, ...(await (await fetch(`${from.url}/copies`, { method: "POST", body })).json()));
  }

  const file = await from.exported("--receipts");
  expect(receiptIdsIn(linesOf(file))).toEqual(ids.sort());
  await to.restore(file);

  for (const { id } of counts.keys()) expect(await to.receiptsOf(id)).toEqual(await from.receiptsOf(id));
  const places = [];
  for (let cursor = '[0, "receipts",[]]'; cursor; places.push(cursor && JSON.parse(cursor)[2])) {
    cursor = (await from.admin("POST", "/export", { cursor, receipts: true })).nextCursor;
  }
  expect(places).toEqual([[keys[0].id, keys[1].id, expect.any(String)], [keys[400].id], null]);
});
