import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { PassThrough, Readable } from "node:stream";
import { buffer, json } from "node:stream/consumers";
import { brotliCompressSync, brotliDecompressSync, gunzipSync, gzipSync } from "node:zlib";
import { describe, expect, test } from "vitest";
import { CHAT_BUDGET, chatCall, chatReply, closingEvents, textEvent } from "./harness/chat.ts";
import { inParallel, outcome, rawRequest, tally } from "./harness/client.ts";
import { Runtime, startGateway } from "./harness/index.ts";
import { BASE_POLICY, startStage } from "./harness/stage.ts";

const MIB = 1024 * 1024;

describe.each([
  ["gzip", gzipSync, gunzipSync],
  ["br", brotliCompressSync, brotliDecompressSync],
])("a %s reply", (encoding, compress, decompress) => {
  const answerWith = (type, text) => (call) =>
    call.response.writeHead(200, { "content-type": type, "content-encoding": encoding }).end(compress(text));

  test("reaches the client compressed once", async () => {
    const text = "compressible ".repeat(1000);
    await using stage = await startStage({ answer: answerWith("text/plain", text) });

    const reply = await rawRequest(stage.url, { headers: { ...stage.caller.headers, "accept-encoding": encoding } });

    expect(reply.headers["content-encoding"]).toBe(encoding);
    expect(decompress(await buffer(reply)).toString()).toBe(text);
  });

  test("is metered and replayed as JSON", async () => {
    await using stage = await startStage({
      policy: { budget: CHAT_BUDGET, idempotency: { routes: ["POST /v1/chat"] } },
      answer: answerWith("application/json", JSON.stringify(chatReply(77))),
    });
    const call = chatCall({}, { "Idempotency-Key": "once", "accept-encoding": encoding });

    expect(await (await stage.send("/v1/chat", call)).json()).toEqual(chatReply(77));
    expect(await (await stage.send("/v1/chat", call)).json()).toEqual(chatReply(77));
    expect(await stage.tokensUsed()).toBe(77);
  });

  test("is metered as an event stream", async () => {
    const events = textEvent("Hi") + closingEvents(77);
    await using stage = await startStage({
      policy: { budget: CHAT_BUDGET },
      answer: answerWith("text/event-stream", events),
    });
    const call = chatCall({ stream: true, stream_options: { include_usage: true } }, { "accept-encoding": encoding });

    expect(await (await stage.send("/v1/chat", call)).text()).toBe(events);
    expect(await stage.tokensUsed()).toBe(77);
  });
});

test("cookies pass both ways, each Set-Cookie on its own line", async () => {
  const cookies = ["a=1; Expires=Wed, 21 Oct 2037 07:28:00 GMT", "b=2; HttpOnly"];
  await using stage = await startStage({ answer: ({ response }) => response.setHeader("set-cookie", cookies).end() });

  const response = await stage.send("/login", { headers: { cookie: "session=abc; theme=dark" } });

  expect(stage.calls[0].request.headers.cookie).toBe("session=abc; theme=dark");
  expect(response.headers.getSetCookie()).toEqual(cookies);
});

test("redirects are not followed, and replies without a body keep their headers", async () => {
  await using stage = await startStage({
    answer: ({ request, response }) =>
      response.writeHead(Number(request.url.slice(1)), { location: "/elsewhere", etag: '"v1"' }).end(),
  });
  const statuses = [204, 205, 301, 302, 304, 307, 308];

  for (const status of statuses) {
    const response = await stage.send(`/${status}`, { redirect: "manual" });
    expect(response.status).toBe(status);
    expect(Object.fromEntries(response.headers)).toMatchObject({
      location: "/elsewhere",
      etag: '"v1"',
      ratelimit: expect.stringContaining("r="),
    });
    expect(await response.text()).toBe("");
  }
  expect(stage.calls).toHaveLength(statuses.length);
});

test("Content-Length survives in both directions, and on HEAD", async () => {
  await using stage = await startStage({
    answer: ({ response }) => response.writeHead(200, { "content-length": 5 }).end("hello"),
  });

  const put = await stage.send("/file", { method: "PUT", body: "abc" });
  const head = await stage.send("/file", { method: "HEAD" });

  expect(stage.calls[0].request.headers["content-length"]).toBe("3");
  expect(stage.calls[1].request.method).toBe("HEAD");
  expect([put, head].map(({ headers }) => headers.get("content-length"))).toEqual(["5", "5"]);
});

test("an upload streams: the origin has its start before the client has sent its end, past 16 MiB", async () => {
  await using stage = await startStage({});
  const upload = new PassThrough();
  const bytes = randomBytes(20 * MIB);
  const reply = rawRequest(`${stage.url}/upload`, { method: "POST", headers: stage.caller.headers }, upload);

  upload.write(bytes.subarray(0, 100));
  const call = await stage.nextCall();
  await once(call.request, "readable");
  upload.end(bytes.subarray(100));

  expect((await call.body()).equals(bytes)).toBe(true);
  call.json({ stored: true });
  expect(await json(await reply)).toEqual({ stored: true });
});

describe("a WebSocket upgrade passes through", () => {
  const echo = {
    source: `export default { fetch() {
      const [client, server] = Object.values(new WebSocketPair());
      server.accept();
      server.addEventListener("message", ({ data }) => server.send("echo " + data));
      return new Response(null, { status: 101, webSocket: client });
    } };`,
  };

  async function converse(options) {
    const gateway = await startGateway({ policy: { ...BASE_POLICY, hourly: {}, streams: {} }, ...options });
    try {
      const socket = new WebSocket(`${gateway.url}/socket`, { headers: (await gateway.createKey()).headers });
      await once(socket, "open");
      socket.send("hello");
      return (await once(socket, "message"))[0].data;
    } finally {
      await gateway.stop();
    }
  }

  test("to ORIGIN_URL", async ({ onTestFinished }) => {
    const origin = await Runtime.start([{ name: "echo", entry: echo }]);
    onTestFinished(() => origin.stop());
    expect(await converse({ vars: { ORIGIN_URL: origin.urlOf("echo") } })).toBe("echo hello");
  });

  test("to the ORIGIN service", async () => {
    expect(await converse({ originWorker: echo })).toBe("echo hello");
  });
});

describe("paths sent raw", () => {
  const answer = (call) => call.json({});
  async function rawStatus(stage, path, method = "GET") {
    const reply = await rawRequest(stage.url, { path, method, headers: stage.caller.headers });
    return reply.resume().statusCode;
  }

  test("cannot take a route out of its family", async () => {
    const exports = { burst: 1, perMinute: 1, routes: ["POST /v1/exports"] };
    await using stage = await startStage({ policy: { families: { ...BASE_POLICY.families, exports } }, answer });
    expect(await rawStatus(stage, "/v1/exports", "POST")).toBe(200);

    for (const path of [
      "/v1/exports/",
      "//v1//exports",
      "/v1/./exports",
      "/v1/x/../exports",
      "/v1/x/%2e%2E/exports",
      "/v1\\exports",
      "/v1/%65xports",
      "/v1%2Fexports",
      "/V1/Exports",
      "/v1/exports;v=1",
      "/v1/exports#top",
    ]) {
      expect.soft(await rawStatus(stage, path, "POST"), path).toBeOneOf([400, 429]);
    }
    expect(stage.calls).toHaveLength(1);
  });

  test("cannot carry the admin prefix to the origin", async () => {
    await using stage = await startStage({ answer });

    for (const path of ["/x/../_headgate/api/keys", "/x/%2e%2e/_headgate/api/keys", "/%5Fheadgate/api/keys"]) {
      expect.soft(await rawStatus(stage, path), path).toBeOneOf([400, 401, 404]);
    }
    expect(stage.calls.map(({ request }) => request.url)).toEqual([]);
  });

  test("cannot choose the host", async () => {
    await using stage = await startStage({ answer });
    await using bystander = await startStage({ answer });
    const { host } = new URL(bystander.origin.url);

    for (const path of [`//${host}/x`, `/\\${host}/x`, `/.//${host}/x`, `http://${host}/x`]) {
      expect.soft(await rawStatus(stage, path), path).toBeLessThan(500);
    }
    await rawRequest(stage.url, { headers: { ...stage.caller.headers, host } });
    expect(bystander.calls).toEqual([]);
  });

  test("pass untouched or are refused, however odd", async () => {
    await using stage = await startStage({ answer });

    for (const path of ["/%", "/%zz", "/%00", "/%ff%fe", "/a%2Fb", "/a?b=%&&c=+;d", `/${"a/".repeat(4000)}`]) {
      const status = await rawStatus(stage, path);
      if (status === 200) expect.soft(stage.calls.at(-1).request.url).toBe(path);
      else expect.soft(status, path).toBeOneOf([400, 414]);
    }
  });
});

test("an origin that cannot be reached is a 502 with the limit headers", async () => {
  await using stage = await startStage({});
  await stage.origin.stop();

  const response = await stage.send("/v1/things");

  expect(response.status).toBe(502);
  expect(response.headers.get("RateLimit")).toContain("r=9999");
  expect(await outcome(response)).toBe("origin_unreachable");
});

describe("twenty oversized bodies at once", () => {
  const megabyte = Buffer.alloc(MIB, " ");
  const { method, headers, body } = chatCall();
  const padded = (sizeMib) => Readable.from([...Array(sizeMib).fill(megabyte), body]);

  // The runtime hangs up after a refusal, so a client that is still sending may miss it. The log does not.
  const entry = {
    source: `import { createGateway } from "./src/index.ts";
      export { Bucket, Key, Organization, Registry, Replay } from "./src/index.ts";
      const gateway = createGateway(${JSON.stringify({ ...BASE_POLICY, budget: { ...CHAT_BUDGET, tokens: null } })});
      export default { async fetch(request, env, ctx) {
        const response = await gateway.fetch(request, env, ctx);
        if (response.status >= 400) console.log("refused: " + (await response.clone().json()).code);
        return response;
      } };`,
  };
  const start = () => startStage({ entry, answer: (call) => call.body().then(() => call.json(chatReply(5))) });

  async function upload(stage, chunks, moreHeaders = {}) {
    const options = { method, headers: { ...headers, ...stage.caller.headers, ...moreHeaders }, agent: false };
    const reply = await rawRequest(`${stage.url}/v1/chat`, options, chunks);
    return (await json(reply)).code ?? reply.statusCode;
  }

  test("are refused by their declared length, without waiting for their bytes", async () => {
    await using stage = await start();

    const outcomes = await inParallel(20, () =>
      upload(stage, new PassThrough().end("{"), { "content-length": 16 * MIB + 1 }),
    );

    expect(tally(outcomes)).toEqual({ request_too_large: 20 });
    expect(stage.calls).toEqual([]);
  });

  test("are refused when chunked, and leave room for a large one that fits", async () => {
    await using stage = await start();
    const refusals = () => stage.runtime.logs.filter((line) => line.startsWith("refused: "));

    await inParallel(20, () => upload(stage, padded(17)).catch(() => "hung up on"));

    await expect.poll(refusals, { timeout: 10_000 }).toHaveLength(20);
    for (const refusal of refusals()) expect(refusal).toBeOneOf(["refused: request_too_large", "refused: busy"]);
    expect(stage.calls).toEqual([]);
    expect(await upload(stage, padded(15))).toBe(200);
  });
});
