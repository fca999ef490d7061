import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { inParallel, outcome } from "./harness/client.ts";
import { startStage } from "./harness/stage.ts";

const KILLS = 12;

test("the keys of a suspended organization stay refused when the runtime is killed during its erasure", async () => {
  await using stage = await startStage({ policy: { hourly: {} }, answer: (call) => call.json({}) });
  // The kills are spread over the time that an erasure takes, which depends on the machine and its disk.
  await inParallel(3, () => stage.createKey({ org: "whole" }));
  const startMs = performance.now();
  await stage.admin("DELETE", "/orgs/whole");
  const erasureMs = performance.now() - startMs;

  for (let kill = 0; kill < KILLS; kill++) {
    const org = `org-${kill}`;
    const keys = await inParallel(3, () => stage.createKey({ org }));
    const outcomes = () => Promise.all(keys.map(({ headers }) => outcome(stage.send("/v1/things", { headers }))));
    await stage.admin("PATCH", `/orgs/${org}`, { suspended: true });
    const erase = () => stage.admin("DELETE", `/orgs/${org}`);

    void erase().catch(() => {});
    await sleep((erasureMs * kill) / (KILLS - 1));
    await stage.runtime.restart();

    for (const result of await outcomes()) expect(["suspended", "invalid_api_key"]).toContain(result);
    expect(await erase()).toEqual({ isDone: true, keys: 3, keysLeft: 0 });
  }
});
