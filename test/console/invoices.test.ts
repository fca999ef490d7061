import { expect, test } from "vitest";
import { jump, useStoppedClock } from "../support/clock.ts";
import { DAY } from "../support/keys.ts";
import { credits, UNITS } from "../support/units.ts";
import { withKey } from "./browser.ts";

useStoppedClock();

const POLICY = { units: UNITS, quotas: credits({ included: 2, usdEach: 0.5 }), tiers: { pro: {} } };

const linkIn = ({ html }, pattern) => new RegExp(`href="([^"]*${pattern})"`).exec(html)[1];

test("an organization's page leads to its open invoice, and the list of a month to its closed one", async () => {
  const { key, open, signIn, objects } = await withKey({ org: "<b>globex</b>", tier: "pro" }, POLICY);
  await (await key.fetch("/v1/search", { method: "POST" })).text();

  const running = await open(linkIn(await open(`/_headgate/orgs/${encodeURIComponent(key.org)}`), "/invoice"));
  expect(running.text).toContain("<b>globex</b> Invoice for January 2041 Open");
  expect(running.text).toContain("Plan no tier, then pro from 2041-01-09 Total $1.50 Prepaid $0.00 Owed $1.50");
  expect(running.text).toContain("search 5 units $0.00 credits overage 3 units $0.50 each $1.50");

  jump(30 * DAY);
  await signIn();
  const list = await open(`${linkIn(await open("/_headgate/orgs"), "/invoices")}?month=2041-01`);
  expect(list.text).toMatch(/<b>globex<\/b> 1 Jan 2041 to 31 Jan 2041 pro Closed \$0\.00 \$1\.50/);
  expect((await open(linkIn(list, "/invoice\\?month=2041-01"))).text).toContain("January 2041 Closed");

  objects.fail("HEADGATE_KEY", "throw");
  expect((await open(running.path)).text).toContain("do not bill from these figures");
  objects.fail("HEADGATE_ORGANIZATION", "throw");
  expect((await open(list.path)).text).toContain("These could not be read just now: <b>globex</b>.");
  expect((await open("/_headgate/invoices?month=soon")).status).toBe(400);
});
