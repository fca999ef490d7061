import { env } from "cloudflare:workers";
import { Hono } from "hono";
import { afterEach, describe, expect, it, vi } from "vitest";
import { guestLedgerName } from "../../src/core/names.ts";
import { headgate, Organization, Registry } from "../../src/index.ts";
import { sha256Hex } from "../../src/wire/digest.ts";
import { agreedOn, BALANCE, failPostings, openBooks } from "../support/books.ts";
import { jump, useStoppedClock } from "../support/clock.ts";
import { captureLogs } from "../support/gateway.ts";
import { DAY, HOUR, KEY_POLICY, MINUTE, openKey, openReply, SECOND, waitingOrigin } from "../support/keys.ts";
import { listen } from "../support/origins.ts";
import { chatOf, costing, METERING } from "../support/quotas.ts";
import { storedObject } from "../support/storage.ts";
import { inTurn, outcome } from "../support/traffic.ts";

useStoppedClock();

/** A stream that has reported 300 tokens when its holds are renewed, and 700 at its end. */
async function longStream(quotas = BALANCE) {
  const reply = openReply();
  const key = await openBooks(quotas, { origin: () => reply.response });
  const response = await key.call({ ...chatOf(), stream: true });
  const client = listen(response);
  reply.event({ choices: [{ delta: { content: "Hi" } }], usage: { prompt_tokens: 10, completion_tokens: 290 } });
  async function finish() {
    reply.event({ model: "small", choices: [], usage: { prompt_tokens: 10, completion_tokens: 690 } });
    reply.write("data: [DONE]\n\n");
    reply.end();
    await key.outwait(client.ending);
  }
  return { ...key, response, finish };
}

/** Makes the next call of an object's method hang until it is told to fail. */
function hang(prototype, method) {
  const state = {};
  vi.spyOn(prototype, method).mockImplementationOnce(async () => {
    state.isReached = true;
    while (!state.isOver) await scheduler.wait(1);
    state.hasFailed = true;
    throw new Error("The call was lost.");
  });
  async function until(flag) {
    while (!state[flag]) await scheduler.wait(1);
  }
  return {
    reached: () => until("isReached"),
    async fail() {
      state.isOver = true;
      await until("hasFailed");
    },
  };
}

describe("the books agree five minutes after the Worker dies", () => {
  it.each([
    ["both ledgers were renewed", undefined, 300],
    ["only the key was", "HEADGATE_ORGANIZATION", 300],
    ["only the organization was", "HEADGATE_KEY", 0],
  ])("in a stream for which %s", async (_, missed, microUsd) => {
    const key = await longStream();
    if (missed) key.objects.fail(missed, "throw", { method: "renew" });
    await key.pass(21 * SECOND);
    await key.crash();
    expect(await key.books()).toEqual(agreedOn(microUsd));
    expect(await key.receiptOf(key.response)).toMatchObject({ basis: "estimated", reason: "lapsed" });
  });

  it.each([
    ["never heard of the end", "throw", 300],
    ["heard of the end, and its answer was lost", "lost-reply", 700],
  ])("when the key %s", async (_, fault, microUsd) => {
    const key = await longStream();
    await key.pass(21 * SECOND);
    key.objects.fail("HEADGATE_KEY", fault, { method: "end" });
    await key.finish();
    expect((await key.orgQuotas()).credit).toMatchObject({ used: 0.0007, held: 0 });
    await key.crash();
    expect(await key.books()).toEqual(agreedOn(microUsd));
  });

  it.each([false, true])("when the organization was down for the receipt (and took it: %s)", async (isReplyLost) => {
    const key = await longStream();
    const [outage, logs] = [failPostings({ isReplyLost }), captureLogs()];
    await key.finish();
    vi.clearAllTimers();
    await key.keyObject.runAlarmsFor(HOUR);
    expect(logs).toContainEqual(expect.objectContaining({ event: "posting_deferred", keyId: key.id }));
    outage.mockRestore();
    await key.crash();
    expect(await key.books()).toEqual(agreedOn(700));
    expect(Object.keys(await key.keyObject.rows()).filter((row) => /^(owed|hold|failures):/.test(row))).toEqual([]);
  });

  it("when the key is reset between its receipt and the organization's posting", async () => {
    const key = await longStream();
    const before = await key.keyObject.rows();
    const outage = failPostings();
    await key.finish();
    outage.mockRestore();
    // As its rows stood while the posting was on its way.
    await key.keyObject.inside(({ kv }) => {
      for (const [row] of [...kv.list({ prefix: "owed:" })]) kv.delete(row);
      for (const [row, value] of Object.entries(before)) if (row.startsWith("hold:")) kv.put(row, value);
    });
    await key.crash();
    expect(await key.books()).toEqual(agreedOn(700));
  });

  it("while a spent balance refuses a call", async () => {
    const key = await openBooks({ credit: { ...BALANCE.credit, usd: 0 } });
    key.objects.fail("HEADGATE_KEY", "throw", { method: "end" });
    expect(await outcome(key.call())).toBe("402 credit_exhausted");
    await key.crash();
    expect(await key.books()).toEqual(agreedOn(0));
  });
});

describe("the books agree", () => {
  it("when a call ends after its key took it for dead, and the balance stays held meanwhile", async () => {
    const key = await longStream();
    await key.pass(21 * SECOND);
    key.objects.fail("HEADGATE_KEY", "throw");
    await key.pass(70 * SECOND);
    expect((await key.receiptOf(key.response)).usd).toBe(0.0003);
    await key.keyObject.runAlarmsFor(SECOND);
    expect((await key.orgQuotas()).credit.held).toBeGreaterThan(0.001);
    key.objects.recover();
    await key.pass(10 * SECOND);
    await key.finish();
    await key.crash();
    expect(await key.books()).toEqual(agreedOn(700));
    expect((await key.receiptOf(key.response)).basis).toBe("reported");
  });

  it.each([
    [{ usd: 0.0001 }, 600],
    [{}, 0],
  ])("when such a call had been refunded by %j", async (refund, microUsd) => {
    const key = await longStream();
    await key.pass(21 * SECOND);
    key.objects.fail("HEADGATE_KEY", "throw");
    await key.pass(70 * SECOND);
    await key.admin("POST", `/receipts/${(await key.receiptOf(key.response)).id}/refund`, refund);
    key.objects.recover();
    await key.pass(10 * SECOND);
    await key.finish();
    await key.crash();
    expect(await key.books()).toEqual(agreedOn(microUsd));
  });

  it.each(["throw", "lost-reply", "late"])("when a balance that is only observed met a fault (%s)", async (fault) => {
    const key = await openBooks({ credit: { ...BALANCE.credit, mode: "observe" } });
    await key.get();
    key.objects.fail("HEADGATE_ORGANIZATION", fault, { method: "reserve" });
    expect(await key.outwait(outcome(key.call(chatOf(500))))).toBe("200");
    await key.objects.deliverLate();
    await key.crash();
    expect(await key.books()).toEqual(agreedOn(500));
  });

  it("since no call runs on a balance while its key cannot write the receipt", async () => {
    const key = await openBooks();
    await key.get();
    key.objects.fail("HEADGATE_KEY", "throw");
    expect([await outcome(key.call()), await outcome(key.get())]).toEqual(["503 budget_check_failed", "200"]);
    expect((await key.orgQuotas()).credit).toMatchObject({ used: 0, held: 0 });
  });

  it("when a call to the Registry is never answered", async () => {
    const key = await openBooks();
    await key.receiptOf(key.call(chatOf(500)));
    const stuck = hang(Registry.prototype, "receiveUsage");
    const sending = env.HEADGATE_KEY.getByName(key.id).sendUsage();
    await stuck.reached();
    await key.keyObject.inside(() => vi.advanceTimersByTime(10 * SECOND));
    expect(await sending).toBe(false);
    await stuck.fail();
    await key.crash();
    expect(await key.books()).toEqual(agreedOn(500));
  });

  it("when midnight comes between the key's admission of a call and the organization's", async () => {
    const key = await openBooks({ daily: { per: "org", usd: 1, every: "day" } });
    await key.get();
    jump(DAY - (Date.now() % DAY) - 1);
    const { reserve } = Organization.prototype;
    vi.spyOn(Organization.prototype, "reserve").mockImplementationOnce(async function (calls) {
      await scheduler.wait(50);
      jump(1);
      return reserve.call(this, calls);
    });
    const { id, at } = await key.receiptOf(key.call(chatOf(500)));
    expect([at, (await key.orgQuotas()).daily.used]).toEqual([new Date().toISOString(), 0.0005]);
    await key.admin("POST", `/receipts/${id}/refund`, {});
    expect((await key.orgQuotas()).daily.used).toBe(0);
  });

  it("when an hour's limit is refunded a charge that reached it late", async () => {
    const key = await openBooks({ hourly_spend: { per: "org", usd: 1, every: "hour" } });
    const outage = failPostings();
    const { id } = await key.receiptOf(key.call(chatOf(500)));
    vi.clearAllTimers();
    outage.mockRestore();
    jump(30 * SECOND);
    await key.keyObject.runAlarmsFor(MINUTE);
    expect((await key.orgQuotas()).hourly_spend.used).toBe(0.0005);
    await key.admin("POST", `/receipts/${id}/refund`, {});
    expect((await key.orgQuotas()).hourly_spend.used).toBe(0);
  });

  it("when an organization that stores nothing but an hour's count is swept", async () => {
    const key = await openBooks({
      calls: { per: "org", requests: 10, every: "hour" },
      running: { per: "org", concurrent: 5 },
    });
    await inTurn(2, async () => {
      await (await key.get()).text();
      await key.objects.idle();
      await key.orgObject.runAlarmsFor(40 * MINUTE);
    });
    expect((await key.orgQuotas()).calls.used).toBe(1);
  });

  it("and a refund leaves nothing behind in a ledger whose windows are over", async () => {
    const key = await openBooks({ pace: { per: "user", usd: 1, every: "minute" } });
    const { id } = await key.receiptOf(key.fetch("/v1/chat", { json: chatOf(500), headers: { "x-acme-user": "ann" } }));
    const ledger = storedObject("HEADGATE_KEY", guestLedgerName("user", sha256Hex(JSON.stringify([key.org, "ann"]))));
    await ledger.runAlarmsFor(HOUR);
    jump(HOUR);
    await key.admin("POST", `/receipts/${id}/refund`, {});
    await ledger.runAlarmsFor(DAY);
    expect(await ledger.rows()).toEqual({});
  });

  it("and an organization that hangs does not make its key look down", async () => {
    const origin = waitingOrigin();
    const key = await openBooks(BALANCE, { origin });
    const [call, logs, stuck] = [key.call(), captureLogs(), Promise.withResolvers()];
    await origin.reached();
    const { post } = Organization.prototype;
    vi.spyOn(Organization.prototype, "post").mockImplementationOnce(async function (postings) {
      stuck.isReached = true;
      while (!stuck.isOver) await scheduler.wait(1);
      return post.call(this, postings);
    });
    await origin.answer(costing(100));
    while (!stuck.isReached) await scheduler.wait(1);
    await key.keyObject.inside(() => vi.advanceTimersByTime(500));
    expect([await outcome(call), logs.filter(({ event }) => event.startsWith("failed"))]).toEqual(["200", []]);
    stuck.isOver = true;
    await key.objects.idle();
    expect((await key.orgQuotas()).credit).toMatchObject({ used: 0.0001, held: 0 });
  });
});

describe("every request that a quota counted is in the usage", () => {
  const policyFor = (per) => ({
    hourly: undefined,
    budget: undefined,
    families: { default: { burst: 100, perMinute: 100 } },
    quotas: { calls: { per, requests: 1000, every: "month" } },
  });
  const requestsIn = async (key) => (await key.admin("GET", `/orgs/${key.org}/usage`)).days[0].requests;

  it.each(["org", "user"])("of a quota per %s, though the Worker restarts", async (per) => {
    const key = await openKey({ policy: policyFor(per) });
    await inTurn(30, () => key.fetch("/", { headers: { "x-acme-user": "ann" } }));
    vi.clearAllTimers();
    expect(await requestsIn(key)).toBe(30);
  });

  it("and the health route needs no key that has no limit", async () => {
    const key = await openKey({ policy: policyFor("org") });
    await key.get();
    key.objects.fail("HEADGATE_KEY", "throw");
    expect((await (await key.get("/v1/health")).json()).quotas.calls.used).toBe(1);
  });

  it.each(["throw", "lost-reply", "late"])("once, though its key met a fault (%s)", async (fault) => {
    const key = await openKey({ policy: policyFor("org") });
    await key.get();
    key.objects.fail("HEADGATE_KEY", fault, { method: "reserve" });
    expect(await key.outwait(outcome(key.get()))).toBe("200");
    await key.pass(30 * SECOND);
    await key.objects.deliverLate();
    expect([(await key.admin("GET", `/orgs/${key.org}`)).quotas.calls.used, await requestsIn(key)]).toEqual([2, 2]);
  });

  it("though its key was down and the quota's answer was lost", async () => {
    const key = await openKey({ policy: policyFor("org") });
    await key.get();
    key.objects.fail("HEADGATE_KEY", "throw", { method: "reserve" });
    key.objects.fail("HEADGATE_ORGANIZATION", "lost-reply", { method: "reserve" });
    expect(await key.outwait(outcome(key.get()))).toBe("200");
    await key.pass(30 * SECOND);
    expect([(await key.admin("GET", `/orgs/${key.org}`)).quotas.calls.used, await requestsIn(key)]).toEqual([2, 2]);
  });
});

describe("the queue", () => {
  afterEach(() => {
    env.HEADGATE_EVENTS = undefined;
  });

  function openQueue() {
    const queue = { events: [], isDown: false };
    env.HEADGATE_EVENTS = {
      async sendBatch(messages) {
        if (queue.isDown) throw new Error("The queue is down.");
        queue.events.push(...messages.map(({ body }) => body));
      },
    };
    return queue;
  }

  it("is told each change to a bill, and they add up to the report", async () => {
    const queue = openQueue();
    const key = await longStream();
    await key.pass(21 * SECOND);
    key.objects.fail("HEADGATE_KEY", "throw");
    await key.pass(70 * SECOND);
    const { id } = await key.receiptOf(key.response);
    key.objects.recover();
    await key.pass(10 * SECOND);
    await key.finish();
    await key.admin("POST", `/receipts/${id}/refund`, { usd: 0.0001 });
    await key.admin("POST", `/keys/${key.id}/adjustments`, { usd: 0.00005, reference: "a" });
    await key.crash();
    const changes = queue.events.map(({ type, change }) => `${type} ${change.usd}`);
    expect(changes.sort()).toEqual(["adjustment 0.00005", "receipt 0.0003", "receipt 0.0004", "refund -0.0001"]);
    expect(new Set(queue.events.map(({ eventId }) => eventId)).size).toBe(4);
    expect(await key.books()).toEqual({ ...agreedOn(650), receipts: 600 });
  });

  it("is told both parts of a receipt that is replaced, and its key reset, before the first was taken", async () => {
    const [queue, reply] = [openQueue(), openReply()];
    vi.spyOn(env.HEADGATE_EVENTS, "sendBatch").mockImplementationOnce(() => new Promise(() => {}));
    let report = null;
    const app = new Hono().use(headgate({ ...KEY_POLICY, ...METERING, quotas: BALANCE })).post("/v1/chat", (c) => {
      report = c.var.headgate.reportPrice;
      return reply.response;
    });
    const key = await openBooks(BALANCE, { app });
    const client = listen(await key.call({ ...chatOf(), stream: true }));
    reply.event({ model: "small", usage: { prompt_tokens: 10, completion_tokens: 90 } });
    reply.write("data: [DONE]\n\n");
    await key.objects.idle();
    report(0.00004);
    reply.end();
    await client.ending;
    await key.keyObject.inside((_storage, instance) => instance.reload());
    await key.keyObject.runAlarmsFor(5 * MINUTE);
    const changes = new Set(queue.events.map(({ eventId, change }) => `${eventId.split(":")[1]} ${change.usd}`));
    expect([...changes].sort()).toEqual(["1 0.0001", "2 -0.00006"]);
  });

  it("loses nothing while it is down, and delays no call", async () => {
    const [queue, key] = [openQueue(), await openBooks()];
    queue.isDown = true;
    const receipts = await inTurn(120, () => key.receiptOf(key.call(chatOf(10))));
    await storedObject("HEADGATE_KEY", key.id).runAlarmsFor(10 * MINUTE);
    queue.isDown = false;
    jump(DAY);
    await key.crash();
    expect(queue.events.map(({ id }) => id).sort()).toEqual(receipts.map(({ id }) => id).sort());
  });
});
