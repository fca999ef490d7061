import { brotliCompressSync, constants, gzipSync, zstdCompressSync } from "node:zlib";
import { Hono } from "hono";
import { describe, expect, it, vi } from "vitest";
import { MemoryShare } from "../../src/bodies/memory.ts";
import { headgate } from "../../src/index.ts";
import { elapse, jump, useStoppedClock } from "../support/clock.ts";
import { openGateway, uniqueName } from "../support/gateway.ts";
import { uniqueAddress } from "../support/quotas.ts";
import { atOnce, inTurn, outcome, pass } from "../support/traffic.ts";

useStoppedClock();

const MIB = 2 ** 20;
const [CHAT, TOO_LARGE, BUSY] = ["/v1/chat", "413 request_too_large", "503 busy"];
const ROUTES = [
  { route: "POST /v1/chat", api: "openai-chat" },
  { route: "POST /v1/run/*", api: "workers-ai" },
];
const POLICY = { budget: { tokens: 1e11, routes: ROUTES }, webhooks: {}, idempotency: { routes: ["POST /v1/things"] } };

const answer = () => Response.json({ usage: { prompt_tokens: 1, completion_tokens: 1, total_tokens: 2 } });
const origin = (request) => request.arrayBuffer().then(answer);
const members = (count) => `{${'"a":1,'.repeat(count)}"messages":[]}`;
const prompt = (bytes) => JSON.stringify({ max_tokens: 10, messages: [{ content: "word ".repeat(bytes / 5) }] });
const post = (body, headers = {}) => ({ method: "POST", body, headers: { "content-length": body.length, ...headers } });
const packed = (body, coding = "gzip") => post(body, { "content-encoding": coding });
const BOMB = packed(gzipSync(members(2_790_000)));

async function setUp(policy = POLICY, options = { origin }) {
  const gateway = openGateway(policy, options);
  const [heavy, other] = await atOnce(2, () => gateway.createKey());
  return { gateway, heavy, other };
}

/** How many requests are read before the first is turned away, and that refusal. */
async function untilBusy(send) {
  for (let reads = 0; reads < 200; reads++) {
    const response = await send(reads);
    if (response.status === 503) return { reads, response };
    await response.arrayBuffer();
  }
  throw new Error("It was never turned away.");
}

describe("a body with over a million names and values", () => {
  it.each([
    ["in gzip", CHAT, () => BOMB],
    ["as it is", CHAT, () => post(members(1_000_000))],
    ["nested", CHAT, () => post(`{"a":[${`${"[".repeat(5000)}${"]".repeat(5000)},`.repeat(201)}1]}`)],
    ["as many documents", CHAT, () => post('""'.repeat(1_000_001))],
    ["for a webhook", "/v1/webhooks", () => BOMB],
  ])("is refused %s", async (_kind, path, init) => {
    const { gateway, heavy } = await setUp();
    const response = await heavy.fetch(path, init());
    expect([await outcome(response), gateway.forwarded]).toEqual([TOO_LARGE, []]);
    expect((await response.json()).detail).toContain("1,000,000 JSON names and values");
  });

  it("goes on whole while every limit is only observed", async () => {
    const sizes = [];
    const measure = async (request) => sizes.push((await request.arrayBuffer()).byteLength) && answer();
    const { heavy } = await setUp({ ...POLICY, mode: "observe" }, { origin: measure });
    const body = members(1_000_000);
    expect([await outcome(heavy.fetch(CHAT, post(body))), sizes]).toEqual(["200", [body.length]]);
  });

  it("passes if they are the bytes of a recording", async () => {
    const { heavy } = await setUp();
    const recording = post(`{"audio":[${"123,".repeat(4_000_000)}0]}`);
    expect(await outcome(heavy.fetch("/v1/run/@cf/openai/whisper", recording))).toBe("200");
  });
});

describe("an organization's share of the work", () => {
  const blanks = Buffer.alloc(17 * MIB, " ");
  const quickly = { params: { [constants.BROTLI_PARAM_QUALITY]: 1 } };
  const form = { "content-type": "multipart/form-data; boundary=b" };
  const part = `--b\r\ncontent-disposition: form-data; name="a"\r\n\r\n${"\n-".repeat(8000)}\r\n`;

  // The share is 256 MiB, with 64 bytes for each value.
  it.each([
    ["millions of members in gzip", CHAT, () => BOMB, 4],
    ["the same for a webhook", "/v1/webhooks", () => BOMB, 4],
    ["members that are admitted", CHAT, () => post(members(800_000)), 5],
    ["small bodies of members", CHAT, () => post(members(40_000)), 88],
    ["what unpacks to too much", CHAT, () => packed(brotliCompressSync(blanks, quickly), "br"), 17],
    ["gzip that breaks at its end", CHAT, () => packed(gzipSync(blanks.subarray(2 * MIB)).subarray(0, -4)), 17],
    ["forms of many parts", CHAT, () => post(`${part.repeat(1000)}--b--`, form), 17],
    [
      "repeats of an idempotent request",
      "/v1/things",
      () => post(blanks.subarray(MIB), { "idempotency-key": "a" }),
      17,
    ],
  ])("is used up by %s", async (_kind, path, make, expectedReads) => {
    const { heavy, other } = await setUp();
    const init = make();
    expect((await untilBusy(() => heavy.fetch(path, init))).reads).toBe(expectedReads);
    expect(await outcome(other.fetch(CHAT, post(prompt(3e6))))).toBe("200");
  });

  it("leaves its next bodies unread until the time that it is told, and its small calls alone", async () => {
    const { gateway, heavy } = await setUp();
    const { response } = await untilBusy(() => heavy.fetch(CHAT, BOMB));
    const sibling = await gateway.createKey({ org: heavy.org });
    const pull = vi.fn();
    const unread = { method: "POST", body: new ReadableStream({ pull }, { highWaterMark: 0 }) };
    expect([await outcome(sibling.fetch(CHAT, unread)), pull.mock.calls]).toEqual([BUSY, []]);
    expect(await outcome(heavy.fetch(CHAT, post(prompt(1000))))).toBe("200");

    await pass(gateway, 1000 * Number(response.headers.get("retry-after")));
    expect(await outcome(heavy.fetch(CHAT, post(prompt(3e6))))).toBe("200");
  });

  it("is not multiplied by uploads that begin together", async () => {
    const { gateway, heavy } = await setUp();
    const uploads = [];
    const calls = inTurn(10, () => {
      const body = new ReadableStream({ start: (upload) => void uploads.push(upload) });
      return [heavy.fetch(CHAT, { ...BOMB, body })];
    });
    await gateway.objects.idle();
    const outcomes = [];
    for (const [n, [call]] of (await calls).entries()) {
      uploads[n].enqueue(new Uint8Array(BOMB.body));
      uploads[n].close();
      outcomes.push(await outcome(call));
    }
    expect(outcomes).toEqual([...Array(4).fill(TOO_LARGE), ...Array(6).fill(BUSY)]);
  });

  it("is one for all the credentials that an address makes up", async () => {
    const gateway = openGateway({ ...POLICY, auth: "passthrough" }, { origin });
    const init = { ...BOMB, headers: { ...BOMB.headers, "cf-connecting-ip": uniqueAddress() } };
    expect((await untilBusy(() => gateway.clientFor(uniqueName("junk")).fetch(CHAT, init))).reads).toBe(4);
  });

  it("is enough for agents that send five compressed prompts of 2 MB a second", async () => {
    const { heavy } = await setUp();
    const turn = { role: "tool", tool_call_id: "call_1", content: "const value = 1;\n".repeat(60) };
    const init = packed(zstdCompressSync(JSON.stringify({ messages: Array(2000).fill(turn) })), "zstd");
    // Without a refill, the share would be gone after about 90.
    const outcomes = await inTurn(120, () => jump(200) && outcome(heavy.fetch(CHAT, init)));
    expect(new Set(outcomes)).toEqual(new Set(["200"]));
  });
});

describe("when memory is short", () => {
  const LARGEST = packed(gzipSync(prompt(16 * MIB - 101)));

  it.each(["gateway", "middleware"])("a body that a slow origin has not taken gives way, in the %s", async (kind) => {
    const { promise: woken, resolve: wake } = Promise.withResolvers();
    let slowCalls = 0;
    async function slowOrigin(request) {
      if (request.headers.has("x-slow") && ++slowCalls) await woken;
      return origin(request);
    }
    const { gateway, heavy, other } = await setUp(POLICY, { origin: slowOrigin });
    const app = new Hono().use(headgate(POLICY)).post(CHAT, (c) => slowOrigin(c.req.raw));
    const front = kind === "gateway" ? gateway : openGateway(POLICY, { app });
    const slow = { ...LARGEST, headers: { ...LARGEST.headers, "x-slow": "yes" } };
    const calls = Promise.all([1, 2].map(() => outcome(front.clientFor(heavy.key).fetch(CHAT, slow))));
    while (slowCalls < 2) await gateway.objects.idle();

    expect(await outcome(front.clientFor(other.key).fetch(CHAT, post(prompt(3e6))))).toBe("200");
    wake();
    expect((await calls).sort()).toEqual(["200", BUSY]);
    await front.objects.idle();
    const { headers } = await heavy.fetch("/v1/health");
    expect([...headers].find(([name]) => name.endsWith("budget-used"))[1]).toBe("2");
  });

  describe("a share", () => {
    const runtime = { waitUntil() {} };
    function fits(owner) {
      const share = new MemoryShare(owner, runtime);
      const hasGrown = share.grow(20 * MIB);
      share.release();
      return hasGrown;
    }

    it("is free a minute after the runtime killed its request", () => {
      new MemoryShare("acme", runtime).grow(20 * MIB);
      vi.clearAllTimers();
      jump(60_000);
      expect(fits("acme")).toBe(false);
      jump(1);
      expect(fits("acme")).toBe(true);
    });

    it("of up to 8 KiB is granted when all else is taken, and counts whole once it grows", () => {
      const full = Array.from({ length: 160 }, (_, n) => new MemoryShare(`org-${n}`, runtime));
      expect(full.every((share) => share.grow(MIB / 4))).toBe(true);
      const small = new MemoryShare("org-0", runtime);
      expect([small.grow(8192), small.grow(1)]).toEqual([true, false]);
      for (const share of [...full, small]) share.release();
    });

    it("lasts as long as its request lives", async () => {
      const share = new MemoryShare("acme", runtime);
      share.grow(20 * MIB);
      await elapse(600_000);
      expect(fits("acme")).toBe(false);
      share.release();
      expect(fits("acme")).toBe(true);
    });
  });
});

it("a refused upload is thrown away at 20 MiB a second", async () => {
  const { gateway } = await setUp();
  let takenBytes = 0;
  function pull(upload) {
    takenBytes += 2 ** 15;
    upload.enqueue(new Uint8Array(2 ** 15));
  }
  const response = await gateway.fetch(CHAT, { method: "POST", body: new ReadableStream({ type: "bytes", pull }) });
  await pass(gateway, 500);
  expect(response.status).toBe(401);
  expect(takenBytes).toBeGreaterThan(MIB);
  expect(takenBytes).toBeLessThanOrEqual(11 * MIB);
});
