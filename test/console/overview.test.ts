import { runDurableObjectAlarm } from "cloudflare:test";
import { describe, expect, it } from "vitest";
import { jump, useStoppedClock } from "../support/clock.ts";
import { MINUTE } from "../support/keys.ts";
import { chargingOrigin, chatOf, METERING } from "../support/quotas.ts";
import { storedObject } from "../support/storage.ts";
import { signedInConsole } from "./browser.ts";

useStoppedClock();

describe("the overview", () => {
  it("is the first page, and says that an empty deployment is empty", async () => {
    const { open } = await signedInConsole();
    const { status, text } = await open("/_headgate");
    expect(status).toBe(200);
    expect(text).toMatch(/^ Overview .*Create a key.*No requests in this period.*Nobody has used 80%/);
    expect((await open("/_headgate/orgs")).text).toContain("No organizations yet");
    expect((await open("/_headgate/usage")).text).toContain("Nothing was used");
    expect((await open("/_headgate/?q=acme&cursor=7")).path).toBe("/_headgate/keys?q=acme&cursor=7");
  });

  it("speaks of no spend, model or limit under a families-only policy", async () => {
    const { open } = await signedInConsole({ families: { reads: { routes: ["GET /*"] } } });
    expect((await open("/_headgate/")).text).not.toMatch(/Spend|Top models|near a limit/);
  });

  it("shows the heaviest and the blocked, and every link of it opens", async () => {
    const { open, createKey } = await signedInConsole(
      { ...METERING, hourly: { limit: 1 } },
      { origin: chargingOrigin },
    );
    const key = await createKey({ name: "<Batch>", org: "R&D / Labs" });
    await key.fetch("/v1/chat", { json: chatOf(2_500_000) });
    jump(5 * MINUTE);
    await runDurableObjectAlarm(storedObject("HEADGATE_KEY", key.id).stub());

    const { text, html } = await open("/_headgate/");
    expect(text).toContain("<Batch> R&D / Labs Blocked Hourly limit 1 of 1");
    expect(text).toMatch(/Top organizations.* R&D \/ Labs \$2.50 Top keys.* \$2.50 Top models.* small \$2.50/);
    for (const [, href] of html.matchAll(/<a [^>]*href="(\/[^"]+)"/g)) {
      const [path, anchor] = href.replaceAll("&amp;", "&").split("#");
      const page = await open(path);
      expect(page.status, path).toBe(200);
      if (anchor) expect(page.html).toContain(`id="${anchor}"`);
    }
    expect((await open("/_headgate/keys?state=blocked&sort=usd")).text).toMatch(/<Batch>.* Blocked .*\$2.50/);
    expect((await open("/_headgate/usage?from=2041-02-01&to=2041-01-01")).invalid).toEqual(["to"]);
  });
});

describe("an organization's name", () => {
  it.each(["globex corp", "Glboex Corp", "Globex-Corp.", "Globex", "Glóbex Crop"])(
    "typed as %s opens no page and saves no form, and offers the real one",
    async (typed) => {
      const { open, post, createKey, admin } = await signedInConsole();
      await createKey({ org: "Globex Corp" });
      await createKey({ org: "Initech" });
      const { formSecret } = (await open("/_headgate/")).fields;
      const path = `/_headgate/orgs/${encodeURIComponent(typed)}`;
      const page = await open(path);
      expect(page.status).toBe(404);
      expect(page.text).toMatch(/There is no organization of this name. Did you mean this one\? Globex Corp For a new/);
      for (const action of ["", "/suspend", "/webhooks", "/raise"]) {
        expect((await post(path + action, { formSecret, tier: "pro", ids: "a" })).text).toContain("Nothing was saved");
      }
      expect((await admin("GET", `/orgs/${typed}`)).body).toMatchObject({ revision: 0, webhookIds: [] });
    },
  );

  it("that is new, but like a known one, is questioned once when a key is made or moved", async () => {
    const { open, createKey, admin } = await signedInConsole();
    const { id } = await createKey({ org: "Wonka" });
    for (const [path, org, done] of [
      ["new-key", "wonka", "Key created"],
      [`keys/${id}/move`, "Wnoka", "The key is moved"],
    ]) {
      const asked = await (await open(`/_headgate/${path}`)).submit({ name: "CI", org });
      expect(asked.text).toContain("Did you mean “Wonka”?");
      expect((await admin("GET", `/keys?org=${org}`)).body.keys).toEqual([]);
      expect((await asked.submit()).text).toContain(done);
    }
  });

  it("can be set up on purpose, and given buckets of its own", async () => {
    const { open, admin } = await signedInConsole();
    const made = await (await open("/_headgate/orgs/Newcomer")).submit({ setUp: "yes" });
    expect(made.text).toContain("The organization is set up.");
    expect((await made.submit({ "families.search.burst": "1,000" })).text).toContain("Saved.");
    expect((await admin("GET", "/orgs/Newcomer")).body.overrides).toEqual({ families: { search: { burst: 1000 } } });
    expect((await open("/_headgate/keys?q=newcom")).text).toContain("Organizations that match Newcomer");
    for (const list of ["keys", "orgs"]) {
      expect((await open(`/_headgate/${list}?q=newcmoer`)).text).toContain("Did you mean this one? Newcomer");
    }
  });
});

it("finds a key by a header of any length", async () => {
  const { open, createKey } = await signedInConsole();
  const { id, pk } = await createKey({ name: "Sought" });
  const policies = Array.from({ length: 12 }, (_, n) => `"quota-${n}";q=100;w=60;pk=:${pk}:`);
  for (const q of [`RateLimit-Policy: ${policies.join(", ")}`, `X-Headgate-Key-Id: ${id}`]) {
    expect((await open(`/_headgate/keys?${new URLSearchParams({ q })}`)).text).toContain("Sought");
  }
});
