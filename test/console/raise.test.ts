import { describe, expect, test } from "vitest";
import { DAY_MS, HOUR_MS } from "../../src/core/time.ts";
import { jump, useStoppedClock } from "../support/clock.ts";
import { chargingOrigin, chatOf, METERING } from "../support/quotas.ts";
import { inTurn, pass } from "../support/traffic.ts";
import { signedInConsole, withKey } from "./browser.ts";

useStoppedClock();

describe("a second temporary raise", () => {
  test.each([
    ["outlasts the first", DAY_MS, 1000],
    ["ends before the first", HOUR_MS, 2000],
  ])("that %s goes back to the number that it names", async (_case, spanMs, amountAfter) => {
    const { openKey, read } = await withKey({ hourlyLimit: 1000 });
    const first = await openKey("raise?limit=hourly");
    expect(first.text).toContain("It is now 1,000 requests an hour, and goes back to that by itself.");
    await first.submit({ until: String(DAY_MS) });

    const second = await openKey("raise?limit=hourly");
    expect(second.text).toContain(
      "It is now 2,000 requests an hour, by a temporary limit. Once that and this have ended, it goes back to 1,000 requests an hour.",
    );
    await second.submit({ until: String(spanMs) });
    expect((await read()).hourlyLimit).toBe(4000);
    jump(spanMs);
    expect((await read()).hourlyLimit).toBe(amountAfter);
    jump(DAY_MS);
    expect((await read()).hourlyLimit).toBe(1000);
  });

  test("counts a temporary limit of the organization, and the whole form names each that is temporary", async () => {
    const { openKey, admin, key } = await withKey();
    expect((await openKey("raise")).text).toContain("hold now, and come back by themselves.");
    await admin("PATCH", `/orgs/${key.org}`, { families: { search: { burst: 9 } }, until: "2041-02-01T00:00:00Z" });
    expect((await openKey("raise")).text).toContain(
      "hold now. When all temporary limits have ended, the search bucket goes back to a burst of 3, then 60 a minute.",
    );
  });

  test("of an organization's quota names the lasting amount", async () => {
    const { open, key } = await withKey({}, { ...METERING, quotas: { spend: { per: "org", usd: 5, every: "month" } } });
    const path = `/_headgate/orgs/${key.org}/raise?limit=quota:spend`;
    await (await open(path)).submit();
    expect((await open(path)).text).toMatch(/It is now \$10.00 a month, by .* goes back to \$5.00 a month\./);
  });
});

describe("the proposed raise fits a call that is many times the limit", () => {
  const spend = (per) => ({ quotas: { spend: { per, usd: 0.001, every: "month" } } });
  const budget = { budget: { ...METERING.budget, tokens: 1000 } };
  const large = { ...chatOf(100, 100), messages: [{ role: "user", content: "many words ".repeat(20_000) }] };

  test.each([
    ["of the budget", budget, 0],
    ["of a budget that is spent", budget, 1000],
    ["of a key's quota", spend("key"), 0],
    ["of an organization's quota", spend("org"), 0],
    ["of an organization's quota that is spent", spend("org"), 1000],
    ["of a quota for each end user", spend("user"), 0],
    ["of tokens a minute", { quotas: { pace: { per: "key", tokens: 1000, every: "minute" } } }, 0],
    ["of a quota of 0", { quotas: { daily: { per: "key", requests: 0, every: "day" } } }, 0],
    [
      "of a bucket",
      { families: { chat: { burst: 10, perMinute: 10, routes: [{ route: "POST /v1/chat", cost: () => 70 }] } } },
      0,
    ],
  ])("%s", async (_limit, policy, usedTokens) => {
    const browser = await signedInConsole({ ...METERING, ...policy }, { origin: chargingOrigin });
    const key = await browser.createKey();
    const call = async (json) => {
      const response = await key.fetch("/v1/chat", { json, headers: { "x-headgate-user": "ann" } });
      await response.text();
      return response.status;
    };
    if (usedTokens) await call(chatOf(10, usedTokens));
    expect(await inTurn(5, () => call(large))).toEqual([429, 429, 429, 429, 429]);
    await pass(browser, 5000);

    const [, href] = /class="findings".*?href="([^"]+)"/s.exec((await browser.open(`/_headgate/keys/${key.id}`)).html);
    const raised = await (await browser.open(href.replaceAll("&amp;", "&"))).submit();
    expect(raised.text).toContain("The temporary limits are in force.");
    jump(5000);
    expect(await call(large)).toBe(200);
  });
});
