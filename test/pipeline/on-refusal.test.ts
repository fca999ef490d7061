import { Hono } from "hono";
import { expect, it, vi } from "vitest";
import { headgate } from "../../src/index.ts";
import { useStoppedClock } from "../support/clock.ts";
import { captureLogs, openGateway, uniqueName } from "../support/gateway.ts";

useStoppedClock();

const families = { default: { burst: 1, perMinute: 1 } };
const onRefusal = (problem) => ({ error: { code: problem.code, id: problem.requestId } });

async function expectEnvelope(response, status, code) {
  const body = { error: { code, id: response.headers.get("x-request-id") } };
  expect([response.status, await response.json()]).toEqual([status, body]);
}

it("gives its body to every refusal of a flood, those from memory included, and keeps the headers", async () => {
  const [gateway, standard] = [openGateway({ families, onRefusal }), openGateway({ families })];
  const key = await gateway.createKey();
  await key.fetch("/");
  const usual = await standard.clientFor(key.key).fetch("/");
  for (let sent = 0; sent < 5; sent++) await expectEnvelope(await key.fetch("/"), 429, "rate_limit_exceeded");

  const draws = gateway.objects.callsTo("HEADGATE_BUCKET").length;
  const recalled = await key.fetch("/");
  expect(gateway.objects.callsTo("HEADGATE_BUCKET")).toHaveLength(draws);
  const headersOf = ({ headers }) => ({ ...Object.fromEntries(headers), "x-request-id": "" });
  expect(headersOf(recalled)).toEqual(headersOf(usual));
  await expectEnvelope(recalled, 429, "rate_limit_exceeded");
});

it("covers a bad key, a failed origin and Headgate's own error, but not the origin's errors or the admin API", async () => {
  const origin = ({ url }) =>
    url.endsWith("/down") ? Promise.reject(new Error("Down")) : new Response("No", { status: 404 });
  const gateway = openGateway({ onRefusal }, { origin });
  const key = await gateway.createKey();
  captureLogs();

  await expectEnvelope(await gateway.fetch("/"), 401, "invalid_api_key");
  await expectEnvelope(await key.fetch("/down"), 502, "origin_unreachable");
  expect(await (await key.fetch("/missing")).text()).toBe("No");
  expect((await gateway.admin("GET", "/keys/none")).body.code).toBe("key_not_found");

  const broken = openGateway({ onRefusal }, { env: { ORIGIN_URL: "http://127.0.0.1:1" } });
  vi.spyOn(URL, "parse").mockImplementationOnce(() => JSON.parse("{"));
  await expectEnvelope(await broken.clientFor(key.key).fetch("/"), 500, "internal_error");
});

it("works in the middleware, and on a refusal that ends with its upload", async () => {
  const id = uniqueName("user");
  const app = new Hono().use(headgate({ auth: () => ({ id }), families, onRefusal })).all("*", (c) => c.text("ok"));
  const { fetch } = openGateway(undefined, { app });
  await fetch("/");
  // Under the MiB after which the reading pauses, since the clock is stopped.
  await expectEnvelope(await fetch("/", { method: "POST", body: new Uint8Array(2 ** 19) }), 429, "rate_limit_exceeded");
});

it.each([
  ["throws after changing its argument", (problem) => Object.assign(problem.error, { code: "x" }).no.such, 1],
  ["is async", async () => ({}), 1],
  ["returns text", () => "Slow down", 1],
  ["returns what JSON cannot hold", () => ({ big: 1n }), 1],
  ["returns nothing", () => undefined, 0],
])("leaves the standard body when it %s", async (_, onRefusal, failures) => {
  const logs = captureLogs();
  const response = await openGateway({ onRefusal }).fetch("/");
  expect(await response.json()).toMatchObject({ code: "invalid_api_key", error: { code: "invalid_api_key" } });
  expect(logs.filter(({ event }) => event === "on_refusal_failed")).toHaveLength(failures);
});
