import { describe, expect, test } from "vitest";
import { HOUR_MS, MINUTE_MS } from "../../src/core/time.ts";
import { jump, useStoppedClock } from "../support/clock.ts";
import { ADMIN_TOKEN, uniqueName } from "../support/gateway.ts";
import { withKey } from "./browser.ts";

useStoppedClock();

const UNTIL = "2042-01-01T00:00:00Z";

describe("a confirmation", () => {
  test("shows once, and no address can call it up", async () => {
    const { open, openKey, key } = await withKey();
    expect((await open(`/_headgate/keys/${key.id}?done=revoked`)).text).not.toContain("is revoked");
    const page = await (await openKey("reset")).submit();
    expect(page.text).toContain("starts afresh");
    expect((await open(page.path)).text).not.toContain("starts afresh");
  });

  test("that was never fetched shows neither on another key, nor later", async () => {
    const { open, openKey, fetch, createKey, key, jar } = await withKey();
    const { path, fields } = await openKey("reset");
    const headers = { cookie: jar.cookie, origin: "https://api.example" };
    const redirect = await fetch(path, { method: "POST", body: new URLSearchParams(fields), headers });
    [jar.cookie] = redirect.headers.get("set-cookie").split(";");
    expect((await open(`/_headgate/keys/${(await createKey()).id}`)).text).not.toContain("starts afresh");
    jump(MINUTE_MS);
    expect((await open(`/_headgate/keys/${key.id}`)).text).not.toContain("starts afresh");
  });
});

describe("a form that outlives its session", () => {
  test("says that nothing was saved, and comes back after signing in with what was typed", async () => {
    const { openKey, read } = await withKey();
    const form = await openKey("edit");
    jump(12 * HOUR_MS);
    const typed = { name: `"Ünsaved" <b>`, hourlyLimit: "77", noBudget: "on" };
    const signIn = await form.submit(typed);
    expect([signIn.status, signIn.text]).toEqual([401, expect.stringContaining("nothing was saved")]);

    const back = await (await signIn.submit({ token: "wrong" })).submit({ token: ADMIN_TOKEN });
    expect(back).toMatchObject({ path: form.path, fields: typed, text: expect.stringContaining("Nothing was saved") });
    expect(back.html).not.toContain(ADMIN_TOKEN);
    expect((await read()).overrides).toEqual({});
    expect((await openKey("edit")).fields.hourlyLimit).toBe("");
    await back.submit();
    expect(await read()).toMatchObject({ name: typed.name, hourlyLimit: 77, tokenBudget: null });
  });

  test("keeps a list that no cookie could hold", async () => {
    const { open, key } = await withKey();
    const form = await open(`/_headgate/orgs/${key.org}/webhooks`);
    jump(12 * HOUR_MS);
    const ids = Array.from({ length: 2000 }, (_, index) => `wh_${index}`).join("\n");
    expect((await (await form.submit({ ids })).submit({ token: ADMIN_TOKEN })).fields.ids).toBe(ids);
  });

  test("never acts by the sign-in alone", async () => {
    const { openKey, read } = await withKey();
    const form = await openKey("revoke");
    jump(12 * HOUR_MS);
    expect((await (await form.submit()).submit({ token: ADMIN_TOKEN })).text).toContain("Nothing was saved");
    expect((await read()).status).toBe("active");
  });

  test("is kept too if another tab has signed in since", async () => {
    const { openKey, read, signIn } = await withKey({ hourlyLimit: 10 });
    const form = await openKey("raise");
    await signIn();
    const back = await form.submit({ hourlyLimit: "77" });
    expect([back.status, back.text]).toEqual([403, expect.stringContaining("Nothing was saved")]);
    expect((await read()).hourlyLimit).toBe(10);
    await back.submit();
    expect((await read()).hourlyLimit).toBe(77);
  });
});

describe("a form that is out of date", () => {
  test("keeps an endpoint that came meanwhile, and the operator's own edits", async () => {
    const { open, admin, key } = await withKey();
    const path = `/orgs/${key.org}`;
    await admin("PUT", `${path}/webhooks`, { ids: ["kept", "struck", "gone"] });
    const form = await open(`/_headgate${path}/webhooks`);
    await admin("PUT", `${path}/webhooks`, { ids: ["kept", "struck", "theirs"] });
    const refused = await form.submit({ ids: "kept\ngone\nmine" });
    expect([refused.status, refused.fields.ids]).toEqual([409, "kept\ntheirs\nmine"]);
    expect((await admin("GET", path)).body.webhookIds).toEqual(["kept", "struck", "theirs"]);
    await refused.submit();
    expect((await admin("GET", path)).body.webhookIds).toEqual(["kept", "theirs", "mine"]);
  });

  test.each([
    [{ hourlyLimit: 20 }, { hourlyLimit: "30" }, "hourlyLimit", { hourlyLimit: 30 }],
    [{ tokenBudget: null }, { tokenBudget: "30" }, "tokenBudget", { tokenBudget: 30 }],
    [{ tokenBudget: 20 }, { noBudget: "on" }, "tokenBudget", { tokenBudget: null }],
  ])("after %j, does not save %j until it is sent again", async (theirs, typed, field, saved) => {
    const { openKey, admin, read, key } = await withKey();
    const form = await openKey("edit");
    await admin("PATCH", `/keys/${key.id}`, { ...theirs, name: "Theirs" });
    const refused = await form.submit(typed);
    expect(refused).toMatchObject({ status: 409, invalid: [field], fields: { ...typed, name: "Theirs" } });
    expect(await read()).toMatchObject(theirs);
    await refused.submit();
    expect(await read()).toMatchObject({ ...saved, name: "Theirs" });
  });

  test("says what an organization's setting has become", async () => {
    const { open, admin, key } = await withKey();
    const form = await open(`/_headgate/orgs/${key.org}`);
    await admin("PATCH", `/orgs/${key.org}`, { maxStreams: 7 });
    expect((await form.submit({ maxStreams: "3" })).text).toContain("Stream cap was changed to 7 meanwhile.");
    expect((await admin("GET", `/orgs/${key.org}`)).body.maxStreams).toBe(7);
  });

  test.each([
    ["end-raise", { tokenBudget: 5, until: UNTIL }],
    ["remove-budget", { tokenBudget: 5 }],
  ])("asks again before %s undoes what it did not show", async (action, theirs) => {
    const { openKey, admin, read, key } = await withKey();
    const form = await openKey(action);
    await admin("PATCH", `/keys/${key.id}`, theirs);
    const refused = await form.submit();
    expect([refused.status, (await read()).tokenBudget]).toEqual([409, 5]);
    expect(refused.text).toContain("It has now: 5 tokens a cycle");
    await refused.submit();
    expect((await read()).tokenBudget).not.toBe(5);
  });
});

describe("what is hardly meant", () => {
  test.each([
    ["raise", { hourlyLimit: "9" }, "hourlyLimit"],
    ["raise", { tokenBudget: "5k" }, "tokenBudget"],
    ["raise", { "families.reads.perMinute": "299" }, "families.reads.perMinute"],
    ["raise", { tokenBudget: "9M", noBudget: "on" }, "tokenBudget"],
    ["edit", { tokenBudget: "9M", noBudget: "on" }, "tokenBudget"],
    ["edit", { expiresAt: "2041-01-09T08:29" }, "expiresAt"],
  ])("in %s, %j is marked and changes nothing", async (action, typed, field) => {
    const { openKey, read } = await withKey({ hourlyLimit: 10 });
    const before = await read();
    expect(await (await openKey(action)).submit(typed)).toMatchObject({ status: 400, invalid: [field], fields: typed });
    expect(await read()).toEqual(before);
  });

  test("a new key cannot have both a budget and none", async () => {
    const form = await (await withKey()).open("/_headgate/new-key");
    const typed = { name: "Both", org: "both", tokenBudget: "5", noBudget: "on" };
    expect((await form.submit(typed)).invalid).toEqual(["tokenBudget"]);
  });

  test("a raise that gives a budget to a key with none asks, and takes a yes", async () => {
    const { openKey, read } = await withKey({ tokenBudget: null });
    const question = await (await openKey("raise")).submit({ tokenBudget: "9M" });
    expect(question.text).toContain("Token budget would fall from no limit");
    await question.submit({ isLowering: "on" });
    expect((await read()).tokenBudget).toBe(9_000_000);
  });

  test("an expiry that has passed does not stop a rename", async () => {
    const { openKey, read } = await withKey({ expiresAt: "2041-01-09T09:00:00Z" });
    jump(HOUR_MS);
    await (await openKey("edit")).submit({ name: "Renamed" });
    expect((await read()).name).toBe("Renamed");
  });
});

test.each([
  [{}, { "families.search.burst": "6", "families.search.perMinute": "120" }],
  [{ hourlyLimit: 2 }, { hourlyLimit: "4" }],
])("the remedy for a key with %j starts with the limit that refuses it, and proposes %j", async (fields, proposed) => {
  const { open, openKey, key } = await withKey(fields);
  const search = () => key.fetch("/v1/search", { method: "POST" });
  for (let count = 0; count < (fields.hourlyLimit ?? 3); count++) await search();
  const [, href] = /class="findings".*?href="([^"]+)"/s.exec((await openKey()).html);
  const form = await open(href);
  expect(Object.entries(form.fields).slice(1, 1 + Object.keys(proposed).length)).toEqual(Object.entries(proposed));
  expect(form.html).toContain("<details><summary>Other limits");
  await form.submit();
  jump(1000);
  expect((await search()).status).toBe(200);
});

test("one box finds a key by its organization, or by a header as it is pasted", async () => {
  const { open, key } = await withKey({ org: uniqueName("Müller") });
  const policy = (await key.fetch("/v1/items")).headers.get("ratelimit-policy");
  const pasted = [policy, `RateLimit-Policy: ${policy}`, `< ratelimit-policy: ${policy}, "other";q=5`];
  for (const q of [key.org.slice(0, -3).toUpperCase(), ...pasted, `Authorization: Bearer ${key.key}`]) {
    const page = await open(`/_headgate/?${new URLSearchParams({ q })}`);
    expect(page.text, q).toContain(key.id);
    expect(page.html).not.toContain(key.key);
  }
});

test("Edit limits shows in grey what the organization sets, which is what an empty field enforces", async () => {
  const { admin, key, openKey, read } = await withKey({ tier: "pro" });
  await admin("PATCH", `/orgs/${key.org}`, { families: { search: { burst: 77 } } });

  expect((await read()).buckets).toContainEqual(expect.objectContaining({ family: "search", burst: 77 }));
  expect((await openKey("edit")).html).toMatch(/placeholder="77"[^>]*name="families\.search\.burst"/);
});

test("Create a key shows no number in grey, since its organization and tier decide them", async () => {
  const { open } = await withKey();
  expect(/<input[^>]*name="hourlyLimit"[^>]*>/.exec((await open("/_headgate/new-key")).html)[0]).not.toContain(
    "placeholder",
  );
});

test("the result of a change of tier can be reloaded, which saves nothing again", async () => {
  const { open, admin, key } = await withKey({ tier: "free" }, { tiers: { free: {}, pro: {} } });
  const form = await open(`/_headgate/orgs/${key.org}`);
  const result = await form.submit({ tier: "pro" });
  expect([result.path, result.text]).toEqual([`${form.path}/own-tiers`, expect.stringContaining("Saved.")]);
  await admin("PATCH", `/orgs/${key.org}`, { tier: null });
  expect((await open(result.path)).text).not.toContain("Saved.");
  expect((await admin("GET", `/orgs/${key.org}`)).body.tier).toBe("free");
});
