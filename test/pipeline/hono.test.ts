import { env } from "cloudflare:workers";
import { Hono } from "hono";
import { cors } from "hono/cors";
import { HTTPException } from "hono/http-exception";
import { requestId } from "hono/request-id";
import { describe, expect, it, vi } from "vitest";
import { adminRoutes, headgate } from "../../src/index.ts";
import { useStoppedClock } from "../support/clock.ts";
import { captureLogs, openGateway, uniqueName } from "../support/gateway.ts";
import { eventOrigin } from "../support/origins.ts";
import { countStatuses, header, inTurn, outcome, remaining } from "../support/traffic.ts";

useStoppedClock();

const families = { default: { burst: 2, perMinute: 60 } };

/** An app with `outer` middleware, then Headgate, then one handler for every route. Its caller is a new one. */
function openApp(policy, handler, { outer = [], ...options } = {}) {
  const id = uniqueName("user");
  const app = new Hono();
  for (const middleware of outer) app.use(middleware);
  app.use(headgate({ auth: () => ({ id }), ...policy }));
  app.all("*", handler);
  return openGateway(undefined, { app, ...options });
}

const ok = (c) => c.text("ok");

it("throws at start-up for a wrong policy, with the field's path", () => {
  expect(() => headgate({ families: { default: { burst: 0 } } })).toThrow("families.default.burst");
  expect(() => headgate({ familes: {} })).toThrow("familes");
});

describe("a handler", () => {
  it("runs only for admitted requests", async () => {
    const handler = vi.fn(ok);
    const app = openApp({ families }, handler);
    expect(countStatuses(await inTurn(3, () => app.fetch("/")))).toEqual({ 200: 2, 429: 1 });
    expect(handler).toHaveBeenCalledTimes(2);
  });

  it("sees the caller and what it has left", async () => {
    const caller = { id: uniqueName("user"), org: uniqueName("org"), tier: "pro" };
    const policy = { auth: () => caller, families, hourly: { limit: 500 }, budget: { tokens: 70 } };
    const response = await openApp(policy, (c) => c.json(c.var.headgate)).fetch("/");
    expect(await response.json()).toEqual({
      caller,
      metadata: {},
      quota: {
        bucket: { family: "default", remaining: 1, burst: 2, perMinute: 60 },
        hourly: { limit: 500, remaining: 499, resetAtMs: expect.any(Number) },
        budget: { usedTokens: 0, limitTokens: 70, remainingTokens: 70 },
      },
    });
  });

  it("sees no caller on a public route", async () => {
    const app = openApp({ families, public: ["GET /"] }, (c) => c.json(c.var.headgate));
    expect(await (await app.fetch("/")).json()).toEqual({ metadata: {}, quota: {} });
  });

  it("sees a method-override header", async () => {
    const app = openApp({ families }, (c) => c.text(c.req.header("x-http-method-override")));
    expect(await (await app.fetch("/", { headers: { "x-http-method-override": "DELETE" } })).text()).toBe("DELETE");
  });

  it("gets all of a body that is too large to read, while limits are only observed", async () => {
    const app = openApp({ mode: "observe", maxRequestBytes: 10, budget: {} }, async (c) => c.text(await c.req.text()));
    const body = "a".repeat(100_000);
    expect(await (await app.fetch("/v1/chat", { method: "POST", body: new Response(body).body })).text()).toBe(body);
  });

  it("keeps its parameters, headers and cookies", async () => {
    const app = new Hono().use(headgate({ auth: "passthrough", families, webhooks: {} }));
    app.put("/v1/webhooks/:id", (c) => {
      c.header("set-cookie", "a=1", { append: true });
      c.header("set-cookie", "b=2", { append: true });
      return c.text(c.req.param("id"), 202);
    });
    const caller = openGateway(undefined, { app }).clientFor(uniqueName("secret"));
    const response = await caller.fetch("/v1/webhooks/wh_1", { method: "PUT", json: {} });
    expect([response.status, await response.text()]).toEqual([202, "wh_1"]);
    expect(response.headers.getSetCookie()).toEqual(["a=1", "b=2"]);
  });

  it.each([
    ["returns a redirect, whose headers are immutable", () => Response.redirect("https://api.example/next"), 302],
    ["sets a RateLimit of its own", (c) => c.text("ok", 200, { RateLimit: "theirs" }), 200],
    ["finds nothing", (c) => c.notFound(), 404],
    ["throws an HTTPException", () => Promise.reject(new HTTPException(403)), 403],
    ["throws", () => JSON.parse("{"), 500],
  ])("gets the limit headers when it %s", async (_what, handler, status) => {
    const response = await openApp({ families }, handler).fetch("/");
    expect([response.status, response.headers.get("ratelimit")]).toEqual([status, '"default";r=1;t=1']);
  });

  it("that forgets to answer gives a 500, as it does without Headgate", async () => {
    expect(await outcome(openApp({ families }, () => {}).fetch("/"))).toBe("500");
  });

  it.each([new Error("Broken."), "not an Error"])("that throws %s leaves no slot or place held", async (thrown) => {
    const app = openApp({ streams: { perOrg: 1 }, webhooks: { perOrg: 1 } }, () => Promise.reject(thrown));
    expect(countStatuses(await inTurn(2, () => app.fetch("/v1/events")))).toEqual({ 500: 2 });
    expect(countStatuses(await inTurn(2, () => app.fetch("/v1/webhooks", { json: {} })))).toEqual({ 500: 2 });
  });

  it("that streams holds a slot until the client leaves", async () => {
    const { origin, streams } = eventOrigin();
    const app = openApp({ streams: { perOrg: 1 } }, origin);
    const first = await app.fetch("/v1/events");
    expect(await outcome(app.fetch("/v1/log"))).toBe("429 too_many_streams");
    await first.body.cancel();
    await app.objects.idle();
    expect(streams[0].isCancelled).toBe(true);
    expect(await outcome(app.fetch("/v1/events"))).toBe("200");
  });
});

describe("HEAD", () => {
  const HEAD = { method: "HEAD" };

  it("counts as GET, and gets the headers without a body", async () => {
    const app = openApp({ families: { reads: { burst: 1, routes: ["GET /*"] } } }, ok);
    expect(await remaining(app.fetch("/", HEAD))).toBe(0);
    const refusal = await app.fetch("/", HEAD);
    expect([refusal.status, refusal.headers.get("retry-after"), refusal.body]).toEqual([429, "1", null]);
  });

  it.each(["/v1/events", "/v1/log"])("of the stream %s, whose body Hono drops, keeps no slot", async (path) => {
    const app = openApp({ streams: { perOrg: 1 } }, eventOrigin().origin);
    await app.fetch(path, HEAD);
    await app.objects.idle();
    expect(await outcome(app.fetch(path))).toBe("200");
  });
});

describe("a body", () => {
  const echo = async (c) => c.json(await c.req.json());
  const readingAuth = (read) => async (c) => (await read(c.req)) && { id: uniqueName("signer") };

  it("that Headgate has read is still there for the handler", async () => {
    const app = openApp({ webhooks: {} }, async (c) => c.text(await c.req.raw.text()));
    expect(await (await app.fetch("/v1/webhooks", { json: { id: "wh_1" } })).text()).toBe('{"id":"wh_1"}');
  });

  it.each([
    ["json()", (request) => request.json()],
    ["text()", (request) => request.text()],
    ["arrayBuffer()", (request) => request.arrayBuffer()],
    ["a clone", (request) => request.raw.clone().text()],
  ])("that the auth function has read through %s is still checked, and reaches the handler", async (_how, read) => {
    const app = openApp({ auth: readingAuth(read), webhooks: { eventTypes: 1 } }, echo);
    expect(await outcome(app.fetch("/v1/webhooks", { json: { events: ["a", "b"] } }))).toBe("422 too_many_event_types");
    for (const path of ["/v1/webhooks", "/v1/graph"]) {
      expect(await (await app.fetch(path, { json: { events: ["a"] } })).json()).toEqual({ events: ["a"] });
    }
  });

  it.each([
    ["POST", "/v1/feed"],
    ["DELETE", "/v1/webhooks/wh_1"],
  ])("that the auth function has read reaches the handler of %s %s, which holds a lease", async (method, path) => {
    const policy = {
      auth: readingAuth((request) => request.text()),
      webhooks: {},
      streams: { routes: ["POST /v1/feed"] },
    };
    const response = await openApp(policy, echo).fetch(path, { method, json: { a: 1 } });
    expect(await response.text()).toBe('{"a":1}');
  });

  it("that an earlier middleware has read as a form reaches the handler as a form", async () => {
    const outer = [(c, next) => c.req.formData().then(next)];
    const app = openApp({ webhooks: {} }, async (c) => c.json(await c.req.parseBody()), { outer });
    const response = await app.fetch("/v1/webhooks", { method: "POST", body: new URLSearchParams({ id: "wh_1" }) });
    expect(await response.text()).toBe('{"id":"wh_1"}');
  });
});

describe("outer middleware", () => {
  const page = { headers: { origin: "https://app.example" } };
  const appCors = cors({ origin: "https://app.example", credentials: true, exposeHeaders: ["X-Total"] });

  it("decides which pages may read a refusal", async () => {
    const app = openApp({ families }, ok, { outer: [appCors] });
    for (const { headers } of await inTurn(3, () => app.fetch("/", page))) {
      expect(headers.get("access-control-allow-origin")).toBe("https://app.example");
      expect(headers.get("access-control-allow-credentials")).toBe("true");
    }
  });

  it("exposes its headers beside Headgate's, on answers and refusals", async () => {
    const app = openApp({ families }, ok, { outer: [appCors] });
    for (const { headers } of await inTurn(3, () => app.fetch("/", page))) {
      const exposed = headers.get("access-control-expose-headers").split(/,\s*/);
      expect(exposed).toEqual(expect.arrayContaining(["X-Total", "RateLimit", "Retry-After"]));
    }
  });

  it("does not part a refusal's X-Request-Id from its requestId", async () => {
    const refusal = await openApp({ auth: () => null }, ok, { outer: [requestId(), cors()] }).fetch("/");
    expect(refusal.headers.get("x-request-id")).toBe((await refusal.json()).requestId);
  });

  it("keeps a header that it set beforehand on a refusal", async () => {
    const outer = [(c, next) => c.header("X-Version", "7") ?? next()];
    expect(await header(openApp({ auth: () => null }, ok, { outer }).fetch("/"), "x-version")).toBe("7");
  });

  it("can read and change a refusal afterwards", async () => {
    const outer = [(c, next) => next().then(() => c.header("X-Seen", String(c.res.status)))];
    expect(await header(openApp({ auth: () => null }, ok, { outer }).fetch("/"), "x-seen")).toBe("401");
  });
});

describe("set-up", () => {
  it("takes managed keys from adminRoutes, and guards only the paths that it is mounted on", async () => {
    const app = new Hono().route("/", adminRoutes({ families })).use("/v1/*", headgate({ families })).get("*", ok);
    const gateway = openGateway(undefined, { app });
    expect(await remaining((await gateway.createKey()).fetch("/v1/me"))).toBe(1);
    expect([await outcome(gateway.fetch("/v1/me")), await outcome(gateway.fetch("/"))]).toEqual([
      "401 invalid_api_key",
      "200",
    ]);
  });

  it("works under app.request(), which has no execution context", async () => {
    const app = new Hono().use(headgate({ auth: () => ({ id: uniqueName("user") }), families })).get("*", ok);
    expect(await remaining(app.request("/", {}, env))).toBe(1);
  });

  const CLASSES = {
    BUCKET: "Bucket",
    KEY: "Key",
    ORGANIZATION: "Organization",
    REGISTRY: "Registry",
    REPLAY: "Replay",
  };
  describe.each([
    ["families", { families: {} }, "BUCKET"],
    ["streams", { streams: {} }, "ORGANIZATION"],
    ["webhooks", { webhooks: {} }, "ORGANIZATION"],
    ["hourly", { hourly: {} }, "KEY"],
    ["budget", { budget: {} }, "KEY"],
    ["idempotency", { idempotency: {} }, "REPLAY"],
  ])("with only %s on", (_control, policy, needed) => {
    const without = (names) => ({ env: Object.fromEntries(names.map((name) => [`HEADGATE_${name}`, undefined])) });

    it(`needs no binding but HEADGATE_${needed}`, async () => {
      const others = Object.keys(CLASSES).filter((name) => name !== needed);
      const app = openApp(policy, ok, without(others));
      expect(await outcome(app.fetch("/v1/events"))).toBe("200");
      expect(await outcome(app.fetch("/v1/webhooks", { json: {} }))).toBe("200");
      expect(await outcome(app.fetch("/v1/chat", { json: {}, headers: { "idempotency-key": "1" } }))).toBe("200");
    });

    it("refuses each request without it, and logs the lines to add", async () => {
      const app = openApp(policy, ok, without([needed]));
      const logs = captureLogs();
      expect(await inTurn(2, () => outcome(app.fetch("/")))).toEqual(["500 misconfigured", "500 misconfigured"]);
      const { detail } = logs.find(({ code }) => code === "misconfigured");
      expect(detail).toContain("wrangler.toml");
      expect(detail).toContain(`name = "HEADGATE_${needed}"\nclass_name = "${CLASSES[needed]}"`);
      expect(detail).toContain(`new_sqlite_classes = ["${CLASSES[needed]}"]`);
    });
  });
});

it("lets no preflight carry a body to a handler", async () => {
  const app = openApp({ auth: () => null }, async (c) => c.text(`[${await c.req.text()}]`));
  const headers = { origin: "https://app.example", "access-control-request-method": "POST" };
  const response = await app.fetch("/", { method: "OPTIONS", headers, body: "a call" });
  expect(await response.text()).toBe("[]");
});
