import { describe, expect, it, vi } from "vitest";
import { jump, useStoppedClock } from "../support/clock.ts";
import { captureLogs } from "../support/gateway.ts";
import { openReply, SECOND } from "../support/keys.ts";
import { listen } from "../support/origins.ts";
import { APIS, OPENAI_CHAT, openProvider } from "../support/providers.ts";

useStoppedClock();

const WORDS = "word ".repeat(100);
const SSE = { headers: { "content-type": "text/event-stream" } };

/** An origin that ignores any cap. It sends `count` events and then `closing`, in chunks of `chunkBytes`. */
function talkingOrigin(event, { count = Number.POSITIVE_INFINITY, closing = "", chunkBytes = event.length } = {}) {
  function* chunks() {
    let unsent = "";
    try {
      for (let sent = 0; sent < count; sent++) {
        for (unsent += event; unsent.length >= chunkBytes; unsent = unsent.slice(chunkBytes)) {
          yield new TextEncoder().encode(unsent.slice(0, chunkBytes));
        }
      }
      yield new TextEncoder().encode(unsent + closing);
    } finally {
      origin.isClosed = true;
    }
  }
  const origin = () => new Response(ReadableStream.from(chunks()), SSE);
  return origin;
}

/** It throws if an event is not whole. */
const eventsIn = (text) => Array.from(text.matchAll(/^data: (\{.*)$/gm), ([, json]) => JSON.parse(json));

async function openStream(api, setUp) {
  const reply = openReply();
  const key = await openProvider({ origin: () => reply.response, ...setUp });
  const client = listen(await key.call(api, api.streamed));
  reply.write(api.text("Hi"));
  return { key, reply, client };
}

describe.each(APIS)("a $name stream", (api) => {
  it.each([undefined, 97, 1500])(
    "that never ends is ended with an error event, in chunks of %s",
    async (chunkBytes) => {
      const origin = talkingOrigin(api.text(WORDS), { chunkBytes });
      const key = await openProvider({ origin, tokenBudget: 20_000 });

      const events = eventsIn(await (await key.call(api, { ...api.streamed, ...api.capped(100) })).text());

      expect(events.at(-1)).toMatchObject(api.errorWith("budget_exhausted"));
      expect(origin.isClosed).toBe(true);
      const { used, held } = await key.budget();
      expect([Math.round(used / 2000) * 2000, held]).toEqual([20_000, 0]);
    },
  );

  it("that keeps to its cap is not cut, though its text looks like more than the room", async () => {
    const origin = talkingOrigin(api.text(" understanding"), { count: 1000, closing: api.closing(10, 1000) });
    const key = await openProvider({ origin, tokenBudget: 1200 });
    expect(await (await key.call(api, { ...api.streamed, ...api.capped(1000) })).text()).not.toContain("error");
    expect((await key.budget()).used).toBe(1010);
  });

  it.each(["revoked", "erased"])("is cut within 25 s of its key being %s", async (how) => {
    const { key, reply, client } = await openStream(api);
    await key.admin("DELETE", how === "erased" ? `/orgs/${key.org}` : `/keys/${key.id}`);
    await key.pass(25 * SECOND);
    expect([await client.ending, reply.isDropped]).toEqual(["ended", true]);
    expect(eventsIn(client.text).at(-1)).toMatchObject(api.errorWith("invalid_api_key"));
  });
});

describe("a metered stream", () => {
  it("that outruns its hold grows it, and runs to its end while there is room", async () => {
    const { key, reply, client } = await openStream(OPENAI_CHAT, { budget: { enforceCap: false, outputTokens: 100 } });
    reply.write(OPENAI_CHAT.text(WORDS.repeat(50)));
    await key.pass(SECOND);
    expect((await key.budget()).held).toBeGreaterThan(5000);

    reply.write(OPENAI_CHAT.closing(10, 5000));
    reply.end();
    await client.ending;
    expect(client.text).toMatch(/\[DONE\]\n\n$/);
    expect(await key.budget()).toMatchObject({ used: 5010, held: 0 });
  });

  it("is cut with the code of the quota that has no room", async () => {
    const quotas = { shared: { per: "org", tokens: 5000, every: "day" } };
    const key = await openProvider({ origin: talkingOrigin(OPENAI_CHAT.text(WORDS)), policy: { quotas } });
    const text = await (await key.call(OPENAI_CHAT, { stream: true })).text();
    expect(eventsIn(text).at(-1)).toMatchObject(OPENAI_CHAT.errorWith("quota_exceeded"));
  });

  it("that runs past midnight has only the room of the day on which it began", async () => {
    vi.setSystemTime("2041-01-09T23:59:55Z");
    const quotas = { daily: { per: "key", tokens: 10_000, every: "day" } };
    const { key, reply, client } = await openStream(OPENAI_CHAT, { budget: { enforceCap: false }, policy: { quotas } });
    await key.pass(10 * SECOND);
    for (let event = 0; event < 150; event++) reply.write(OPENAI_CHAT.text(WORDS));
    expect(await client.ending).toBe("ended");
    expect(eventsIn(client.text).at(-1)).toMatchObject(OPENAI_CHAT.errorWith("quota_exceeded"));
    expect(Math.floor((await key.budget()).used / 1000)).toBe(10);
  });

  it("whose Worker dies is charged what was seen by its last renewal, which is logged", async () => {
    const { key, reply } = await openStream(OPENAI_CHAT);
    reply.write(OPENAI_CHAT.text(WORDS.repeat(300)));
    await key.pass(21 * SECOND);
    const logs = captureLogs();
    vi.clearAllTimers();
    jump(120 * SECOND);
    const { used, held } = await key.budget();
    expect([used >= 27_000 && used < 60_000, held]).toEqual([true, 0]);
    expect(logs).toMatchObject([{ event: "charge_estimated", ended: "lapsed", tokens: used }]);
  });

  it("is neither capped nor cut by a quota of tokens by the minute", async () => {
    const origin = talkingOrigin(OPENAI_CHAT.text(WORDS), { count: 2000, closing: OPENAI_CHAT.closing(10, 200_000) });
    const quotas = { pace: { per: "org", tokens: 5000, every: "minute" } };
    const key = await openProvider({ origin, policy: { quotas }, tokenBudget: null });
    const reply = await key.call(OPENAI_CHAT, { stream: true });
    expect([reply.headers.get("x-acme-output-cap"), (await reply.text()).slice(-8)]).toEqual([null, "[DONE]\n\n"]);
  });

  it("is not cut by a budget that is only observed", async () => {
    const origin = talkingOrigin(OPENAI_CHAT.text(WORDS), { count: 50, closing: OPENAI_CHAT.closing(10, 5000) });
    const key = await openProvider({ origin, tokenBudget: 1000, mode: "observe" });
    await (await key.call(OPENAI_CHAT, { stream: true, max_tokens: 10 })).text();
    expect((await key.budget()).used).toBe(5010);
  });

  describe.each([
    ["key", (key) => key.change({ suspended: true })],
    ["organization", (key) => key.changeOrg({ suspended: true })],
  ])("whose %s is suspended", (_, suspend) => {
    it.each([0, 16, 19.75, 20.25])("after %d s is cut within 25 s", async (seconds) => {
      const { key, reply, client } = await openStream(OPENAI_CHAT);
      await key.pass(seconds * SECOND);
      await suspend(key);
      await key.pass(25 * SECOND);
      expect(reply.isDropped).toBe(true);
      expect(eventsIn(client.text).at(-1)).toMatchObject(OPENAI_CHAT.errorWith("suspended"));
      expect((await key.budget()).held).toBe(0);
    });
  });

  describe.each([
    ["has expired", (key) => key.change({ expiresAt: new Date(Date.now() + SECOND).toISOString() })],
    ["was rotated", (key) => key.admin("POST", `/keys/${key.id}/rotate`, { graceSeconds: 0 })],
  ])("whose key %s", (_, end) => {
    it.each([
      ["it", "change"],
      ["its organization", "changeOrg"],
    ])("goes on, until %s is suspended", async (_, change) => {
      const { key, reply } = await openStream(OPENAI_CHAT);
      await end(key);
      await key.pass(25 * SECOND);
      expect(reply.isDropped).toBe(false);
      await key[change]({ suspended: true });
      await key.pass(25 * SECOND);
      expect(reply.isDropped).toBe(true);
      expect((await key.get()).status).toBe(401);
    });
  });

  it.each(["change", "changeOrg"])(
    "ends within 25 s of a suspension by %s, though its key expires just before a check",
    async (change) => {
      const { key, reply } = await openStream(OPENAI_CHAT);
      await key.change({ expiresAt: new Date(Date.now() + 19 * SECOND).toISOString() });
      await key.pass(14 * SECOND);
      await key[change]({ suspended: true });
      await key.pass(3 * SECOND);
      // So the check at 20 s goes by records from before the key expired.
      expect((await key.get()).status).toBe(403);
      await key.pass(22 * SECOND);
      expect(reply.isDropped).toBe(true);
    },
  );

  it("gets keep-alive comments while it is silent, and ends with origin_timeout", async () => {
    const { key, client } = await openStream(OPENAI_CHAT, { policy: { originTimeoutSeconds: 40 } });
    await key.pass(39 * SECOND);
    expect(client.text).toMatch(/"Hi".*\n\n(?::.*\n+)+$/);
    await key.pass(2 * SECOND);
    expect(await client.ending).toBe("ended");
    expect(eventsIn(client.text).at(-1)).toMatchObject(OPENAI_CHAT.errorWith("origin_timeout"));
  });
});
