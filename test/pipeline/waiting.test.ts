import { describe, expect, it } from "vitest";
import { useStoppedClock } from "../support/clock.ts";
import { openGateway, uniqueName } from "../support/gateway.ts";
import { CHAT, HOLD, KEY_POLICY, openKey, openReply, SECOND, spending, waitingOrigin } from "../support/keys.ts";
import { OPENAI_CHAT, openProvider, RESPONSES } from "../support/providers.ts";
import { countStatuses, outcome, pass, waitOut } from "../support/traffic.ts";

useStoppedClock();

const REFUSED = "429 budget_exhausted";
const methodsCalled = ({ objects }) => objects.callsTo("HEADGATE_KEY").map(({ method }) => method);

/** A key whose one running call leaves no room for a second, though it will once that has cost little. */
async function busyKey(setUp) {
  const origin = waitingOrigin();
  const key = await openKey({ origin, tokenBudget: HOLD + 500, ...setUp });
  const first = key.chat();
  await origin.reached();
  key.objects.calls.length = 0;
  return { key, origin, first };
}

describe("a call that others are in the way of", () => {
  it("holds and counts nothing while it waits, runs when they end, and costs two more object calls", async () => {
    const { key, origin } = await busyKey();
    const second = key.chat();
    await key.pass(19 * SECOND);
    expect(await key.inspect()).toMatchObject({ budget: { held: HOLD, holds: 1 }, hourly: { used: 1 } });
    await origin.answer(spending(10));
    await origin.answer(spending(10));
    expect(await outcome(second)).toBe("200");
    expect(methodsCalled(key).toSorted()).toEqual(["awaitRoom", "end", "end", "reserve", "reserve"]);
  });

  it("is woken by a call that ends in another isolate", async () => {
    const { key, origin } = await busyKey();
    const elsewhere = openGateway(key.policy, { origin: () => spending(10) });
    const second = elsewhere.clientFor(key.secret).fetch("/v1/chat", { json: CHAT });
    await elsewhere.objects.idle();
    await origin.answer(spending(10));
    expect(await outcome(second)).toBe("200");
  });

  it.each([
    [undefined, 20_000],
    [3, 3000],
    [0, 0],
  ])("is refused after a waitSeconds of %s, and may be retried", async (waitSeconds, waitedMs) => {
    const { key } = await busyKey({ policy: { budget: { capField: "max_tokens", waitSeconds } } });
    const waited = await waitOut(key, key.chat());
    expect([await outcome(waited.result), waited.result.headers.get("x-should-retry")]).toEqual([REFUSED, null]);
    expect(waited.waitedMs).toBe(waitedMs);
  });

  it("is refused as soon as it can no longer fit", async () => {
    const { key, origin } = await busyKey();
    const second = key.chat();
    await key.objects.idle();
    await origin.answer(spending(HOLD));
    expect([await outcome(second), (await second).headers.get("x-should-retry")]).toEqual([REFUSED, "false"]);
  });

  it("is refused if its key is revoked meanwhile", async () => {
    const { key, origin } = await busyKey();
    const second = key.chat();
    await key.objects.idle();
    await key.admin("DELETE", `/keys/${key.id}`);
    await origin.answer(spending(10));
    expect(await outcome(second)).toBe("401 invalid_api_key");
  });

  it("passes its turn on to another key's call if its own key is revoked", async () => {
    const quotas = { shared: { per: "org", tokens: HOLD + 500, every: "day" } };
    const { key, origin } = await busyKey({ policy: { quotas }, tokenBudget: null });
    const [revoked, other] = [await key.createKey({ org: key.org }), await key.createKey({ org: key.org })];
    const calls = [];
    for (const caller of [revoked, other]) {
      calls.push(caller.fetch("/v1/chat", { json: CHAT }));
      await key.objects.idle();
    }
    await key.admin("DELETE", `/keys/${revoked.id}`);
    await origin.answer(spending(10));
    await origin.answer(spending(10));
    expect(await Promise.all(calls.map(outcome))).toEqual(["401 invalid_api_key", "200"]);
  });

  it.each([
    ["its limit is lifted", (key) => key.changeOrg({ quotas: { each: null } })],
    ["its key moves to another organization", (key) => key.change({ org: uniqueName("org") })],
  ])("passes its turn on if %s, so that its ledger is asked no more", async (_, change) => {
    const quotas = { each: { per: "user", tokens: HOLD + 500, every: "day" } };
    const origin = waitingOrigin();
    const key = await openKey({ origin, policy: { quotas }, tokenBudget: null });
    const calls = [];
    for (let count = 0; count < 3; count++) {
      calls.push(key.chat(CHAT, { headers: { "x-acme-user": "ann" } }));
      await key.objects.idle();
    }
    await change(key);
    await key.pass(5 * SECOND);
    // The isolate hears of the change.
    await key.get("/v1/health");
    await origin.answer(spending(10));
    await key.pass(SECOND);
    await origin.answer(spending(10));
    await key.pass(SECOND);
    expect(key.forwarded).toHaveLength(3);
    await origin.answer(spending(10));
    expect(await Promise.all(calls.map(outcome))).toEqual(["200", "200", "200"]);
  });

  it("is judged under the terms that hold once it has waited", async () => {
    const { key, origin } = await busyKey({ tokenBudget: 100_000 });
    await key.change({ tokenBudget: HOLD + 500, until: new Date(Date.now() + 5 * SECOND).toISOString() });
    const second = key.chat();
    await key.pass(20 * SECOND);
    await origin.reached(2);
    for (const _ of key.forwarded) await origin.answer(spending(10));
    expect(await outcome(second)).toBe("200");
  });

  it("is told of a bucket that is empty too, and not that its budget is exhausted", async () => {
    const { key } = await busyKey({ policy: { families: { default: { burst: 1, perMinute: 600 } } } });
    expect(await outcome(key.chat())).toBe("429 rate_limit_exceeded");
  });

  it("gets 503 if its claim could not be released, and not a 409 for that claim", async () => {
    const { key } = await busyKey();
    key.objects.fail("HEADGATE_REPLAY", "throw", { method: "release" });
    const headers = { "idempotency-key": "once" };
    expect(await outcome(key.chat(CHAT, { headers }))).toBe("503 idempotency_check_failed");
  });

  it("does not wait to hear that it would never be allowed", async () => {
    const { key } = await busyKey({ models: ["small"] });
    expect(await outcome(key.chat({ ...CHAT, model: "large" }))).toBe("403 model_not_allowed");
  });

  it("ends when its client leaves, and passes its turn on", async () => {
    const { key, origin } = await busyKey();
    const client = new AbortController();
    const leaving = key.chat(CHAT, { signal: client.signal });
    await key.objects.idle();
    const third = key.chat({ ...CHAT, third: 1 });
    await key.objects.idle();
    client.abort();
    await leaving;
    await origin.answer(spending(10));
    await origin.answer(spending(10));
    expect([await outcome(third), key.forwarded.length]).toEqual(["200", 2]);
  });

  it("goes on waiting after its object could not be asked to", async () => {
    const { key, origin } = await busyKey();
    key.objects.fail("HEADGATE_KEY", "throw", { method: "awaitRoom" });
    const second = key.chat();
    await key.pass(SECOND / 2);
    key.objects.recover();
    await key.pass(5 * SECOND);
    await origin.answer(spending(10));
    await origin.answer(spending(10));
    expect(await outcome(second)).toBe("200");
  });

  it("does not keep a smaller call waiting", async () => {
    const { key, origin } = await busyKey();
    void key.chat();
    await key.objects.idle();
    void key.chat({ ...CHAT, max_tokens: 100 });
    await origin.reached(2);
    expect((await key.forwarded[1].json()).max_tokens).toBe(100);
  });

  it.each([
    ["its own cap", OPENAI_CHAT, { max_completion_tokens: 64_000 }, 64_000],
    ["the cap that it would get alone", OPENAI_CHAT, {}, expect.closeTo(50_000, -3)],
    ["all that is left, if nothing bounds it", { ...OPENAI_CHAT, path: "/v1/ask" }, {}, undefined],
  ])("runs with %s", async (_, api, fields, capTokens) => {
    const origin = waitingOrigin();
    const key = await openProvider({ origin, tokenBudget: 100_000 });
    void key.call(OPENAI_CHAT, { max_tokens: 90_000 });
    await origin.reached();
    void key.call(api, fields);
    await key.pass(5 * SECOND);
    expect(key.forwarded).toHaveLength(1);
    await origin.answer(spending(10));
    await origin.reached();
    expect(api.capOf(await key.forwarded[1].json())).toEqual(capTokens);
  });
});

it("in passthrough, where a key and its organization have one name, a call waits in the ledger that is full", async () => {
  const origin = waitingOrigin();
  const quotas = { shared: { per: "org", tokens: HOLD + 500, every: "day" } };
  const gateway = openGateway({ ...KEY_POLICY, auth: "passthrough", quotas }, { origin });
  const client = gateway.clientFor(uniqueName("secret"));
  const chat = () => client.fetch("/v1/chat", { json: CHAT });
  void chat();
  await origin.reached();
  const second = chat();
  await pass(gateway, 5 * SECOND);
  await origin.answer(spending(10));
  await origin.answer(spending(10));
  expect(await outcome(second)).toBe("200");
});

it("waiting calls run in order, and each is woken once", async () => {
  const { key, origin } = await busyKey();
  const calls = [];
  for (let index = 10; index < 30; index++) {
    calls.push(key.chat({ ...CHAT, index }));
    await key.objects.idle();
  }
  for (let answered = 0; answered <= calls.length; answered++) await origin.answer(spending(1));
  expect(countStatuses(await Promise.all(calls))).toEqual({ 200: 20 });
  const indexes = await Promise.all(key.forwarded.slice(1).map(async (request) => (await request.json()).index));
  expect(indexes).toEqual(indexes.toSorted());
  expect(methodsCalled(key).filter((method) => method === "awaitRoom")).toHaveLength(20);
});

it.each([
  ["small calls", 300, "", 256],
  ["bodies of a MiB", 10, " ".repeat(2 ** 20 - 200), 8],
])("an organization's waiting %s are bounded, and the rest are refused at once", async (_, count, padding, waiting) => {
  const origin = waitingOrigin();
  const key = await openKey({ origin });
  void key.chat({ ...CHAT, n: 4999 });
  await origin.reached();
  let refused = 0;
  for (let index = 0; index < count; index++) void key.chat({ ...CHAT, padding }).then(() => refused++);
  while (refused < count - waiting) await key.objects.idle();
  await key.objects.idle();
  expect(refused).toBe(count - waiting);
  expect(methodsCalled(key).filter((method) => method === "awaitRoom")).toHaveLength(waiting);
});

it("a call that need not wait asks nothing more", async () => {
  const key = await openKey();
  await key.chat();
  key.objects.calls.length = 0;
  await key.chat();
  expect(methodsCalled(key)).toEqual(["reserve", "end"]);
});

describe("a call that is read on without its client", () => {
  const SEARCH = { stream: true, tools: [{ type: "web_search" }] };

  async function abandoned(budget) {
    const reply = openReply();
    const replies = [reply.response];
    const key = await openProvider({ origin: () => replies.pop() ?? spending(10), tokenBudget: 200_000, budget });
    const reader = (await key.call(RESPONSES, SEARCH)).body.getReader();
    reply.write(RESPONSES.text("Hi"));
    await reader.read();
    await reader.cancel();
    return { key, reply };
  }

  it("keeps its hold for its usage while nobody needs the room", async () => {
    const { key, reply } = await abandoned();
    await key.pass(27 * SECOND);
    expect((await key.budget()).held).toBe(200_000);
    reply.write(RESPONSES.closing(150_000, 1000));
    await key.pass(SECOND / 2);
    expect(await key.budget()).toMatchObject({ used: 151_000, held: 0 });
  });

  it.each([
    [0, 2000],
    [10, 0],
  ])("gives way to a call that comes %i s later, which waits %i ms", async (seconds, expectedMs) => {
    const { key, reply } = await abandoned();
    await key.pass(seconds * SECOND);
    const { result, waitedMs } = await waitOut(key, key.call(RESPONSES, SEARCH));
    expect([result.status, reply.isDropped]).toEqual([200, true]);
    expect(waitedMs - expectedMs).toBeLessThanOrEqual(250);
  });

  it("gives way to the retry of a call that may not wait", async () => {
    const { key } = await abandoned({ waitSeconds: 0 });
    await key.pass(3 * SECOND);
    expect(await outcome(key.call(RESPONSES, SEARCH))).toBe(REFUSED);
    await key.pass(SECOND);
    expect(await outcome(key.call(RESPONSES, SEARCH))).toBe("200");
  });
});

it("calls with large bodies wait under a quota of calls at once, however many came before", async () => {
  const origin = waitingOrigin();
  const key = await openKey({ origin, policy: { quotas: { running: { per: "org", concurrent: 1 } } } });
  const calls = [];
  for (let index = 0; index < 6; index++) {
    calls.push(key.chat({ ...CHAT, prompt: "word ".repeat(60_000) }));
    await key.objects.idle();
  }
  for (const _ of calls) await origin.answer(spending(1));
  expect(countStatuses(await Promise.all(calls))).toEqual({ 200: 6 });
});

it("a call waits for its place among calls at once, though other requests were just refused theirs", async () => {
  const origin = waitingOrigin();
  const key = await openKey({ origin, policy: { quotas: { running: { per: "org", concurrent: 1 } } } });
  const first = key.chat();
  await origin.reached();
  for (let index = 0; index < 3; index++) expect(await outcome(key.get())).toBe("429 quota_exceeded");
  const second = key.chat();
  await key.objects.idle();
  await origin.answer(spending(1));
  void origin.answer(spending(1));
  expect(countStatuses(await Promise.all([first, second]))).toEqual({ 200: 2 });
});
