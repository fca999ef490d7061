import { describe, expect, it } from "vitest";
import shipped from "../../headgate.config.ts";
import { useStoppedClock } from "../support/clock.ts";
import { openGateway, uniqueName } from "../support/gateway.ts";
import { listen } from "../support/origins.ts";
import { atOnce, outcome, waitOut } from "../support/traffic.ts";

useStoppedClock();

const MIB = 2 ** 20;

/** One request with a new key: what the origin saw, and what came back. */
async function exchange(path, init, { policy = shipped, fields, ...options } = {}) {
  const gateway = openGateway(policy, options);
  const key = await gateway.createKey(fields);
  const response = await key.fetch(path, init);
  return { key, response, seen: gateway.forwarded[0] };
}

const bytesOf = async (message) => [...new Uint8Array(await message.arrayBuffer())];
const streamOf = (bytes) => new Blob([new Uint8Array(bytes)]).stream();

describe("a request", () => {
  it.each(["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS", "PURGE"])(
    "keeps the method %s, its path and its query",
    async (method) => {
      const path = "/V1//a%2Fb;c/?x=1&x=%20+&y[]=&z";
      const { seen } = await exchange(path, { method });
      expect([seen.method, seen.url]).toEqual([method, `https://api.example${path}`]);
    },
  );

  it.each(["POST", "PUT", "DELETE", "OPTIONS"])("keeps the bytes and the encoding of a %s body", async (method) => {
    const body = new Uint8Array([0x1f, 0x8b, 0, 0xff]);
    const { seen } = await exchange("/v1/graph", { method, body, headers: { "content-encoding": "gzip" } });
    expect([await bytesOf(seen), seen.headers.get("content-encoding")]).toEqual([[...body], "gzip"]);
  });

  it("keeps its cookies, conditions and other headers", async () => {
    const headers = {
      cookie: "a=1; b=2",
      "accept-encoding": "br, gzip",
      "cache-control": "max-age=0",
      "if-none-match": '"7"',
      range: "bytes=0-9",
      "x-request-id": "mine",
    };
    expect(Object.fromEntries((await exchange("/v1/graph", { headers })).seen.headers)).toMatchObject(headers);
  });

  it.each(["X-HTTP-Method-Override", "X-HTTP-Method", "X-Method-Override", "X_HTTP_Method_Override", "X-Original-URL"])(
    "loses %s",
    async (name) => {
      const { seen } = await exchange("/v1/graph", { headers: { [name]: "DELETE" } });
      expect([seen.method, seen.headers.has(name)]).toEqual(["GET", false]);
    },
  );

  it("streams: the origin is called before the body has ended, and answers as it arrives", async () => {
    const upload = new TransformStream();
    const writer = upload.writable.getWriter();
    const origin = (request) => new Response(request.body);
    const { response } = await exchange("/v1/ingest", { method: "POST", body: upload.readable }, { origin });
    void writer.write(new Uint8Array([7]));
    expect((await response.body.getReader().read()).value).toEqual(new Uint8Array([7]));
  });

  it.each(["/_headgate", "/_headgate/x", "//_headgate/api/keys", "/_HEADGATE/x", "/%5Fheadgate/x"])(
    "for %s is not forwarded",
    async (path) => {
      expect((await exchange(path)).seen).toBeUndefined();
    },
  );
});

describe("the origin's answer", () => {
  it.each([204, 301, 304, 307, 401, 418, 429, 500, 503])("keeps the status %i and its headers", async (status) => {
    const headers = { location: "/next", etag: '"7"', "retry-after": "90", "x-request-id": "theirs" };
    const { response, seen } = await exchange(
      "/v1/graph",
      {},
      { origin: () => new Response(null, { status, headers }) },
    );
    expect([response.status, seen.redirect]).toEqual([status, "manual"]);
    expect(Object.fromEntries(response.headers)).toMatchObject(headers);
  });

  it("keeps each cookie, its encoding and its length", async () => {
    const headers = [
      ["set-cookie", "a=1; Expires=Wed, 09 Jan 2041 08:30:00 GMT"],
      ["set-cookie", "b=2"],
      ["content-encoding", "zstd"],
      ["content-length", "2"],
    ];
    const origin = () => new Response(new Uint8Array([0xff, 0]), { headers });
    const { response } = await exchange("/v1/graph", {}, { origin });
    expect([...response.headers]).toEqual(expect.arrayContaining(headers));
    expect(await bytesOf(response)).toEqual([0xff, 0]);
  });

  it("has its limit headers replaced by Headgate's", async () => {
    const names = ["ratelimit", "ratelimit-policy", "x-ratelimit-limit", "x-ratelimit-reset", "x-acme-budget-used"];
    const origin = () => new Response("", { headers: names.map((name) => [name, "theirs"]) });
    const { response } = await exchange("/v1/graph", {}, { origin });
    for (const name of names) expect(response.headers.get(name)).toMatch(/^(?!.*theirs).+/);
  });

  it.each(["/v1/socket", "/v1/events"])("may be a WebSocket, on %s", async (path) => {
    function origin() {
      const [client, server] = Object.values(new WebSocketPair());
      server.accept();
      server.addEventListener("message", ({ data }) => server.send(`echo ${data}`));
      return new Response(null, { status: 101, webSocket: client });
    }
    const { response, seen } = await exchange(path, { headers: { upgrade: "websocket" } }, { origin });
    expect([response.status, seen.headers.get("upgrade"), response.headers.has("ratelimit")]).toEqual([
      101,
      "websocket",
      true,
    ]);
    const socket = response.webSocket;
    const echoed = new Promise((resolve) => socket.addEventListener("message", ({ data }) => resolve(data)));
    socket.accept();
    socket.send("hello");
    expect(await echoed).toBe("echo hello");
    socket.close();
  });

  it("that breaks off does not look complete", async () => {
    const origin = () =>
      new Response(new ReadableStream({ pull: (controller) => controller.error(new Error("Reset.")) }));
    expect(await listen((await exchange("/v1/graph", {}, { origin })).response).ending).toBe("broken");
  });

  it.each([
    ["an error", () => Promise.reject(new Error("connect to 10.0.0.7 failed"))],
    ["Cloudflare's 522", () => new Response("10.0.0.7 timed out", { status: 522 })],
  ])("is a 502 that reveals nothing if it is %s", async (_kind, origin) => {
    const { response } = await exchange("/v1/graph", {}, { origin });
    expect(await outcome(response)).toBe("502 origin_unreachable");
    expect(await response.text()).not.toContain("10.0.0.7");
  });
});

describe("what the origin learns", () => {
  const forged = {
    "X-Headgate-Key-Id": "key_admin",
    "x-headgate-org": "other",
    "X-HEADGATE-TIER": "pro",
    "X-Headgate-Proof": "guess",
    "X-Headgate-Anything": "1",
    X_Headgate_Org: "other",
  };
  const ours = ({ headers }) => Object.fromEntries([...headers].filter(([name]) => name.includes("headgate")));

  it("is the caller, and nothing that the client claims", async () => {
    const { key, seen } = await exchange("/v1/graph", { headers: forged });
    expect(ours(seen)).toEqual({ "x-headgate-key-id": key.id, "x-headgate-org": key.org });
    expect(ours((await exchange("/openapi.json", { headers: forged })).seen)).toEqual({});
  });

  it("includes the tier, and an organization's name in any script", async () => {
    const fields = { tier: "pro", org: uniqueName("\u682a\u5f0f\u4f1a\u793e 100%") };
    const { headers } = (await exchange("/v1/graph", {}, { fields })).seen;
    expect([headers.get("x-headgate-tier"), decodeURIComponent(headers.get("x-headgate-org"))]).toEqual([
      "pro",
      fields.org,
    ]);
  });

  it.each(["/v1/graph", "/openapi.json"])("includes the proof on %s, which the client never sees", async (path) => {
    const { seen, response } = await exchange(path, { headers: forged }, { env: { ORIGIN_PROOF: "the-proof" } });
    expect(seen.headers.get("x-headgate-proof")).toBe("the-proof");
    expect(JSON.stringify([...response.headers])).not.toContain("the-proof");
  });
});

describe("a large body", () => {
  const origin = async (request) => Response.json({ bytes: (await request.arrayBuffer()).byteLength });
  const post = (body, headers) => ({ method: "POST", body, headers });

  it("has no limit on a route that is not read", async () => {
    const { response } = await exchange("/v1/ingest", post(streamOf(17 * MIB)), { origin });
    expect(await response.json()).toEqual({ bytes: 17 * MIB });
  });

  it("may be 16 MiB on a route that is", async () => {
    const { response } = await exchange("/v1/webhooks", post(streamOf(16 * MIB)), { origin });
    expect(await response.json()).toEqual({ bytes: 16 * MIB });
  });

  it.each(["/v1/webhooks", "/v1/chat"])("gets a 413 past that on %s", async (path) => {
    const { response, seen } = await exchange(path, post(streamOf(16 * MIB + 1)), { origin });
    expect([await outcome(response), seen]).toEqual(["413 request_too_large", undefined]);
  });

  it("gets its 413 unread if it declares its length", async () => {
    const { response } = await exchange("/v1/webhooks", post(new ReadableStream(), { "content-length": 17 * MIB }));
    expect(await outcome(response)).toBe("413 request_too_large");
  });

  const stall = (key, bytes) => key.fetch("/v1/webhooks", post(new ReadableStream(), { "content-length": bytes }));

  it("gets a 503 while others fill the isolate's allowance, which stalled uploads give back", async () => {
    const gateway = openGateway({ webhooks: {} }, { origin });
    const keys = await atOnce(8, () => gateway.createKey());
    const { result } = await waitOut(gateway, Promise.all(keys.map((key) => stall(key, 16 * MIB))));
    const outcomes = await Promise.all(result.map(outcome));
    expect(outcomes.sort()).toEqual([...Array(2).fill("400 unreadable_body"), ...Array(6).fill("503 busy")]);
    expect(result.find(({ status }) => status === 503).headers.get("retry-after")).toMatch(/^[1-9]$/);
    expect(await outcome(keys[0].fetch("/v1/webhooks", post(streamOf(16 * MIB))))).toBe("200");
  });

  it("leaves room for other callers, however many uploads one of them stalls", async () => {
    const gateway = openGateway({ webhooks: {} }, { origin });
    const [hog, other] = await atOnce(2, () => gateway.createKey());
    await hog.fetch("/");
    const stalled = atOnce(40, () => stall(hog, MIB));
    expect(await outcome(other.fetch("/v1/webhooks", post(streamOf(4 * MIB))))).toBe("200");
    const { result } = await waitOut(gateway, stalled);
    expect(result.filter(({ status }) => status === 503)).toHaveLength(16);
  });
});
