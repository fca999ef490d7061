import { describe, expect, test } from "vitest";
import { HOUR_MS } from "../../src/core/time.ts";
import { jump, useStoppedClock } from "../support/clock.ts";
import { ADMIN_TOKEN, uniqueName } from "../support/gateway.ts";
import { METERING } from "../support/quotas.ts";
import { storedObject } from "../support/storage.ts";
import { POLICY, signedInConsole, withKey } from "./browser.ts";

useStoppedClock();

const hasSecret = ({ html }) => html.includes('id="secret"');
const PREPAID = {
  ...METERING,
  quotas: { own: { per: "key", tokens: 0, every: "never" }, shared: { per: "org", tokens: 0, every: "never" } },
};

describe.each([
  ["key.create", () => "/_headgate/new-key", ({ org }) => ({ name: uniqueName("name"), org })],
  ["key.rotate", ({ id }) => `/_headgate/keys/${id}/rotate`, () => ({})],
  ["admin.create", () => "/_headgate/admins", () => ({ name: uniqueName("name") })],
])("the form for %s", (action, pathOf, typedFor) => {
  async function opened() {
    const browser = await withKey();
    const logged = async () => (await browser.admin("GET", "/audit?limit=100")).body.entries;
    const count = async () => (await logged()).filter((entry) => entry.action === action).length;
    const [form, typed, before] = [await browser.open(pathOf(browser.key)), typedFor(browser.key), await count()];
    return { ...browser, form, send: () => form.submit(typed), issued: async () => (await count()) - before };
  }

  test("issues nothing when it is sent again after a lost reply, unless the operator then insists", async () => {
    const { send, issued, jar } = await opened();
    const { cookie } = jar;
    await send();
    jar.cookie = cookie;
    const again = await send();
    expect([again.status, hasSecret(again), await issued()]).toEqual([409, false, 1]);
    expect([hasSecret(await again.submit()), await issued()]).toEqual([true, 2]);
    expect([hasSecret(await again.submit()), await issued()]).toEqual([false, 2]);
  });

  test("issues once when it arrives twice at once", async () => {
    const { send, issued } = await opened();
    const pages = await Promise.all([send(), send()]);
    expect([pages.filter(hasSecret).length, await issued()]).toEqual([1, 1]);
  });

  test("issues nothing when its result is reloaded in the next session", async () => {
    const { send, issued } = await opened();
    await send();
    jump(12 * HOUR_MS);
    const draft = await (await send()).submit({ token: ADMIN_TOKEN });
    expect([(await draft.submit()).status, await issued()]).toEqual([409, 1]);
  });
});

test("a key's form that is filled in anew after a lost reply leads to the key that was issued", async () => {
  const { open } = await signedInConsole();
  const typed = { name: "Production", org: uniqueName("org") };
  const create = async (more) => (await open("/_headgate/new-key")).submit({ ...typed, ...more });
  const [id] = /key_[0-9a-f]+/.exec((await create()).html);
  expect((await create()).html).toContain(`${id}">Open the key that was issued`);
  expect(hasSecret(await create({ name: "Prod" }))).toBe(true);
  jump(HOUR_MS);
  expect(hasSecret(await create())).toBe(true);
});

describe("a call with an Idempotency-Key", () => {
  async function opened() {
    const { fetch, objects } = await signedInConsole();
    const headers = { authorization: `Bearer ${ADMIN_TOKEN}`, "idempotency-key": uniqueName("mark") };
    const create = async (json) =>
      (await fetch("/_headgate/api/keys", { json: { name: "A", org: "acme", ...json }, headers })).json();
    return { create, objects };
  }

  test("names the key that it issued before, and is not used up by a refusal", async () => {
    const { create } = await opened();
    expect(await create({ tier: "none" })).toMatchObject({ code: "invalid_request" });
    const { id } = await create();
    expect(await create()).toMatchObject({ status: 409, code: "already_issued", id });
  });

  test("shows its secret even if that cannot be noted", async () => {
    const { create, objects } = await opened();
    objects.fail("HEADGATE_REGISTRY", "throw", { method: "endIssue" });
    expect(await create()).toHaveProperty("key");
    expect(await create()).toMatchObject({ code: "already_issued", id: null });
  });

  test("is not told to repeat itself after an outage", async () => {
    const { create, objects } = await opened();
    objects.fail("HEADGATE_REGISTRY", "throw", { method: "record" });
    expect(await create()).toMatchObject({ status: 503, suggestedAction: expect.stringContaining("audit log") });
  });
});

describe("a secret that cannot work", () => {
  test("of a new key is warned of before it is issued", async () => {
    const { open, admin, key } = await withKey();
    await admin("PATCH", `/orgs/${key.org}`, { suspended: true });
    const warned = await (await open("/_headgate/new-key")).submit({ name: "Second", org: key.org });
    expect([hasSecret(warned), warned.text]).toEqual([false, expect.stringContaining(`“${key.org}” is suspended`)]);
    expect(hasSecret(await warned.submit())).toBe(true);

    const fromItsPage = await open(`/_headgate/new-key?org=${key.org}`);
    expect(fromItsPage.text).toContain("is suspended");
    expect(hasSecret(await fromItsPage.submit({ name: "Third" }))).toBe(true);
  });

  test.each(["scopes", "addresses"])("of a new key that is allowed no %s is warned of", async (list) => {
    const { open } = await signedInConsole({ ...POLICY, scopes: { read: ["GET /*"] } });
    const form = await open("/_headgate/new-key");
    const warned = await form.submit({ name: "First", org: uniqueName("org"), [list]: "none" });
    expect([hasSecret(warned), warned.text]).toEqual([false, expect.stringContaining(`is allowed no ${list}`)]);
    expect(hasSecret(await warned.submit())).toBe(true);
  });

  test.each([
    ["The key is suspended", ({ id }) => [`/keys/${id}`, { suspended: true }]],
    ["” is suspended", ({ org }) => [`/orgs/${org}`, { suspended: true }]],
    ["is allowed no addresses", ({ id }) => [`/keys/${id}`, { addresses: [] }]],
    ["The key has expired", ({ id }) => [`/keys/${id}`, { expiresAt: "2001-01-01T00:00:00Z" }]],
  ])("of a rotation is warned of, also in a form that was open: %s", async (warning, changeOf) => {
    const { openKey, admin, key } = await withKey();
    const form = await openKey("rotate");
    await admin("PATCH", ...changeOf(key));
    expect((await openKey("rotate")).text).toContain(warning);
    const warned = await form.submit();
    expect([hasSecret(warned), warned.text]).toEqual([false, expect.stringContaining(warning)]);
    expect(hasSecret(await warned.submit())).toBe(true);
  });

  test("has no form if the key is revoked, or the policy issues no keys", async () => {
    const { openKey, admin, key } = await withKey();
    const passthrough = await signedInConsole({ ...POLICY, auth: "passthrough" });
    expect((await passthrough.open(`/_headgate/keys/${key.id}/rotate`)).text).toContain("issues no keys");
    expect((await passthrough.open("/_headgate/new-key")).status).toBe(404);
    await admin("DELETE", `/keys/${key.id}`);
    expect(await openKey("rotate")).toMatchObject({ status: 409, text: expect.stringContaining("is revoked") });
  });

  test("is not issued to an organization that is being erased", async () => {
    const { admin, key } = await withKey();
    const erasure = { org: key.org, actor: "api", replyKeepMs: 0 };
    await storedObject("HEADGATE_REGISTRY", "registry").stub().beginErasure(erasure, false);
    const { body } = await admin("POST", "/keys", { name: "Late", org: key.org });
    expect(body).toMatchObject({ status: 409, detail: expect.stringContaining("being erased") });
    await admin("DELETE", `/orgs/${key.org}`);
  });
});

describe("credit", () => {
  test("is named before an erasure, also if it came after the form was opened", async () => {
    const { open, admin, key } = await withKey({ name: "Main" }, PREPAID);
    const form = await open(`/_headgate/orgs/${key.org}/erase`);
    expect(form.text).not.toContain("will be lost");
    await admin("POST", `/orgs/${key.org}/credits`, { quota: "shared", amount: 5000, reference: "a" });
    await admin("POST", `/keys/${key.id}/credits`, { quota: "own", amount: 70, reference: "b" });
    const warned = await form.submit({ org: key.org });
    expect(warned.text).toMatch(/organization has 5,000 tokens left in its shared .* key “Main” has 70 tokens left/);
    expect((await admin("GET", `/keys/${key.id}`)).status).toBe(200);
    expect((await warned.submit()).text).toContain("The organization is erased.");
  });

  test("is added once by a form that is sent again, and questioned in one that is filled in anew", async () => {
    const { open, admin, key } = await withKey({}, PREPAID);
    await admin("POST", `/orgs/${key.org}/credits`, { quota: "shared", amount: 100, reference: "a" });
    const openForm = () => open(`/_headgate/orgs/${key.org}/credit`);
    const balance = async () => (await admin("GET", `/orgs/${key.org}`)).body.quotas.shared.limit;
    const form = await openForm();
    await form.submit({ amount: "20" });
    expect((await form.submit({ amount: "20" })).text).toContain("Nothing was changed");
    const warned = await (await openForm()).submit({ amount: "20" });
    expect([warned.text, await balance()]).toEqual([expect.stringContaining("The same amount was credited"), 120]);
    await warned.submit();
    await (await openForm()).submit({ amount: "20", reference: "pay_2" });
    expect(await balance()).toBe(160);
  });
});
