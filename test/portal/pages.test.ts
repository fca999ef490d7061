import { describe, expect, it, vi } from "vitest";
import { Key } from "../../src/index.ts";
import { jump, useStoppedClock } from "../support/clock.ts";
import { captureLogs, uniqueName } from "../support/gateway.ts";
import { storedObject } from "../support/storage.ts";
import { inTurn, pass } from "../support/traffic.ts";
import { LINK, LLM, openVendor, REST } from "./visitor.ts";

useStoppedClock();

const INTERNALS =
  /headgate|bucket|ledger|\bholds?\b|registry|\btier|observ|\bobject\b|\borigin\b|\bpolicy\b|\badmin|console|markup/i;

/** Every page that links lead to, from the overview on. */
async function crawl({ home, open }) {
  const [paths, pages] = [new Set([home]), []];
  for (const path of paths) {
    const page = await open(path);
    pages.push(page);
    for (const [, href] of page.html.matchAll(/(?:<a [^>]*href|formaction)="(\/[^"?]*)/g)) paths.add(href);
  }
  return pages;
}

function rowsOf(csv) {
  const [headings, ...rows] = csv
    .trim()
    .split("\n")
    .map((line) => line.split(","));
  return rows.map((cells) => Object.fromEntries(headings.map((heading, index) => [heading, cells[index]])));
}

async function refusedOnce(vendor, key) {
  const [, , refused] = await inTurn(3, key.search);
  await pass(vendor, 30_000);
  return refused.body.requestId;
}

describe("a customer", () => {
  it("sees what is left, when it resets, and what used it", async () => {
    const vendor = openVendor();
    const { key, org, visit } = await vendor.customer();
    await inTurn(2, () => key.chat());
    await (await vendor.newKey({ org, name: "<b>Staging</b>" })).chat();
    const overview = await visit();
    expect(overview.text).toMatch(
      /Spend per month.*\$47\.00 left of \$50\.00 \$3\.00 used Resets on 1 Feb 2041, in 23 days/,
    );
    expect(overview.html).toContain(`href="${LINK.url}">Buy credit`);
    const { text } = await visit("/usage");
    expect(text).toMatch(/9 Jan 2041 3 .*small 3 3,000 \$3\.00/);
    expect(text).toMatch(/Production \S+ 2 0 2,000 \$2\.00 <b>Staging<\/b> \S+ 1 0 1,000 \$1\.00/);
  });

  it("sees why it got a 429, by day, by key and for one request", async () => {
    const vendor = openVendor();
    const { key, visit } = await vendor.customer();
    const requestId = await refusedOnce(vendor, key);
    expect((await visit()).text).toMatch(
      /1 request refused since yesterday, by the search rate limit Requests came too fast/,
    );
    expect((await visit("/refusals")).text).toMatch(/9 Jan 2041 search rate limit .* 1 By key.*Production \S+ 2 1 /);
    const why = /08:30 UTC search rate limit 1 request a minute, with a burst of 2 1/;
    expect((await visit(`/refusals?id=${encodeURIComponent(`{"requestId":"${requestId}"}`)}`)).text).toMatch(why);
    expect((await visit(`/keys/${key.id}/refusals`)).text).toMatch(why);
  });

  it("is not told that a limit, or nothing, refused a request that its scopes did", async () => {
    const vendor = openVendor({ ...LLM, scopes: { search: ["POST /v1/search"] } });
    const { key, visit } = await vendor.customer({ scopes: ["search"] });
    const { body } = await key.chat();
    const lookUp = `/refusals?id=${body.requestId}`;
    expect(body.code).toBe("scope_not_allowed");
    for (const path of ["/refusals", `/keys/${key.id}/refusals`, lookUp])
      expect((await visit(path)).text).toMatch(/403 for a key's scopes or a 503 for a closed route/);
    await refusedOnce(vendor, key);
    expect((await visit(lookUp)).text).toMatch(/In that minute, its key was refused by .* may be something else/);
  });

  it.each([
    ["a function", () => ({ id: "user/1", org: "globex-fn" })],
    ["passthrough", "passthrough"],
  ])("whose callers come from %s sees what each has left, and can change none", async (_name, auth) => {
    const vendor = openVendor({ ...REST, auth, quotas: { credits: { per: "key", units: 100, every: "month" } } });
    await vendor.fetch("/v1/search", { json: {}, headers: { authorization: `Bearer ${uniqueName("theirs")}` } });
    await vendor.objects.idle();
    const id = vendor.forwarded.at(-1).headers.get("x-headgate-key-id");
    await storedObject("HEADGATE_KEY", decodeURIComponent(id)).runAlarmsFor(300_000);
    const link = await vendor.linkFor(auth === "passthrough" ? id : "globex-fn", { canManageKeys: true });
    const visitor = await vendor.follow(link);
    for (const path of ["", "/keys"]) expect((await visitor.visit(path)).text).toContain("95 units left of 100");
    const pages = await crawl(visitor);
    expect(pages.filter(({ status, path }) => status !== 200 || /new-key|rotate|revoke/.test(path))).toEqual([]);
  });

  it("is told which limit is used up, its own or a key's, and nothing of one that is only observed", async () => {
    const quotas = {
      credit: { per: "org", requests: 2, every: "never" },
      daily: { per: "key", requests: 2, every: "day" },
      trial: { per: "org", requests: 1, every: "day", mode: "observe" },
    };
    const vendor = openVendor({ ...REST, quotas });
    const { key, visit } = await vendor.customer();
    await inTurn(2, key.search);
    await pass(vendor, 30_000);
    const { text } = await visit();
    expect(text).toContain("Your prepaid balance is used up Requests that need it get 402. Only credit adds to it.");
    expect(text).toContain(
      "The daily quota of the key “Production” is used up Requests that need it get 429. Resets on 10 Jan 2041",
    );
    expect(text + (await visit("/usage")).text).not.toMatch(/trial|would have/i);
  });

  it("sees its overage, and the invoice for it", async () => {
    const tiers = { pro: { quotas: { credits: { included: 8, limit: 100, usdEach: 0.5 } } } };
    const { key, visit } = await openVendor({ ...REST, tiers }).customer({ tier: "pro" });
    await key.search();
    expect((await visit()).text).toContain("3 units left of 8 included");
    await key.search();
    expect((await visit()).text).toMatch(/0 units left of 8 included.*then \$0\.50 each up to 100\. 2 extra so far/);
    expect((await visit("/invoice")).text).toContain("Owed $1.00");
  });

  it("with no key yet can see every page, and make its first", async () => {
    const vendor = openVendor();
    const visitor = await vendor.follow(await vendor.linkFor(uniqueName("new"), { canManageKeys: true }));
    expect(new Set((await crawl(visitor)).map(({ status }) => status))).toEqual(new Set([200]));
    expect((await (await visitor.visit("/new-key")).submit({ name: "First" })).text).toContain("Copy the key now");
  });

  it("finds another organization's ids as unknown as made-up ones", async () => {
    const vendor = openVendor();
    const [{ visit, post, home }, { key }] = [await vendor.customer(), await vendor.customer()];
    const [{ receipt }, requestId] = [await key.chat(), await refusedOnce(vendor, key)];
    const { fields } = await visit("/new-key");
    const paths = ["", "/rotate", "/revoke", "/refusals", "/receipts", "/receipts.csv"].map(
      (rest) => `/keys/${key.id}${rest}`,
    );
    for (const path of [...paths, `/receipts/${receipt}`]) {
      const [theirs, madeUp] = [await visit(path), await visit(path.replace(key.id, `key_${"0".repeat(24)}`))];
      expect([theirs.status, theirs.html]).toEqual([404, madeUp.html]);
    }
    const [theirs, madeUp] = await Promise.all(
      [key.id, `key_${"0".repeat(24)}`].map((id) => visit(`/refusals?id=${requestId.replace(key.id, id)}`)),
    );
    expect([theirs.status, theirs.text.replace(key.id, `key_${"0".repeat(24)}`)]).toEqual([madeUp.status, madeUp.text]);
    expect(theirs.text).toContain("It names none of your keys");
    expect((await post(`${home}/keys/${key.id}/revoke`, fields)).status).toBe(404);
    expect((await key.chat()).status).toBe(200);
  });
});

describe("keys", () => {
  const secretIn = ({ html }) => /<pre id="secret">([^<]+)/.exec(html)?.[1];

  it("are made with scopes, rotated and revoked, in the name of the person", async () => {
    const vendor = openVendor();
    const { visit, org } = await vendor.customer();
    const statusOf = async (secret, method = "GET") => {
      jump(5000);
      return (await vendor.clientFor(secret).fetch("/v1/items", { method })).status;
    };
    const form = await visit("/new-key");
    expect((await form.submit({ name: " " })).invalid).toEqual(["name"]);
    const first = secretIn(await form.submit({ name: "CI", "scope.read": "on" }));
    expect([await statusOf(first), await statusOf(first, "POST")]).toEqual([200, 403]);
    const reloaded = await form.submit({ name: "CI", "scope.read": "on" });
    expect([reloaded.status, secretIn(reloaded)]).toEqual([409, undefined]);

    const [{ id }] = (await vendor.admin("GET", `/keys?org=${org}&q=CI`)).body.keys;
    const second = secretIn(await (await visit(`/keys/${id}/rotate`)).submit({ graceSeconds: "0" }));
    expect([await statusOf(first), await statusOf(second)]).toEqual([401, 200]);
    expect((await (await visit(`/keys/${id}/revoke`)).submit()).text).toContain("The key is revoked.");
    expect(await statusOf(second)).toBe(401);
    const { entries } = (await vendor.admin("GET", `/audit?subject=${id}`)).body;
    expect(entries.map(({ actor }) => actor)).toEqual(Array(3).fill(`Customer of ${org}: Ada, with a link from api`));
  });

  it("can be found and revoked while the organization's reads are used up", async () => {
    const { visit, key } = await openVendor().customer();
    await inTurn(101, () => visit("/usage"));
    expect((await visit()).status).toBe(429);
    expect((await visit("/keys")).html).toContain(`/keys/${key.id}"`);
    expect((await visit(`/keys/${key.id}`)).html).toContain("/revoke");
    await inTurn(101, () => visit("/keys"));
    expect((await (await visit(`/keys/${key.id}/revoke`)).submit()).text).toContain("The key is revoked.");
    jump(5000);
    expect((await key.chat()).status).toBe(401);
  });

  it("are offered only with the scopes, and in the number, that the customer may have", async () => {
    const { visit } = await openVendor({ ...LLM, portal: { maxKeys: 2 } }).customer({ scopes: ["read"] });
    const [form, stale] = [await visit("/new-key"), await visit("/new-key")];
    expect(Object.keys(form.fields).filter((name) => name.startsWith("scope."))).toEqual(["scope.read"]);
    const forged = await form.submit({ name: "Wider", "scope.chat": "on" });
    expect([forged.status, secretIn(forged)]).toEqual([400, undefined]);
    expect(secretIn(await form.submit({ name: "Second" }))).toMatch(/^acme_/);
    expect(await stale.submit({ name: "Third" })).toMatchObject({
      status: 409,
      text: expect.stringContaining("Revoke one"),
    });
    const list = await visit("/keys");
    expect([list.html.includes("/new-key"), list.text]).toEqual([false, expect.stringContaining("2 keys")]);
    expect((await visit("/new-key")).path).toBe(list.path);
  });

  it.each([
    ["a link that does not allow it", { canManageKeys: false }, {}],
    ["a suspension", {}, { suspended: true }],
  ])("can be seen and not changed under %s", async (_name, link, patch) => {
    const vendor = openVendor();
    const visitor = await vendor.customer(link);
    const { org, key, home, post, visit } = visitor;
    await vendor.admin("PATCH", `/orgs/${org}`, patch);
    const pages = await crawl(visitor);
    expect(pages.filter(({ status, path }) => status !== 200 || /new-key|rotate|revoke/.test(path))).toEqual([]);
    expect(pages[0].text.includes("This account is suspended")).toBe("suspended" in patch);
    const fields = { ...(await visit()).fields, name: "More", graceSeconds: "0" };
    for (const path of ["/new-key", `/keys/${key.id}/rotate`, `/keys/${key.id}/revoke`])
      expect((await post(home + path, fields)).status).toBe(403);
    expect((await vendor.admin("GET", `/keys?org=${org}`)).body.keys).toMatchObject([{ revokedAt: null }]);
  });
});

describe("a file", () => {
  it("of receipts or of the invoice adds up to what was charged, and keeps text as text", async () => {
    const vendor = openVendor();
    const { key, visit } = await vendor.customer({ org: uniqueName("=1+1") });
    const { receipt } = await key.chat();
    await key.chat();
    await vendor.admin("POST", `/receipts/${receipt}/refund`, { usd: 0.25, note: "A difficult customer" });
    for (const [path, name] of [
      ["/receipts.csv", "receipts-2040-10-12-to-2041-01-09"],
      [`/keys/${key.id}/receipts.csv`, "receipts-2040-10-12-to-2041-01-09"],
      ["/receipts.csv?from=2041-01-09T00:00:00Z", "receipts-2041-01-09T000000Z-to-2041-01-09"],
      ["/invoice.csv", "invoice-2041-01"],
    ]) {
      const { html: file, headers } = await visit(path);
      const rows = rowsOf(file);
      expect(headers.get("content-disposition")).toBe(`attachment; filename="acme-${name}.csv"`);
      expect(rows.reduce((sum, { usd }) => sum + Number(usd), 0)).toBe(1.75);
      expect(rows[0].org).toBe(`'${key.org}`);
      expect(file).not.toMatch(/cost|difficult/);
    }
    expect((await visit("/receipts?from=2041-01-09&to=2041-01-01")).invalid).toEqual(["to"]);
    expect((await visit(`/receipts?model=X-Acme-Receipt:+${receipt}`)).text).toMatch(
      /Charged \$1\.00.*Refunded \$0\.25/,
    );
  });

  it("that cannot hold every receipt says so, and leads to the rest", async () => {
    const { key, visit, open } = await openVendor({ ...REST, quotas: {} }).customer();
    const made = await inTurn(25, () => key.search().finally(() => jump(1000)));
    // Pages of one receipt reach the bound of a file without ten thousand calls.
    const { receipts } = Key.prototype;
    vi.spyOn(Key.prototype, "receipts").mockImplementation(function (query) {
      return receipts.call(this, { ...query, limit: 1 });
    });
    const first = await visit("/receipts.csv");
    const rows = rowsOf(first.html);
    expect(first.headers.get("content-disposition")).toContain("-part.csv");
    expect(rows.at(-1)).toMatchObject({ type: "note", note: expect.stringContaining("only a part") });
    const rest = rowsOf((await open(/https:\S+/.exec(rows.at(-1).note)[0])).html);
    expect([...rows.slice(0, -1), ...rest].map(({ receipt }) => receipt)).toEqual(
      made.map(({ receipt }) => receipt).reverse(),
    );
  });
});

describe("its words", () => {
  const shownOn = ({ html, headers }) =>
    `${html.replace(/ (?:class|placeholder)=/g, " ")} ${headers.get("content-disposition")} ${headers.get("set-cookie")}`;

  it("never name what runs the API, on any page or when anything fails", async () => {
    captureLogs();
    const vendor = openVendor({ ...LLM, hourly: {}, streams: {}, webhooks: {}, tiers: { pro: {} } });
    const visitor = await vendor.customer();
    const { key, org, visit, open, home, post } = visitor;
    await vendor.admin("PATCH", `/orgs/${org}`, { tier: "pro" });
    await key.chat();
    const paths = [
      "/nowhere",
      "/receipts/rcpt_1",
      "/refusals?id=x",
      `/refusals?id=${await refusedOnce(vendor, key)}`,
      "/invoice?month=1",
    ];
    const pages = [...(await crawl(visitor)), ...(await Promise.all(paths.map((path) => visit(path))))];
    pages.push(
      await open("/_portal"),
      await open("/_portal/open"),
      await post(`${home}/new-key`, { name: "x".repeat(1e5) }),
    );
    const form = await visit("/new-key");
    pages.push(await form.submit({ name: "One" }), await form.submit({ name: "One" }));
    const outages = [];
    for (const binding of ["HEADGATE_REGISTRY", "HEADGATE_ORGANIZATION"]) {
      vendor.objects.fail(binding, "throw");
      outages.push(await visit("/usage"), await form.submit({ name: "Two" }));
    }
    const closed = await openVendor(LLM, { env: { ADMIN_TOKEN: "" } }).fetch(home);
    outages.push({ status: closed.status, headers: closed.headers, html: await closed.text() });

    expect(outages.map(({ status }) => status)).toEqual(Array(5).fill(503));
    expect(pages.length).toBeGreaterThan(20);
    // The invoice's file has the columns that scripts know.
    for (const page of [...pages, ...outages])
      expect(shownOn(page).replace(",tier,", ""), page.path).not.toMatch(INTERNALS);
    for (const asset of ["page.css", "page.js", "icon.svg"])
      expect((await open(`/_portal/${asset}`)).html).not.toMatch(/headgate|console/i);
  });

  it("have no models or dollars for a REST API that has none", async () => {
    const visitor = await openVendor(REST).customer();
    await visitor.key.search();
    const pages = await crawl(visitor);
    expect(pages[0].text).toContain("95 units left of 100");
    expect(pages.map(({ path }) => path)).toContain(`${visitor.home}/receipts.csv`);
    for (const { text, path } of pages) expect(text, path).not.toMatch(/model|token|\$|usd|dollar|spend|invoice/i);
  });
});

it("costs the same among 10,000 organizations as among 100", async () => {
  const vendor = openVendor();
  const visitor = await vendor.customer({ org: uniqueName("m") });
  await visitor.key.chat();
  await refusedOnce(vendor, visitor.key);
  const registry = storedObject("HEADGATE_REGISTRY", "registry");
  const exec = await registry.inside(({ sql }) => vi.spyOn(Object.getPrototypeOf(sql), "exec"));
  const paths = (await crawl(visitor)).map(({ path }) => path);

  /** Each of the others is a copy of this customer's rows, with a name before or after its own. */
  async function costsAmong(from, to) {
    await registry.inside(({ sql }) => {
      for (const table of ["orgs", "keys", "usage_days", "usage_months"]) {
        const columns = sql
          .exec("SELECT name FROM pragma_table_info(?) WHERE name != 'seq'", table)
          .toArray()
          .map(({ name }) => name);
        const own = (name) =>
          /^(?:org|id|key_id|search|pk)$/.test(name) ? `iif(${name} = '', '', iif(i % 2, 'a', 'z') || i)` : name;
        const { rowsWritten } = sql.exec(
          `WITH RECURSIVE n (i) AS (SELECT ${from} UNION ALL SELECT i + 1 FROM n WHERE i < ${to})
           INSERT INTO ${table} (${columns}) SELECT ${columns.map(own)} FROM n, ${table} WHERE org = ?`,
          visitor.org,
        );
        expect(rowsWritten).toBeGreaterThan(to - from);
      }
    });
    const costs = {};
    for (const path of paths) {
      exec.mockClear();
      vendor.objects.calls.length = 0;
      expect((await visitor.open(path)).status).toBe(200);
      const rows = await registry.inside(() => exec.mock.results.reduce((sum, { value }) => sum + value.rowsRead, 0));
      costs[path.replace(visitor.home, "")] = { calls: vendor.objects.calls.length, rows };
    }
    return costs;
  }
  const few = await costsAmong(1, 100);
  expect(few[""].rows).toBeGreaterThan(0);
  expect(await costsAmong(101, 10_000)).toEqual(few);
});
