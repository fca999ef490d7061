import { Hono } from "hono";
import { stream } from "hono/streaming";
import { describe, expect, it } from "vitest";
import { headgate } from "../../src/index.ts";
import { jump, useStoppedClock } from "../support/clock.ts";
import { captureLogs, openGateway, uniqueName } from "../support/gateway.ts";
import { MINUTE, openReply, SECOND, statusesOf, waitingOrigin } from "../support/keys.ts";
import { chatOf, costing, METERING, uniqueAddress } from "../support/quotas.ts";
import { atOnce, countStatuses, outcome } from "../support/traffic.ts";
import { askedOrigin, credits, leftOf, openUnits, UNITS } from "../support/units.ts";

useStoppedClock();

const charged = (response) => response.headers.get("x-acme-units-charged");

describe("fixed units", () => {
  it("are counted by route, shown in the headers, and kept by name", async () => {
    const key = await openUnits(credits(1000));
    const response = await key.search();
    expect([leftOf(response), charged(response)]).toEqual([995, "5"]);
    expect(response.headers.get("ratelimit-policy")).toMatch(/^"credits";q=1000;w=\d+;qu="units"$/);
    expect(leftOf(await key.get())).toBe(994);
    expect(await key.today()).toMatchObject({ requests: 2, units: 6, unitsBy: { search: 5, default: 1 } });
    expect((await key.admin("GET", `/keys/${key.id}/receipts`)).receipts).toEqual([]);
  });

  it("read no body, and meet no rule about models", async () => {
    const key = await openUnits(credits(5));
    const body = JSON.stringify({ model: "none", prompt: "x".repeat(3000), previous_response_id: "resp_1" });
    expect(await outcome(key.search("", { body }))).toBe("200");
    expect(await key.forwarded[0].text()).toBe(body);
  });

  it("refuse a call that does not fit, and still admit a smaller one, even in a flood", async () => {
    const key = await openUnits(credits(7));
    expect(await statusesOf(6, key.search)).toEqual([200, 429, 429, 429, 429, 429]);
    expect(await (await key.search()).json()).toMatchObject({
      code: "quota_exceeded",
      detail: expect.stringContaining("This call needs 5, and there is room for 2."),
      used: 5,
      limit: 7,
    });
    expect(await statusesOf(3, key.get)).toEqual([200, 200, 429]);
    expect(await outcome(key.get("/v1/me"))).toBe("200");
  });

  it.each(["key", "org"])("are exact under a race, per %s", async (per) => {
    const key = await openUnits(credits(50, { per }));
    const others = openGateway(key.policy, { origin: askedOrigin }).clientFor(key.secret);
    const send = (index) => (index % 2 ? key : others).fetch("/v1/search", { method: "POST" });
    expect(countStatuses(await atOnce(40, send))).toEqual({ 200: 10, 429: 30 });
    expect([(await key.quota()).used, (await key.today()).units]).toEqual([50, 50]);
  });

  it("cost nothing on other routes without a default", async () => {
    const key = await openUnits(credits(0), { policy: { units: { search: UNITS.search } } });
    expect([await outcome(key.get()), await outcome(key.search())]).toEqual(["200", "429 quota_exceeded"]);
  });

  it("are kept in the usage of a customer who has no limit", async () => {
    const key = await openUnits(credits(null));
    await key.search();
    await key.search("?status=500");
    expect(await key.today()).toMatchObject({ requests: 2, freeRequests: 1, units: 5 });
  });

  it("are not taken from a request that its bucket refuses", async () => {
    const key = await openUnits(credits(100), { policy: { families: { default: { burst: 1, perMinute: 1 } } } });
    expect(await statusesOf(3, key.search)).toEqual([200, 429, 429]);
    expect([(await key.quota()).used, (await key.today()).units]).toEqual([5, 5]);
  });

  it("are those of the dearer method where a request names two", async () => {
    const key = await openUnits(credits(100));
    expect(charged(await key.fetch("/v1/search", { headers: { "x-http-method-override": "POST" } }))).toBe("5");
    expect(charged(await key.fetch("/v1/me", { method: "POST", headers: { "x-http-method-override": "GET" } }))).toBe(
      "1",
    );
  });

  it.each(["/v1/search", "/v1/exports?units=5"])("are not charged again for a repeat of %s", async (path) => {
    const key = await openUnits(credits(100), { policy: { idempotency: { routes: ["POST /*"] } } });
    const send = (id) => key.fetch(path, { method: "POST", headers: { "idempotency-key": id } });
    const first = await send("one");
    await key.changeOrg({ quotas: { credits: 5 } });
    await key.pass(5 * SECOND);
    const repeat = await send("one");
    expect([repeat.status, leftOf(repeat), charged(repeat)]).toEqual([200, 0, "0"]);
    expect(repeat.headers.get("x-acme-receipt")).toBe(first.headers.get("x-acme-receipt"));
    expect([(await key.today()).units, await outcome(send("two"))]).toEqual([5, "429 quota_exceeded"]);
  });

  it("are not named again by a repeat for a key that is only observed", async () => {
    const key = await openUnits(credits(100), { policy: { idempotency: { routes: ["POST /*"] } } });
    const send = () => key.export("?units=5", { headers: { "idempotency-key": "one" } });
    expect(charged(await send())).toBe("5");
    await key.change({ mode: "observe" });
    await key.pass(5 * SECOND);
    const repeat = await send();
    expect([repeat.headers.get("idempotent-replayed"), charged(repeat)]).toEqual(["true", null]);
  });

  it("can be prepaid", async () => {
    const key = await openUnits(credits(0, { every: "never" }));
    expect(await outcome(key.search())).toBe("402 credit_exhausted");
    await key.admin("POST", `/orgs/${key.org}/credits`, { quota: "credits", amount: 10, reference: "pay" });
    expect(await statusesOf(3, key.search)).toEqual([200, 200, 402]);
  });

  it("get a receipt if the policy asks", async () => {
    const units = { search: { ...UNITS.search, receipts: true } };
    const key = await openUnits(credits(10), { policy: { units } });
    const response = await key.search("?units=1");
    expect([leftOf(response), charged(response)]).toEqual([5, "5"]);
    expect(await key.receiptOf(response)).toMatchObject({ route: "POST /v1/search", status: 200, units: 5 });
    expect(await key.today()).toMatchObject({ units: 5, unitsBy: { search: 5 } });
  });

  it("limit a public route by address", async () => {
    const key = await openUnits(credits(105, { per: "address" }), { policy: { public: ["POST /*"] } });
    const headers = { "cf-connecting-ip": uniqueAddress() };
    const left = [await key.export("?units=60", { headers }), await key.search("", { headers })].map((one) =>
      leftOf(one),
    );
    expect([left, await outcome(key.export("", { headers }))]).toEqual([[45, 40], "429 quota_exceeded"]);
  });

  it("are refused while their quota cannot be checked, and reach the usage of a key that was down", async () => {
    const key = await openUnits(credits(100));
    await key.get();
    key.objects.fail("HEADGATE_ORGANIZATION", "throw");
    expect(await outcome(key.search())).toBe("503 budget_check_failed");
    expect(await outcome(key.get("/v1/me"))).toBe("200");
    key.objects.recover();
    key.objects.fail("HEADGATE_KEY", "throw");
    expect([await outcome(key.search()), await outcome(key.search("?status=500"))]).toEqual(["200", "500"]);
    key.objects.recover();
    await key.pass(30 * SECOND);
    expect([(await key.quota()).used, await key.today()]).toMatchObject([6, { units: 6, freeRequests: 1 }]);
  });
});

it("puts a model call's fixed units on its receipt, so that a refund gives them back", async () => {
  const key = await openUnits(credits(100), { origin: () => costing(40), policy: METERING });
  const response = await key.chat(chatOf());
  const receipt = await key.receiptOf(response);
  expect([charged(response), receipt.units]).toEqual(["1", 1]);
  await key.admin("POST", `/receipts/${receipt.id}/refund`, {});
  expect((await key.quota()).used).toBe(0);
});

describe("computed units", () => {
  const batch = { each: async (c) => (await c.req.json()).items.length / 2, routes: ["POST /v1/search"] };
  const open = () => openUnits(credits(10), { policy: { units: { batch } } });

  it("come from the request, rounded up, and its body still arrives", async () => {
    const key = await open();
    expect(leftOf(await key.search("", { body: '{"items":[1,2,3]}' }))).toBe(8);
    expect(await key.forwarded[0].json()).toEqual({ items: [1, 2, 3] });
    expect(await outcome(key.search("", { body: '{"items":[]}' }))).toBe("200");
    expect((await key.quota()).used).toBe(2);
  });

  it("refuse a request whose cost cannot be worked out", async () => {
    const key = await open();
    expect(await outcome(key.search("", { body: "{}" }))).toBe("400 invalid_cost");
    expect([key.forwarded.length, (await key.quota()).used]).toEqual([0, 0]);
  });

  it("can be the most that a call holds, so that a small one fits in what is left", async () => {
    const rows = { most: (c) => Number(c.req.query("limit")), routes: ["POST /v1/exports"] };
    const key = await openUnits(credits(10), { policy: { units: { rows } } });
    expect(await outcome(key.export("?limit=11&units=3"))).toBe("429 quota_exceeded");
    expect(leftOf(await key.export("?limit=10&units=3"))).toBe(7);
  });
});

describe("stated units", () => {
  it("are charged in place of the hold, on a receipt", async () => {
    const key = await openUnits(credits(1000));
    const response = await key.export("?units=12");
    expect([leftOf(response), charged(response), response.headers.get("x-headgate-units")]).toEqual([988, "12", null]);
    expect(await key.receiptOf(response)).toMatchObject({
      basis: "stated",
      units: 12,
      unitsBy: { rows: 12 },
      lines: [],
    });
    expect(await key.today()).toMatchObject({ units: 12, unitsBy: { rows: 12 }, models: [] });
    expect(await key.quota()).toMatchObject({ used: 12, held: 0 });
  });

  it.each([
    ["", 0, "units_unstated"],
    ["?units=-5", 0, "units_invalid"],
    ["?units=2.9", 2, "units_invalid"],
    ["?units=101", 100, "units_invalid"],
    ["?units=1e999", 100, "units_invalid"],
    ["?units=many", 0, "units_invalid"],
    ["?units=0", 0, undefined],
    ["?units=7&status=404", 7, undefined],
    ["?units=7&status=500", 0, undefined],
  ])("of a reply to %j come to %i", async (query, units, event) => {
    const key = await openUnits(credits(1000));
    await key.search();
    const lines = captureLogs();
    const response = await key.export(query);
    await response.text();
    expect([charged(response), leftOf(response)]).toEqual([String(units), 995 - units]);
    expect(await key.quota()).toMatchObject({ used: 5 + units, held: 0 });
    expect(lines.map((line) => line.event)).toEqual(event ? [event] : []);
  });

  it.each(["key", "org"])("cannot be overshot by parallel calls, per %s", async (per) => {
    const origin = waitingOrigin();
    const key = await openUnits(credits(204, { per }), { origin });
    const running = [key.export(), key.export()];
    await origin.reached(2);
    for (const refused of [await key.export(), await key.search()])
      expect([refused.status, refused.headers.get("retry-after")]).toEqual([429, "1"]);
    for (const _ of running) await origin.answer(new Response("", { headers: { "x-headgate-units": "500" } }));
    await Promise.all(running);
    expect(await key.quota()).toMatchObject({ used: 200, held: 0 });
  });

  it("have a receipt for a customer with no limit", async () => {
    const key = await openUnits(credits(null));
    expect(await key.receiptOf(await key.export("?units=3"))).toMatchObject({ units: 3 });
  });

  it("are charged to a client that left before the answer", async () => {
    const [origin, client] = [waitingOrigin(), new AbortController()];
    const key = await openUnits(credits(1000), { origin });
    const running = key.export("", { signal: client.signal });
    await origin.reached();
    client.abort();
    await origin.answer(new Response("", { headers: { "x-headgate-units": "9" } }));
    await running;
    expect(await key.quota()).toMatchObject({ used: 9, held: 0 });
  });

  it("cost nothing if the Worker dies first", async () => {
    const origin = waitingOrigin();
    const key = await openUnits(credits(1000), { origin });
    void key.export();
    await origin.reached();
    jump(2 * MINUTE);
    expect(await key.quota()).toMatchObject({ used: 0, held: 0 });
  });

  it("keep their place among calls at once until the reply ends", async () => {
    const reply = openReply("text/csv");
    reply.response.headers.set("x-headgate-units", "4");
    const quotas = { ...credits(1000), running: { per: "org", concurrent: 1 } };
    const key = await openUnits(quotas, { origin: () => reply.response });
    const reading = (await key.export()).text();
    expect(await outcome(key.get())).toBe("429 quota_exceeded");
    reply.end();
    await reading;
    expect((await key.inspect()).quotas).toMatchObject({ credits: { used: 4, held: 0 }, running: { used: 0 } });
  });

  it("are stated by a WebSocket's handshake, and not held while it is open", async () => {
    const [webSocket] = Object.values(new WebSocketPair());
    const origin = () => new Response(null, { status: 101, webSocket, headers: { "x-headgate-units": "7" } });
    const policy = { units: { feed: { most: 50, routes: ["GET /v1/feed"] } } };
    const key = await openUnits(credits(1000), { origin, policy });
    const response = await key.fetch("/v1/feed", { headers: { upgrade: "websocket" } });
    expect([leftOf(response), charged(response), response.headers.get("x-headgate-units")]).toEqual([993, "7", null]);
    expect(await key.receiptOf(response)).toMatchObject({ status: 101, units: 7 });
    response.webSocket.accept();
    response.webSocket.close();
  });

  it("come back with a refund", async () => {
    const key = await openUnits(credits(1000));
    const { id } = await key.receiptOf(await key.export("?units=12"));
    expect(await key.admin("POST", `/receipts/${id}/refund`, {})).toMatchObject({ units: 12, refundedUnits: 12 });
    expect([(await key.quota()).used, await key.today()]).toMatchObject([
      0,
      { unitsBy: { rows: 12, "(refunds)": -12 } },
    ]);
  });

  it("share one receipt with a model's tokens", async () => {
    const origin = () => {
      const response = costing(40);
      response.headers.set("x-headgate-units", "3");
      return response;
    };
    const policy = { ...METERING, units: { tools: { most: 10, routes: ["POST /v1/chat"] } } };
    const key = await openUnits(credits(100), { origin, policy });
    const response = await key.chat(chatOf());
    expect(leftOf(response)).toBe(97);
    expect(await key.receiptOf(response)).toMatchObject({ tokens: 40, units: 3, lines: [{ model: "small" }] });
  });
});

describe("a handler", () => {
  function openApp(handler) {
    const id = uniqueName("user");
    const app = new Hono().use(headgate({ brand: "Acme", auth: () => ({ id }), units: UNITS, quotas: credits(1000) }));
    const { fetch } = openGateway(undefined, { app: app.all("*", handler) });
    const used = async () => (await (await fetch("/v1/health")).json()).quotas.credits.used;
    return { used, post: (path) => fetch(path, { method: "POST" }) };
  }

  it("states units before it answers", async () => {
    const app = openApp((c) => {
      c.var.headgate.reportUnits(7);
      return c.json({});
    });
    expect(leftOf(await app.post("/v1/exports"))).toBe(993);
  });

  it("states them while it streams", async () => {
    const app = openApp((c) =>
      stream(c, async (body) => {
        await body.write("one");
        await body.write("two");
        c.var.headgate.reportUnits(2);
      }),
    );
    expect(await (await app.post("/v1/exports")).text()).toBe("onetwo");
    expect(await app.used()).toBe(2);
  });

  it.each([new Error("Broken."), "not an error"])("that throws %s costs nothing", async (thrown) => {
    captureLogs();
    const app = openApp((c) => {
      c.var.headgate.reportUnits(7);
      throw thrown;
    });
    await Promise.allSettled([app.post("/v1/exports"), app.post("/v1/search")]);
    expect(await app.used()).toBe(0);
  });
});
