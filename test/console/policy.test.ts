import { beforeEach, describe, expect, it } from "vitest";
import { LIVE_SHAPE } from "../../src/policy/live-values.ts";
import { listPrices } from "../../src/prices.ts";
import { jump, useStoppedClock } from "../support/clock.ts";
import { captureLogs, openGateway } from "../support/gateway.ts";
import { HOUR, MINUTE } from "../support/keys.ts";
import { storedObject } from "../support/storage.ts";
import { POLICY as BASE, openConsole, signedInConsole } from "./browser.ts";

useStoppedClock();

const POLICY = {
  ...BASE,
  quotas: {
    spend: { per: "org", usd: 50, every: "month" },
    calls: { per: "org", requests: { included: 1000, usdEach: 0.001 }, every: "month" },
  },
  prices: { list: listPrices, models: { "own-1.5": { input: 1, output: 2, cacheRead: 0.1 } } },
};
const PAGE = "/_headgate/policy";

beforeEach(async () => {
  const inherited = Object.keys(LIVE_SHAPE).map((name) => [name, "inherit"]);
  await openGateway(POLICY).admin("PATCH", "/settings", Object.fromEntries(inherited));
});

async function open(policy: object = POLICY) {
  const browser = await signedInConsole(policy);
  return {
    ...browser,
    page: (path = "") => browser.open(PAGE + path),
    read: async () => (await browser.admin("GET", "/settings")).body,
    patch: (values) => browser.admin("PATCH", "/settings", values),
    async save(path, typed) {
      return (await (await browser.open(PAGE + path)).submit(typed)).submit();
    },
    /** The first link with these words. */
    follow: (page, words) => browser.open(new RegExp(`href="([^"]+)"[^>]*>${words}<`).exec(page.html)[1]),
  };
}

const inHours = (hours) => new Date(Date.now() + hours * HOUR).toISOString().slice(0, 16);

describe("the limits", () => {
  it("are reviewed, saved, marked and enforced, and can go back to the file", async () => {
    const { page, read, follow, createKey } = await open();
    const review = await (await page("/values")).submit({
      "families.reads.burst": "1.5k",
      hourlyLimit: "2 000",
      "quotas.spend": "$1,250.50",
      noBudget: "on",
      maxStreams: "3",
      "webhooks.eventTypes": "7",
      markup: "1.2x",
      models: "gpt-4.1*, own-1.5",
    });
    for (const row of [
      "Burst for reads 100 1,500",
      "Hourly limit 100,000 2,000",
      "Quota spend $50.00 a month $1,250.50 a month",
      "Token budget 1,000,000 no limit",
      "Stream cap 1 3",
      "Event types of a webhook 20 7",
      "Markup 1 (at cost) 1.2 (20% above cost)",
      "Models any gpt-4.1*, own-1.5",
    ])
      expect(review.text).toContain(row);
    expect((await read()).changes).toEqual([]);

    const saved = await review.submit();
    expect(saved.text).toMatch(
      /Saved.*Different from the file.*Hourly limit 2,000 100,000.*reads Changed a burst of 1,500/,
    );
    expect(await read()).toMatchObject({ quotas: { spend: { usd: 1250.5 } }, budget: { tokens: null } });
    expect((await (await createKey()).fetch("/v1/items")).headers.get("ratelimit")).toContain("r=1499");

    await (await follow(saved, "Back to the file")).submit();
    expect((await read()).changes).toHaveLength(7);
    await (await (await page("/values")).submit({ markup: "", noBudget: undefined })).submit();
    expect(await read()).toMatchObject({ prices: { markup: 1 }, budget: { tokens: 1_000_000 } });
  });

  it("can change until a time", async () => {
    const { page, save } = await open();
    expect((await save("/values", { hourlyLimit: "5", until: inHours(1) })).text).toMatch(/5 100,000 \d.* UTC/);
    jump(HOUR);
    expect((await page()).text).not.toContain("Changed");
    expect((await (await page("/values")).submit({ hourlyLimit: "5", until: inHours(-1) })).invalid).toEqual(["until"]);
  });

  it("can be made to last, and a tier with its values, while the others still end", async () => {
    const { page, patch, read, follow } = await open();
    await patch({ hourly: { limit: 5 }, until: `${inHours(1)}:00Z` });
    await patch({ tiers: { trial: { hourly: { limit: 6 } } }, streams: { perOrg: 7 }, until: `${inHours(1)}:00Z` });
    const review = await follow(await page(), "Make it last");
    expect(review.text).toContain("Hourly limit 5 5 No end");
    expect((await review.submit()).text).toMatch(/Hourly limit: 5 → 5, with no end.*100,000 → 5, until \d/);
    await (await page("/keep/tiers.trial")).submit();
    jump(HOUR);
    expect(await read()).toMatchObject({
      hourly: { limit: 5 },
      streams: { perOrg: 1 },
      tiers: { trial: { hourly: { limit: 6 } } },
    });
  });

  it("keep the other parts of an amount with overage, or lose the overage", async () => {
    const { read, save } = await open();
    await save("/values", { "quotas.calls.included": "5k" });
    expect((await read()).quotas.calls.requests).toEqual({ included: 5000, limit: null, usdEach: 0.001 });
    await save("/tiers/pro", { "quotas.calls": "900", "quotas.calls.usdEach": "none" });
    expect((await read()).tiers.pro.quotas).toEqual({ calls: 900 });
  });

  it.each([
    ["/values", "families.reads.burst", "0", "Burst for reads must be a whole number from 1 to"],
    ["/values", "quotas.spend", "lots", "Quota spend must be a number of dollars"],
    ["/values", "quotas.calls", "10", "Quota calls must be at least the 1,000 that are included"],
    ["/values", "markup", "20%", "Markup must be"],
    ["/tiers/pro", "hourlyLimit", "1.500", "Hourly limit has punctuation"],
    ["/tiers/pro", "maxWebhooks", "-1", "Webhook cap must be a whole number"],
    ["/new-tier", "name", "pro", "Name is taken"],
    ["/new-tier", "name", "gold plan", "Name must be a name of up to 64"],
    ["/price?model=own-1.5", "like", "gpt-nothing", "Priced like "],
    ["/price?model=own-1.5", "output", "", "Output is missing"],
  ])("%s refuses %s as %j beside its field, and keeps what was typed", async (path, field, typed, words) => {
    const { page, read } = await open();
    const refused = await (await page(path)).submit({ [field]: typed, until: inHours(1) });
    expect(refused).toMatchObject({ status: 400, invalid: [field], fields: { [field]: typed, until: inHours(1) } });
    expect(refused.text).toContain(words);
    expect((await read()).changes).toEqual([]);
  });

  it("come back from the review as they were typed", async () => {
    const { page, read } = await open();
    const form = await (await (await page("/values")).submit({ hourlyLimit: "5k" })).submit({ isEditing: "on" });
    expect([form.fields.hourlyLimit, (await read()).changes]).toEqual(["5k", []]);
    expect((await form.submit()).text).toContain("Hourly limit 100,000 5,000");
  });

  it.each(["form", "review"])("do not overwrite a change that was made after the %s was opened", async (step) => {
    const { page, read, patch } = await open();
    const form = await page("/values");
    const stale = step === "form" ? form : await form.submit({ hourlyLimit: "5" });
    await patch({ hourly: { limit: 7 }, streams: { perOrg: 9 } });
    const refused = await stale.submit({ hourlyLimit: "5" });
    expect([refused.status, (await read()).hourly.limit]).toEqual([409, 7]);
    expect(refused.text).toContain("Hourly limit was changed to 7 meanwhile");
    await (await refused.submit()).submit();
    expect(await read()).toMatchObject({ hourly: { limit: 5 }, streams: { perOrg: 9 } });
  });

  it("do not go back to the file from another value than the one that was shown", async () => {
    const { page, read, patch, follow } = await open();
    await patch({ hourly: { limit: 7 } });
    const review = await follow(await page(), "Back to the file");
    await patch({ hourly: { limit: 8 } });
    expect((await review.submit()).text).toMatch(/changed since you last looked.*Hourly limit 8 100,000/);
    expect((await read()).hourly.limit).toBe(8);
  });
});

it("says whom a change to a tier reaches, or that they could not be counted", async () => {
  captureLogs();
  const { page, createKey, objects } = await open();
  for (const org of ["Globex", "Globex", "Hooli"]) {
    await storedObject("HEADGATE_KEY", (await createKey({ org, tier: "pro" })).id).runAlarmsFor(0);
    await storedObject("HEADGATE_ORGANIZATION", org).runAlarmsFor(0);
  }
  const review = async () => (await (await page("/tiers/pro")).submit({ hourlyLimit: "5" })).text;
  expect(await review()).toContain(
    "reaches 2 organizations and 3 working keys. Any that has a value of its own keeps it.",
  );
  objects.fail("HEADGATE_REGISTRY", "throw", { method: "countTiers" });
  expect(await review()).toMatch(/could not be counted just now.*Save/);
});

it("adds a tier that the other pages offer, and undoes that", async () => {
  const { open: visit, page, read, save, follow } = await open();
  const saved = await save("/new-tier", { name: "gold", hourlyLimit: "9k", "quotas.spend": "500", mode: "observe" });
  expect((await read()).tiers.gold).toEqual({ hourly: { limit: 9000 }, quotas: { spend: 500 }, mode: "observe" });
  expect((await page("/tiers/gold")).fields).toMatchObject({ hourlyLimit: "9,000", mode: "observe" });
  for (const path of ["new-key", "policy"]) expect((await visit(`/_headgate/${path}`)).html).toContain('value="gold"');

  const review = await follow(saved, "Undo");
  expect(review.text).toContain("Tier gold, hourly limit 9,000 not set");
  await review.submit();
  expect(Object.keys((await read()).tiers)).toEqual(["pro"]);
  expect((await page("/tiers/gold")).status).toBe(404);
});

it("prices models, and logs that in words", async () => {
  const { open: visit, page, read, save } = await open();
  await save("/price", { model: "new-4.5", like: "gpt-4.1", until: inHours(1) });
  await save("/price?model=own-1.5", { input: "$1.125" });
  expect((await read()).prices.models).toEqual({
    "own-1.5": { input: 1.125, output: 2, cacheRead: 0.1 },
    "new-4.5": { like: "gpt-4.1" },
  });
  expect((await (await page("/price")).submit({ model: "own-1.5", perCall: "1" })).invalid).toEqual(["model"]);
  await save("/new-tier", { name: "plain" });
  await save("/tiers/pro", { "none.spend": "on", models: "any" });
  const { text } = await visit("/_headgate/audit");
  for (const phrase of [
    "Tier pro, quota spend: not set → no limit",
    "Tier pro, models: not set → any",
    "Tier plain: no such tier → added",
    "Price of own-1.5, input: $1.00 → $1.125",
    "Price of new-4.5, like: not set → gpt-4.1Until ",
  ])
    expect(text).toContain(phrase);
});

describe("a route", () => {
  it("is closed in one step, and opened in another", async () => {
    const { page, createKey } = await open();
    const key = await createKey();
    const closed = await (await page()).submit({ route: "Get /v1/items " });
    expect(closed.text).toContain("GET /v1/items answers 503 until it is opened");
    expect((await (await key.fetch("/v1/items")).json()).code).toBe("route_closed");
    expect((await closed.submit({ open: "GET /v1/items" })).text).toContain("Every route is open");
    expect((await key.fetch("/v1/items")).status).toBe(200);
  });

  it("is not called open while a wider one is closed", async () => {
    const { page, patch } = await open();
    await patch({ closed: ["ALL /v1/*", "GET /v1/items"] });
    expect((await (await page()).submit({ open: "GET /v1/items" })).text).toContain("because ALL /v1/* is closed");
  });

  it("is refused without its method", async () => {
    const refused = await (await (await open()).page()).submit({ route: "/v1/items" });
    expect(refused).toMatchObject({ status: 400, invalid: ["route"], fields: { route: "/v1/items" } });
    expect(refused.text).toContain("Route must be a method and a path");
  });

  it("keeps its own end, whatever is done to the others", async () => {
    const { page, read } = await open({ ...POLICY, closed: ["GET /file"] });
    const send = async (typed) => (await page()).submit(typed);
    await send({ route: "GET /short", span: String(15 * MINUTE) });
    await send({ route: "GET /long", span: String(HOUR) });
    await send({ route: "GET /lasting" });
    await send({ route: "GET /mistake" });
    const { text } = await send({ open: "GET /mistake" });
    expect(text).toMatch(/short answers 503 until \d[^,]+, 08:45 UTC/);
    expect(text).toMatch(/long answers 503 until \d[^,]+, 09:30 UTC/);
    expect(text).toMatch(/lasting answers 503 until it is opened/);
    const [, , lasting, long] = (await read()).history.map(({ changed }) => changed[0].until);
    expect([lasting, long]).toEqual([undefined, expect.stringContaining("T09:30")]);
    for (const [waitMs, routes] of [
      [0, "file lasting long short"],
      [15 * MINUTE, "file lasting long"],
      [HOUR, "file lasting"],
    ] as const) {
      jump(waitMs);
      expect((await read()).closed.toSorted().join(" ").replaceAll("GET /", "")).toBe(routes);
    }
  });
});

it("shows a change that a deploy has left out, and clears it", async () => {
  captureLogs();
  await (await open()).patch({ quotas: { spend: { usd: 5 } } });
  const { page, read, follow, admin, background } = await open({ ...POLICY, quotas: {} });
  const shown = await page();
  expect(shown.text).toMatch(/Quota spend 5 Left out.*quotas.spend is not in the policy/);
  await Promise.all(background);
  expect((await admin("GET", "/audit")).body.entries[0]).toMatchObject({
    action: "settings.end",
    phrases: ["Quota spend"],
  });
  await (await follow(await page(), "Clear")).submit();
  expect((await read()).changes).toEqual([]);
});

it("does not say that clearing a tier's left-out change reaches anyone", async () => {
  captureLogs();
  await (await open()).patch({ tiers: { pro: { quotas: { spend: 5 } } } });
  const { page, follow } = await open({ ...POLICY, quotas: {} });
  const { text } = await follow(await page(), "Clear");
  expect([text.includes("the value stays as it is"), text.includes("reaches")]).toEqual([true, false]);
});

it("says on the overview which routes are closed and which changes are left out", async () => {
  captureLogs();
  const before = await open();
  expect((await before.open("/_headgate/")).text).not.toContain("See the policy");
  await before.patch({ quotas: { spend: { usd: 5 } }, closed: ["GET /v1/items"] });
  const { admin, open: visit } = await open({ ...POLICY, quotas: {} });
  expect((await admin("GET", "/overview")).body).toMatchObject({
    closedRoutes: ["GET /v1/items"],
    leftOutSettings: ["quotas.spend.usd"],
  });
  expect((await visit("/_headgate/")).text).toMatch(/closed, and answer 503: GET \/v1\/items.*left out: Quota spend/);
});

it.each(["viewer", "support"])("shows a %s all of it, and lets it change nothing", async (role) => {
  const { admin, patch, read } = await open();
  await patch({ hourly: { limit: 7 }, closed: ["GET /v1/items"] });
  const browser = openConsole(POLICY);
  await browser.signIn((await admin("POST", "/admins", { name: role, role })).body.token);
  const page = await browser.open(PAGE);
  expect(page.text).toMatch(/items answers 503.*Hourly limit 7 100,000.*Recent edits/);
  expect(page.html).not.toMatch(/href="\/_headgate\/policy\/|name="(?:open|route)"/);
  expect((await page.submit({ open: "GET /v1/items" })).status).toBe(403);
  for (const path of ["values", "tiers/pro", "new-tier", "price", "inherit/closed", "keep/closed", "undo/1"])
    expect((await browser.open(`${PAGE}/${path}`)).status).toBe(403);
  expect((await read()).changes).toHaveLength(2);
});
