import { Hono } from "hono";
import { describe, expect, it } from "vitest";
import { adminRoutes, headgate } from "../../src/index.ts";
import { browserOn } from "../console/browser.ts";
import { jump, useStoppedClock } from "../support/clock.ts";
import { ADMIN_TOKEN, captureLogs, uniqueName } from "../support/gateway.ts";
import { storedObject } from "../support/storage.ts";
import { atOnce, inTurn } from "../support/traffic.ts";
import { LINK, LLM, openVendor } from "./visitor.ts";

useStoppedClock();

const MINUTE = 60_000;
const look = (vendor, link, init) => browserOn(vendor).open(link.split("#")[0], init);

describe("a link", () => {
  it("outlasts any prefetch, works once, and then says so", async () => {
    const [vendor, org] = [openVendor(), uniqueName("a/b é?")];
    const made = await vendor.admin("POST", `/orgs/${encodeURIComponent(org)}/portal-links`, { name: "Ada" });
    const { url } = made.body;
    expect(made).toEqual({ status: 201, body: { url, expiresAt: "2041-01-09T08:35:00.000Z" } });
    for (const method of ["GET", "HEAD", "GET"]) expect((await look(vendor, url, { method })).status).toBe(200);
    // A scanner that sends the form as it finds it lacks the secret.
    expect((await (await look(vendor, url)).submit()).status).toBe(400);

    const landings = (await atOnce(5, () => vendor.follow(url))).map(({ landed }) => landed);
    expect(landings.map(({ status }) => status).sort()).toEqual([200, 410, 410, 410, 410]);
    expect(landings.find(({ status }) => status === 200).text).toContain(org);
    const again = await look(vendor, url);
    expect(again.text).toMatch(/has been used.*For a new link/);
    expect(again.html).toContain(LINK.url);
  });

  it("expires after 5 minutes, its session after an hour, and then nothing is stored", async () => {
    const [vendor, org] = [openVendor(), uniqueName("org")];
    const [early, late] = [await vendor.linkFor(org), await vendor.linkFor(org)];
    const stored = storedObject("HEADGATE_ORGANIZATION", org);
    await stored.runAlarmsFor(5 * MINUTE - 1);
    const { visit } = await vendor.follow(early);
    await stored.runAlarmsFor(1);
    for (const page of [await look(vendor, late), (await vendor.follow(late)).landed])
      expect(page).toMatchObject({ status: 410, text: expect.stringMatching(/has expired.*For a new link/) });

    await stored.runAlarmsFor(60 * MINUTE - 2);
    await stored.evict();
    expect((await visit()).status).toBe(200);
    await stored.runAlarmsFor(1);
    expect(await visit()).toMatchObject({ status: 401, text: expect.stringContaining("You are signed out") });
    expect(await stored.rows()).toEqual({});
  });

  it("that is altered reaches no object, and its sender is throttled", async () => {
    const vendor = openVendor();
    const link = await vendor.linkFor(uniqueName("org"));
    const [, ticket] = /link=([^.]+)/.exec(link);
    const [, ...rest] = JSON.parse(Buffer.from(ticket, "base64url"));
    const altered = [
      link.replace(ticket, Buffer.from(JSON.stringify(["another", ...rest])).toString("base64url")),
      link.replace(/.#/, "#"),
      link.replace(/\?.*#/, "#"),
      link.replace("#", ".more#"),
      link.slice(0, -1),
    ];
    const from = (address) => ({ "cf-connecting-ip": address });
    vendor.objects.calls.length = 0;
    for (const wrong of [...altered, ...altered]) {
      const { landed } = await vendor.follow(wrong, from("203.0.113.7"));
      expect(landed).toMatchObject({ status: 400, text: expect.stringMatching(/is not valid.*For a new link/) });
    }
    expect(vendor.objects.calls).toEqual([]);
    expect((await vendor.follow(link, from("203.0.113.7"))).landed.status).toBe(429);
    expect((await vendor.follow(link, from("203.0.113.8"))).landed.status).toBe(200);
  });

  it("has a secret that is in no request's address, no row, no log and no backup", async () => {
    const [vendor, logs] = [openVendor(), captureLogs()];
    const { org } = await vendor.newKey();
    const link = new URL(await vendor.linkFor(org, { name: "Ada Lovelace" }));
    const { landed, jar } = await vendor.follow(link.href);
    const rows = await storedObject("HEADGATE_ORGANIZATION", org).rows();
    expect([link.hash.length, rows.visits.length]).toEqual([33, 1]);
    expect(JSON.stringify([link.search, rows, logs, landed.html, jar])).not.toContain(link.hash.slice(1));
    const snapshot = await storedObject("HEADGATE_ORGANIZATION", org).stub().snapshot(1e6);
    expect(JSON.stringify(snapshot)).not.toContain("Lovelace");
  });

  it("pushes out only its own organization's oldest link, and never a session", async () => {
    const vendor = openVendor();
    const { org, visit } = await vendor.customer();
    const others = await vendor.linkFor(uniqueName("org"));
    vendor.objects.calls.length = 0;
    const links = await inTurn(101, () => vendor.linkFor(org));
    expect(vendor.objects.callsTo("HEADGATE_REGISTRY")).toEqual([]);
    const pages = await Promise.all([visit(), ...[others, links[0], links[1]].map((link) => look(vendor, link))]);
    expect(pages.map(({ status }) => status)).toEqual([200, 200, 410, 200]);
    expect((await storedObject("HEADGATE_ORGANIZATION", org).rows()).visits).toHaveLength(101);
  });

  it.each([
    [LLM, {}, 400, "name must be text"],
    [LLM, { name: "Ada", canManageKeys: "yes" }, 400, "canManageKeys must be true or false"],
    [{ brand: "Acme" }, { name: "Ada" }, 409, "gives customers no page"],
  ])("is refused with a reason (%#)", async (policy, input, status, reason) => {
    const answer = await openVendor(policy).admin("POST", "/orgs/globex/portal-links", input);
    expect(answer).toMatchObject({ status, body: { detail: expect.stringContaining(reason) } });
  });

  it("can be made on the console's page of the organization", async () => {
    const vendor = openVendor();
    const [{ org }, operator] = [await vendor.newKey(), browserOn(vendor)];
    await operator.signIn();
    expect((await operator.open(`/_headgate/orgs/${org}`)).html).toContain(`/orgs/${org}/portal-link`);
    const made = await (await operator.open(`/_headgate/orgs/${org}/portal-link`)).submit({ name: "Grace" });
    const { landed, visit } = await vendor.follow(/https:\S+/.exec(made.text)[0]);
    expect([landed.html.includes("Grace"), (await visit("/new-key")).status]).toEqual([true, 403]);
  });
});

describe("a session", () => {
  it("ends for every copy of its cookie when it signs out", async () => {
    const { post, home, jar, visit } = await openVendor().customer();
    const { cookie } = jar;
    expect((await post(`${home}/sign-out`, {})).text).toContain("You are signed out");
    expect((await visit("", { headers: { cookie } })).status).toBe(401);
  });

  it("does not end on a mere link to the sign-out", async () => {
    const { visit, home } = await openVendor().customer();
    expect(await visit("/sign-out")).toMatchObject({ status: 200, path: home });
  });

  it("that has ended cannot keep the organization's other people out", async () => {
    const vendor = openVendor();
    const { post, home, jar, org } = await vendor.customer();
    const headers = { cookie: jar.cookie };
    await post(`${home}/sign-out`, {});
    const statuses = (await inTurn(365, () => vendor.fetch(home, { headers }))).map(({ status }) => status);
    expect([statuses[0], statuses.at(-1)]).toEqual([401, 429]);
    expect((await vendor.follow(await vendor.linkFor(org))).landed.status).toBe(200);
  });

  it("ends with its organization, and stays ended when the name is used again", async () => {
    const vendor = openVendor();
    const { org, visit } = await vendor.customer();
    const link = await vendor.linkFor(org);
    expect((await vendor.admin("DELETE", `/orgs/${org}`)).body.isDone).toBe(true);
    expect((await visit()).status).toBe(401);
    expect((await vendor.admin("POST", `/orgs/${org}/portal-links`, { name: "Ada" })).status).toBe(409);
    await vendor.newKey({ org });
    expect([(await visit()).status, (await vendor.follow(link)).landed.status]).toEqual([401, 410]);
  });

  it("opens no other organization's page, no console and no admin API, and the console's opens none of it", async () => {
    const vendor = openVendor();
    const [ours, theirs, operator] = [await vendor.customer(), await vendor.customer(), browserOn(vendor)];
    await operator.signIn();
    const secretOf = ({ jar }) => jar.cookie.split("=")[1];
    const both = (value) => ({ headers: { cookie: `headgate_session=${value}; _portal_visit=${value}` } });
    const statusOf = async (path, init) => (await vendor.fetch(path, init)).status;
    expect([
      await statusOf(ours.home, both(secretOf(ours))),
      await statusOf("/_headgate/keys", both(secretOf(operator))),
    ]).toEqual([200, 200]);

    expect(await statusOf(theirs.home, both(secretOf(ours)))).toBe(401);
    expect(await statusOf("/_headgate/keys", both(secretOf(ours)))).toBe(303);
    expect(await statusOf("/_headgate/api/keys", both(secretOf(ours)))).toBe(401);
    expect(await statusOf("/_headgate/api/keys", { headers: { authorization: `Bearer ${secretOf(ours)}` } })).toBe(401);
    expect(await statusOf(ours.home, both(secretOf(operator)))).toBe(401);
    expect(await statusOf(ours.home, { headers: { authorization: `Bearer ${ADMIN_TOKEN}` } })).toBe(401);
  });

  it("has a cookie that no script reads, and that never reaches the origin", async () => {
    const vendor = openVendor();
    const key = await vendor.newKey();
    const link = await vendor.linkFor(key.org);
    const body = new URLSearchParams({ address: link });
    const { headers } = await vendor.fetch(link.split("#")[0], {
      method: "POST",
      body,
      headers: { "sec-fetch-site": "same-origin" },
    });
    const [cookie, ...attributes] = headers.get("set-cookie").split("; ");
    expect(attributes.sort()).toEqual([
      "HttpOnly",
      "Max-Age=3600",
      `Path=${headers.get("location")}`,
      "SameSite=Lax",
      "Secure",
    ]);
    await key.fetch("/v1/items", { headers: { cookie: `a=1; ${cookie}; b=2` } });
    expect(vendor.forwarded.at(-1).headers.get("cookie")).toBe("a=1; b=2");
  });

  it("answers no script or frame, and acts on no form but its own", async () => {
    const vendor = openVendor();
    const { visit, key } = await vendor.customer();
    const form = await visit(`/keys/${key.id}/revoke`);
    expect(Object.fromEntries(form.headers)).toMatchObject({
      "content-security-policy": expect.stringMatching(/default-src 'none'.*frame-ancestors 'none'/),
      "cache-control": "no-store",
      "referrer-policy": "same-origin",
    });
    const refused = [
      await visit("", { headers: { "sec-fetch-dest": "empty" } }),
      await visit("/receipts.csv", { headers: { "sec-fetch-dest": "iframe" } }),
      await form.submit({}, { "sec-fetch-site": "cross-site" }),
      await form.submit({ formSecret: "guessed" }),
      (await vendor.follow(await vendor.linkFor(key.org), { origin: "https://other.example" })).landed,
    ];
    expect(refused.map(({ status }) => status)).toEqual([403, 403, 403, 403, 403]);
    expect((await key.chat()).status).toBe(200);
  });

  it("that asks too much waits, and no other organization does", async () => {
    const vendor = openVendor();
    const [busy, quiet] = [await vendor.customer(), await vendor.customer()];
    const pages = await inTurn(160, () => busy.visit("/keys"));
    expect([pages[0].status, pages.at(-1).status, (await quiet.visit()).status]).toEqual([200, 429, 200]);
    jump(MINUTE);
    expect((await busy.visit()).status).toBe(200);
  });
});

describe("where it is", () => {
  it("is nowhere unless the policy asks for it", async () => {
    const vendor = openVendor({ public: ["GET /*"] });
    await vendor.fetch("/_portal/open");
    expect(vendor.forwarded).toHaveLength(1);
  });

  it("can be a hostname of its own, beside the console's", async () => {
    const hosts = { admin: { hostname: "admin.example" }, portal: { hostname: "usage.example" } };
    const vendor = openVendor({ ...LLM, ...hosts, public: ["GET /docs"] });
    const made = await vendor.fetch("https://admin.example/_headgate/api/orgs/globex/portal-links", {
      json: { name: "Ada" },
      headers: { authorization: `Bearer ${ADMIN_TOKEN}` },
    });
    const { url } = await made.json();
    expect(url).toMatch(/^https:\/\/usage\.example\/_portal\/open\?/);
    for (const host of ["api", "admin"]) expect((await look(vendor, url.replace("usage", host))).status).toBe(404);
    const there = { ...vendor, fetch: (path, init) => vendor.fetch(new URL(path, url).href, init) };
    const browser = browserOn(there);
    expect((await browser.post(url.split("#")[0], { address: url })).text).toContain("$50.00 left");

    const shown = { headers: { "sec-fetch-dest": "document" } };
    const pages = await Promise.all(["/", "/docs", "/_headgate/"].map((path) => browser.open(path, shown)));
    expect(pages.map(({ status }) => status)).toEqual([401, 404, 404]);
    expect(vendor.forwarded).toEqual([]);
  });

  it.each([{}, { hostname: "admin.example" }])("is never the console's own hostname (%o)", (portal) => {
    expect(() => openVendor({ admin: { hostname: "admin.example" }, portal })).toThrow("portal.hostname must be set");
  });

  it("can be an app with the middleware, whose pages get no service worker over it", async () => {
    const worker = () => new Response("", { headers: { "service-worker-allowed": "/_portal/" } });
    const app = new Hono()
      .route("/", adminRoutes(LLM))
      .get("/outside/sw.js", worker)
      .use(headgate(LLM))
      .get("*", worker);
    const vendor = openVendor(LLM, { app });
    const { landed, key } = await vendor.customer();
    expect(landed.text).toContain("$50.00 left");
    for (const path of ["/outside/sw.js", "/inside/sw.js"])
      expect((await key.fetch(path)).headers.get("service-worker-allowed")).toBe("./");
  });
});
