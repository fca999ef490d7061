import { describe, expect, it } from "vitest";
import { useStoppedClock } from "../support/clock.ts";
import { openGateway } from "../support/gateway.ts";
import { eventOrigin, listen } from "../support/origins.ts";
import { pass } from "../support/traffic.ts";

useStoppedClock();

const SECOND = 1000;
const inSeconds = (seconds) => new Date(Date.now() + seconds * SECOND).toISOString();

/** Each is an admin call, the code that it ends a connection with, and how long after the call the key is no good. */
const ENDINGS = [
  ["is revoked", ({ id }) => ["DELETE", `/keys/${id}`], "invalid_api_key", 0],
  ["is erased", ({ org }) => ["DELETE", `/orgs/${org}`], "invalid_api_key", 0],
  ["is suspended", ({ id }) => ["PATCH", `/keys/${id}`, { suspended: true }], "suspended", 0],
  ["has its organization suspended", ({ org }) => ["PATCH", `/orgs/${org}`, { suspended: true }], "suspended", 0],
  ["expires", ({ id }) => ["PATCH", `/keys/${id}`, { expiresAt: inSeconds(45) }], "invalid_api_key", 45],
  ["is rotated", ({ id }) => ["POST", `/keys/${id}/rotate`, { graceSeconds: 45 }], "invalid_api_key", 45],
];

async function endAccess(gateway, call, graceSeconds, isOpen) {
  expect((await gateway.admin(...call)).status).toBe(200);
  await pass(gateway, graceSeconds * SECOND);
  if (graceSeconds > 0) expect(isOpen()).toBe(true);
  await pass(gateway, 25 * SECOND);
}

async function openSocket(path) {
  const closing = (socket) => {
    socket.accept();
    return new Promise((resolve) =>
      socket.addEventListener("close", ({ code, reason }) => resolve(`${code} ${reason}`)),
    );
  };
  const [handedOver, atOrigin] = Object.values(new WebSocketPair());
  const origin = () => new Response(null, { status: 101, webSocket: handedOver });
  const gateway = openGateway({ streams: {} }, { origin });
  const key = await gateway.createKey();
  const { webSocket: socket } = await key.fetch(path, { headers: { upgrade: "websocket" } });
  return { gateway, key, socket, closings: Promise.all([closing(socket), closing(atOrigin)]) };
}

describe.each(["/v1/events", "/v1/socket"])("a WebSocket on %s", (path) => {
  it.each(ENDINGS)("is closed on both sides within 25 s when its key %s", async (_how, call, code, graceSeconds) => {
    const { gateway, key, socket, closings } = await openSocket(path);
    await endAccess(gateway, call(key), graceSeconds, () => socket.readyState === WebSocket.OPEN);
    expect(await closings).toEqual(Array(2).fill(expect.stringMatching(`^1008 ${code}: `)));
  });

  it("stays open while its key is good, and asks nothing once it is closed", async () => {
    const { gateway, socket, closings } = await openSocket(path);
    await pass(gateway, 70 * SECOND);
    socket.close(1000, "Done");
    expect((await closings)[1]).toBe("1000 Done");
    await pass(gateway, SECOND);
    const { length } = gateway.objects.calls;
    await pass(gateway, 45 * SECOND);
    expect(gateway.objects.calls).toHaveLength(length);
  });

  it("outlasts a short outage of its key, but not one in which new requests are refused", async () => {
    const { gateway, socket, closings } = await openSocket(path);
    gateway.objects.fail("HEADGATE_KEY", "throw");
    await pass(gateway, 55 * SECOND);
    expect(socket.readyState).toBe(WebSocket.OPEN);
    await pass(gateway, 25 * SECOND);
    expect((await closings)[0]).toMatch(/^1013 auth_unavailable: /);
  });
});

describe.each([
  ["with a slot", { streams: {} }],
  ["that no limit counts", { hourly: {} }],
])("an event stream %s", (_kind, policy) => {
  it.each(ENDINGS)("is broken off within 25 s when its key %s", async (_how, call, _code, graceSeconds) => {
    const { origin, streams } = eventOrigin();
    const gateway = openGateway(policy, { origin });
    const key = await gateway.createKey();
    const client = listen(await key.fetch("/v1/events"));
    await endAccess(gateway, call(key), graceSeconds, () => !streams[0].isCancelled);
    expect([streams[0].isCancelled, await client.ending]).toEqual([true, "broken"]);
  });
});

it("an event stream that no limit counts passes unchanged, and asks nothing once it has ended", async () => {
  const { origin, streams } = eventOrigin();
  const gateway = openGateway({ hourly: {}, originTimeoutSeconds: 10 }, { origin });
  const client = listen(await (await gateway.createKey()).fetch("/v1/events"));
  await pass(gateway, 30 * SECOND);
  streams[0].send("data: late\n\n");
  streams[0].end();
  expect([await client.ending, client.text]).toEqual(["ended", "data: late\n\n"]);
  const { length } = gateway.objects.calls;
  await pass(gateway, 45 * SECOND);
  expect(gateway.objects.calls).toHaveLength(length);
});

it("a WebSocket's backlog of very short messages counts for more than their bytes", async () => {
  const [handedOver, unread] = Object.values(new WebSocketPair());
  const gateway = openGateway({}, { origin: () => new Response(null, { status: 101, webSocket: handedOver }) });
  const key = await gateway.createKey();
  const { webSocket: socket } = await key.fetch("/v1/socket", { headers: { upgrade: "websocket" } });
  socket.accept();
  const closed = new Promise((resolve) => socket.addEventListener("close", resolve));
  for (let sent = 0; sent < 70_000; sent++) socket.send("x");
  expect((await closed).reason).toMatch(/^receiver_too_slow: /);
  unread.accept();
});
