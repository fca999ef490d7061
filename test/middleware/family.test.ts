import { expect, it } from "vitest";
import policy from "../../headgate.config.ts";
import { elapse, useStoppedClock } from "../support/clock.ts";
import { openGateway } from "../support/gateway.ts";

useStoppedClock();

it("admits the burst, then one request for each refill", async () => {
  const key = await openGateway(policy).createKey();
  const exportOnce = () => key.fetch("/v1/exports", { method: "POST" });
  for (let left = 9; left >= 0; left--) {
    expect((await exportOnce()).headers.get("ratelimit")).toBe(`"default";r=${left};t=${20 - left * 2}`);
  }
  expect((await exportOnce()).headers.get("retry-after")).toBe("2");
  await elapse(1999);
  expect((await exportOnce()).status).toBe(429);
  await elapse(1);
  expect((await exportOnce()).status).toBe(200);
});
