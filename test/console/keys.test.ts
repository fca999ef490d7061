import { describe, expect, test } from "vitest";
import { DAY_MS } from "../../src/core/time.ts";
import { jump, useStoppedClock } from "../support/clock.ts";
import { uniqueName } from "../support/gateway.ts";
import { POLICY, signedInConsole, withKey } from "./browser.ts";

useStoppedClock();

const secretIn = (page) => /acme_[0-9a-f_]{65}/.exec(page.html)?.[0];
const search = (query) => `/_headgate/?${new URLSearchParams(query)}`;

describe("creating a key", () => {
  test("takes a name and an organization, and shows a key that works with its curl line", async () => {
    const { open, clientFor, admin } = await signedInConsole();
    const org = uniqueName("org");
    const page = await (await open(`/_headgate/new-key?org=${org}`)).submit({ name: "Production" });
    expect(page.text).toContain(`curl -i -H 'Authorization: Bearer ${secretIn(page)}' 'https://api.example/v1/health'`);
    expect((await clientFor(secretIn(page)).fetch("/v1/items")).status).toBe(200);
    expect(page.headers.get("set-cookie")).toBeNull();

    const [key] = (await admin("GET", `/keys?org=${org}`)).body.keys;
    expect(key.overrides).toEqual({});
    expect((await admin("GET", `/audit?subject=${key.id}`)).body.entries).toMatchObject([{ actor: "console" }]);
  });

  test("names the header that the policy reads", async () => {
    const { open } = await signedInConsole({ ...POLICY, credentialHeaders: ["X-Key"] });
    const page = await (await open("/_headgate/new-key")).submit({ name: "A", org: "b" });
    expect(page.text).toContain(`-H 'X-Key: ${secretIn(page)}'`);
  });

  test("keeps what was typed and marks what is wrong, then takes the correction", async () => {
    const { open, admin } = await signedInConsole();
    const org = uniqueName("org");
    const typed = {
      name: " ",
      org,
      tier: "pro",
      hourlyLimit: "lots",
      tokenBudget: "2,500,000",
      expiresAt: "2042-01-01T12:00",
    };
    const refused = await (await open("/_headgate/new-key")).submit(typed);
    expect([refused.status, refused.invalid]).toEqual([400, ["name", "hourlyLimit"]]);
    expect(refused.fields).toMatchObject(typed);
    expect(refused.text).toContain("Hourly limit must be a whole number from 1 to 1,000,000.");

    await refused.submit({ name: "Fixed", hourlyLimit: "1,000,000" });
    expect((await admin("GET", `/keys?org=${org}`)).body.keys).toMatchObject([
      { tier: "pro", hourlyLimit: 1_000_000, tokenBudget: 2_500_000, expiresAt: "2042-01-01T12:00:00.000Z" },
    ]);
  });

  test("makes no second key on a reload, unless the operator then insists", async () => {
    const { open, admin } = await signedInConsole();
    const typed = { name: "Once", org: uniqueName("org") };
    const keyCount = async () => (await admin("GET", `/keys?org=${typed.org}`)).body.keys.length;
    const form = await open("/_headgate/new-key");
    await form.submit(typed);

    const reloaded = await form.submit(typed);
    expect([reloaded.status, secretIn(reloaded), await keyCount()]).toEqual([409, undefined, 1]);
    await reloaded.submit();
    expect(await keyCount()).toBe(2);
    expect([(await reloaded.submit()).status, (await form.submit(typed)).status]).toEqual([409, 409]);
  });

  test("keeps what was typed through an outage", async () => {
    const { open, objects } = await signedInConsole();
    objects.fail("HEADGATE_KEY", "throw");
    const page = await (await open("/_headgate/new-key")).submit({ name: "Kept", org: "kept" });
    expect([page.status, page.fields.name]).toEqual([503, "Kept"]);
    expect(page.text).toContain("An object did not answer");
  });
});

describe("the list", () => {
  test("finds a key by its name, id or pk, and opens one that was pasted whole", async () => {
    const name = uniqueName("Zürich");
    const { open, key } = await withKey({ name, hourlyLimit: 10 });
    await key.fetch("/v1/items");
    for (const q of [name.toUpperCase(), key.id, key.pk, `pk=:${key.pk}:`]) {
      expect((await open(search({ q }))).text).toContain(`${name} ${key.id} ${key.org} Active 1 of 10 0 of 1M`);
    }
    const page = await open(search({ q: key.key }));
    expect([page.path, secretIn(page)]).toEqual([`/_headgate/keys/${key.id}`, undefined]);
  });

  test("pages through every key once, and keeps its filter", async () => {
    const { open, createKey } = await signedInConsole();
    const org = uniqueName("org");
    const ids = [];
    for (let count = 0; count < 27; count++) ids.unshift((await createKey({ org })).id);
    await createKey();
    const first = await open(search({ org }));
    const second = await open(/rel="next" href="([^"]+)"/.exec(first.html)[1].replaceAll("&amp;", "&"));
    expect((first.text + second.text).match(/key_\w+/g)).toEqual(ids);
    expect(second.html).not.toContain('rel="next"');
  });

  test("helps when a search finds nothing, or is too long", async () => {
    const { open } = await signedInConsole();
    expect((await open(search({ q: uniqueName("none") }))).text).toContain("No key matches");
    expect(await open(search({ q: "x".repeat(5000) }))).toMatchObject({ status: 400, invalid: ["q"] });
  });
});

describe("editing", () => {
  test("sets each limit, and clearing a field goes back to the policy", async () => {
    const { openKey, read } = await withKey();
    const typed = {
      hourlyLimit: "2,000",
      tokenBudget: "0",
      mode: "observe",
      "families.search.burst": "9",
      "families.search.perMinute": "90",
    };
    expect((await (await openKey("edit")).submit(typed)).text).toContain("Saved.");
    expect((await read()).overrides).toEqual({
      hourlyLimit: 2000,
      tokenBudget: 0,
      mode: "observe",
      families: { search: { burst: 9, perMinute: 90 } },
    });

    const form = await openKey("edit");
    expect(form.fields).toMatchObject(typed);
    await form.submit({ hourlyLimit: "", tokenBudget: "", mode: "", "families.search.burst": "" });
    expect((await read()).overrides).toEqual({ families: { search: { perMinute: 90 } } });
  });

  test("leaves alone a temporary raise, and what someone else changed meanwhile", async () => {
    const { openKey, read, admin, key } = await withKey({ hourlyLimit: 10, expiresAt: "2042-01-01T00:00:30Z" });
    await (await openKey("raise")).submit({ hourlyLimit: "50" });
    const form = await openKey("edit");
    await admin("PATCH", `/keys/${key.id}`, { tier: "pro" });
    expect((await form.submit()).text).toContain("Nothing was different");
    await form.submit({ name: "Renamed" });
    expect(await read()).toMatchObject({
      name: "Renamed",
      hourlyLimit: 50,
      tier: "pro",
      expiresAt: "2042-01-01T00:00:30.000Z",
    });
  });

  test("changes nothing if one field is wrong, and loses none of the others", async () => {
    const { openKey, read } = await withKey();
    const refused = await (await openKey("edit")).submit({
      hourlyLimit: "7",
      tokenBudget: "1.5",
      "families.reads.burst": "0",
    });
    expect(refused.invalid).toEqual(["tokenBudget", "families.reads.burst"]);
    expect((await read()).overrides).toEqual({});
    await refused.submit({ tokenBudget: "", "families.reads.burst": "" });
    expect((await read()).overrides).toEqual({ hourlyLimit: 7 });
  });

  test("removes a budget, and a number typed later brings one back", async () => {
    const { openKey, read } = await withKey();
    expect((await (await openKey("remove-budget")).submit()).text).toContain("tokens, with no budget");
    expect((await read()).tokenBudget).toBeNull();
    await (await openKey("edit")).submit({ tokenBudget: "500" });
    expect((await read()).tokenBudget).toBe(500);
  });
});

describe("the remedies", () => {
  test("a temporary raise holds for its time, or until it is ended", async () => {
    const { openKey, read, signIn } = await withKey({ hourlyLimit: 10 });
    expect((await (await openKey("raise")).submit()).invalid).toEqual(["until"]);
    const page = await (await openKey("raise")).submit({ hourlyLimit: "5,000", "families.search.burst": "40" });
    expect(page.text).toContain("5,000 requests an hour, search burst 40 until 10 Jan 2041, 08:30 UTC");
    jump(DAY_MS);
    expect((await read()).hourlyLimit).toBe(10);

    await signIn();
    await (await openKey("raise")).submit({ tokenBudget: "9,000,000", until: "cycle" });
    expect((await read()).temporary).toEqual([{ tokenBudget: 9_000_000, until: "2041-02-01T00:00:00.000Z" }]);
    await (await openKey("end-raise")).submit();
    expect((await read()).tokenBudget).toBe(1_000_000);
  });

  test("a reset lets a refused key through", async () => {
    const { openKey, key } = await withKey({ hourlyLimit: 1 });
    await key.fetch("/v1/items");
    expect((await key.fetch("/v1/items")).status).toBe(429);
    await (await openKey("reset")).submit();
    jump(5000);
    expect((await key.fetch("/v1/items")).status).toBe(200);
  });

  test("rotating keeps the old secret for its grace, and a reload does not rotate again", async () => {
    const { openKey, key, clientFor } = await withKey();
    const form = await openKey("rotate");
    const rotated = clientFor(secretIn(await form.submit()));
    expect((await form.submit()).status).toBe(409);
    const statuses = async () => [(await key.fetch("/v1/items")).status, (await rotated.fetch("/v1/items")).status];
    expect(await statuses()).toEqual([200, 200]);
    jump(DAY_MS);
    expect(await statuses()).toEqual([401, 200]);
  });

  test("revoking asks first, and leaves no setting to change", async () => {
    const { openKey, key } = await withKey();
    const question = await openKey("revoke");
    expect((await key.fetch("/v1/items")).status).toBe(200);
    const page = await question.submit();
    expect((await key.fetch("/v1/items")).status).toBe(401);
    expect(page.text).toContain("This key is revoked");
    expect(page.html).not.toMatch(new RegExp(`${key.id}/(?!receipts|refusals)`));
  });
});

test("an unknown key is a 404 that says what to use", async () => {
  const page = await (await signedInConsole()).open("/_headgate/keys/nonsense");
  expect(page.status).toBe(404);
  expect(page.text).toContain("Use the id that starts with key_");
});

test("names stay text on every page, and still link to the right place", async () => {
  const name = `<img src=x>"'&</title>`;
  const { open, openKey, key } = await withKey({ name, org: `${uniqueName(name)}/?#%41` });
  const { html } = await openKey();
  const orgHref = /href="(\/_headgate\/orgs\/[^"]+)"/.exec(html)[1].replaceAll("&#39;", "'");
  const pages = [
    openKey(),
    openKey("edit"),
    openKey("revoke"),
    open(search({ q: name })),
    open(orgHref),
    open("/_headgate/audit"),
  ];
  for (const page of await Promise.all(pages)) {
    expect(page.html).not.toContain("<img src=x");
    expect(page.text).toContain(name);
  }
  expect((await open(orgHref)).text).toContain(key.id);
});

test("a caller that something else authenticates opens by its id, and can be given limits", async () => {
  const id = uniqueName("auth0|user/7 é");
  const { open, fetch } = await signedInConsole({ ...POLICY, auth: () => ({ id }) });
  await fetch("/v1/items");
  const list = await open(search({ q: id }));
  expect(list.text).not.toContain("Create a key");

  const path = /href="(\/_headgate\/keys\/[^"]+)"/.exec(list.html)[1];
  const page = await open(path);
  expect(page.text).toContain("1 of 100,000 requests");
  expect(page.text).not.toContain("Rotate");
  await (await open(`${path}/edit`)).submit({ hourlyLimit: "1" });
  expect((await fetch("/v1/items")).status).toBe(429);
});

test("controls that the policy has off are left out everywhere", async () => {
  const { open, openKey, key } = await withKey({ name: "Plain" }, { families: {} });
  const paths = [
    search({ q: key.id }),
    "/_headgate/new-key",
    `/_headgate/orgs/${key.org}`,
    "/_headgate/policy?path=/v1/chat",
  ];
  for (const page of await Promise.all([
    openKey(),
    openKey("edit"),
    openKey("raise"),
    ...paths.map((path) => open(path)),
  ])) {
    expect(page.status).toBe(200);
    expect(page.text).not.toMatch(/hourly|this hour|budget|token|stream|webhook/i);
  }
  expect((await (await withKey({}, { hourly: {} })).openKey()).text).not.toMatch(/bucket/i);
});
