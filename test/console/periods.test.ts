import { beforeEach, describe, expect, test, vi } from "vitest";
import { useStoppedClock } from "../support/clock.ts";
import { uniqueName } from "../support/gateway.ts";
import { chatOf, METERING } from "../support/quotas.ts";
import { signedInConsole } from "./browser.ts";

useStoppedClock();

const POLICY = { ...METERING, prices: { models: { old: { input: 1, output: 1 }, new: { input: 1, output: 1 } } } };

async function origin(request) {
  const { model, cost } = await request.json();
  return Response.json({ model, usage: { prompt_tokens: 0, completion_tokens: cost, total_tokens: cost } });
}

describe("on 3 January, after a dear December", () => {
  // The tests share one Registry, so each has a year of its own.
  let year = 2041;
  let browser = null;
  let [key, org, second] = [];

  beforeEach(async () => {
    year += 2;
    vi.setSystemTime(`${year - 1}-12-28T12:00:00Z`);
    browser = await signedInConsole(POLICY, { origin });
    org = uniqueName("Globex");
    const other = await browser.createKey({ name: "Other" });
    [key, second] = [await browser.createKey({ name: "First", org }), await browser.createKey({ name: "Second", org })];
    const spend = async (caller, model, usd) =>
      (await caller.fetch("/v1/chat", { json: { ...chatOf(10, usd * 1e6), model } })).text();
    await spend(key, "old", 90);
    vi.setSystemTime(`${year}-01-03T12:00:00Z`);
    await spend(key, "new", 2);
    await spend(second, "old", 1);
    await spend(other, "old", 40);
    await browser.admin("POST", "/usage/collect", {});
    await browser.signIn();
  });

  const textOf = async (path) => (await browser.open(`/_headgate/${path}`)).text;

  test("an organization's page and a key's have only January's figures, until December is chosen", async () => {
    const january = await textOf(`orgs/${org}`);
    expect(january).toMatch(new RegExp(`Use per day, January ${year} .* new 1 2,000,000 .2.00 old 1 1,000,000 .1.00`));
    expect(january).toMatch(
      /Spend this month .*at most 5 minutes behind, and includes what a key used before it was moved/,
    );
    expect(january + (await textOf(`keys/${key.id}`))).not.toMatch(/\$9\d/);

    for (const path of [`orgs/${org}`, `keys/${key.id}`]) {
      const december = await textOf(`${path}?period=last-month`);
      expect(december).toMatch(new RegExp(`Use per day, December ${year - 1} .* old 1 90,000,000 .90.00`));
      expect(december).not.toMatch(/this month|\$2.00/);
    }
  });

  test.each([
    ["", "January", "43.00", /Top models .* old \$41.00 new \$2.00/],
    ["?period=last-month", "December", "90.00", /Top models .* old \$90.00 $/],
    ["?period=12-months", "February", "133.00", /Top models .* old \$131.00 new \$2.00/],
  ])("the overview's charts and rankings cover one period (%s)", async (query, month, total, models) => {
    const text = await textOf(query);
    const [, name] = new RegExp(`Use per day, (${month} .*?) This month`).exec(text);
    expect(text).toContain(`$${total}`);
    expect(text.split(`Spend, ${name}`)).toHaveLength(4);
    expect(text).toMatch(models);
  });

  test("Usage filters by organization", async () => {
    expect(await textOf(`usage?by=model&org=${org}`)).toMatch(
      new RegExp(`1 Jan ${year} to 3 Jan ${year} .* new 1 2,000,000 .2.00 old 1 1,000,000 .1.00`),
    );
    expect(await textOf(`usage?org=${org.toLowerCase()}`)).toContain(`Did you mean this one? ${org}`);

    const ranked = async (query) => (await browser.admin("GET", `/usage?org=${org}&${query}`)).body;
    expect(await ranked("by=org")).toMatchObject({ total: { usd: 3 }, rows: [{ org, usd: 3 }] });
    const query = `by=key&limit=1&from=${year - 1}-12-15`;
    const first = await ranked(query);
    expect(first).toMatchObject({ total: { usd: 93 }, rows: [{ id: key.id, usd: 92 }] });
    expect(await ranked(`${query}&cursor=${first.nextCursor}`)).toMatchObject({
      rows: [{ id: second.id, usd: 1 }],
      nextCursor: null,
    });
  });
});
