import { describe, expect, test } from "vitest";
import { inParallel, outcome, tally } from "./harness/client.ts";
import { startStage } from "./harness/stage.ts";

const answer = (call) => call.json({ ok: true });
const slowBucket = (burst) => ({ families: { default: { burst, perMinute: 1 } } });

describe.each([1, 3])("500 parallel requests through %i isolates", (isolates) => {
  const flood = ({ urls, caller }) =>
    inParallel(500, (index) => fetch(`${urls[index % isolates]}/v1/things`, { headers: caller.headers }));
  const countdown = (responses, read) =>
    responses
      .filter(({ ok }) => ok)
      .map(({ headers }) => Number(read(headers)))
      .sort((a, b) => a - b);
  const ZERO_TO_99 = [...Array(100).keys()];

  test("take exactly a bucket's burst", async () => {
    await using stage = await startStage({ policy: slowBucket(100), answer, isolates });
    const responses = await flood(stage);

    expect(tally(await Promise.all(responses.map(outcome)))).toEqual({ 200: 100, rate_limit_exceeded: 400 });
    expect(stage.calls).toHaveLength(100);
    expect(countdown(responses, (headers) => /;r=(\d+)/.exec(headers.get("RateLimit"))[1])).toEqual(ZERO_TO_99);
  });

  test("take exactly the hourly limit", async () => {
    await using stage = await startStage({ policy: { hourly: {} }, key: { hourlyLimit: 100 }, answer, isolates });
    const responses = await flood(stage);

    expect(tally(await Promise.all(responses.map(outcome)))).toEqual({ 200: 100, rate_limit_exceeded: 400 });
    expect(stage.calls).toHaveLength(100);
    expect(countdown(responses, (headers) => headers.get("X-RateLimit-Remaining"))).toEqual(ZERO_TO_99);
  });
});

test("a key revoked through one isolate is refused at once by another that had verified it", async () => {
  await using stage = await startStage({ policy: { hourly: {} }, answer, isolates: 2 });
  const throughOther = () => outcome(fetch(`${stage.urls[1]}/v1/things`, { headers: stage.caller.headers }));

  expect(await throughOther()).toBe(200);
  await stage.admin("DELETE", `/keys/${stage.caller.id}`);
  expect(await throughOther()).toBe("invalid_api_key");
});

test("racing creates through two isolates fill exactly the webhook cap", async () => {
  await using stage = await startStage({
    policy: { webhooks: { perOrg: 20, path: "/v1/webhooks" } },
    answer: (call) => call.json({ id: crypto.randomUUID() }, 201),
    isolates: 2,
  });
  const outcomes = await inParallel(60, (index) =>
    outcome(
      fetch(`${stage.urls[index % 2]}/v1/webhooks`, { method: "POST", headers: stage.caller.headers, body: "{}" }),
    ),
  );

  expect(tally(outcomes)).toEqual({ 201: 20, webhook_limit_reached: 40 });
});
