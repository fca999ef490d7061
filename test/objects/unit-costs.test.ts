import { expect, it } from "vitest";
import { jump, useStoppedClock } from "../support/clock.ts";
import { SECOND } from "../support/keys.ts";
import { credits, openUnits } from "../support/units.ts";

useStoppedClock();

const changesIn = (object) => object.inside(({ sql }) => sql.exec("SELECT total_changes() AS rows").one().rows);

const REQUESTS = { credits: { per: "org", requests: 1000, every: "month" } };
const BY_REQUEST = { policy: { units: undefined } };
const NARROW = {
  policy: { units: undefined, scopes: { search: ["POST /v1/search"] } },
  scopes: ["search"],
  addresses: ["2001:db8::/32", "192.0.2.0/24"],
};

const RESERVES = ["KEY reserve", "ORGANIZATION reserve"];
const COUNTED = { calls: RESERVES, rows: [1, 1] };
const GIVEN_BACK = { calls: [...RESERVES, "KEY end", "ORGANIZATION end"], rows: [3, 3] };

it.each([
  ["a request under a quota of requests", REQUESTS, BY_REQUEST, "/v1/search", COUNTED],
  ["one by a key with scopes and address ranges", REQUESTS, NARROW, "/v1/search", COUNTED],
  ["one with fixed units", credits(1000), {}, "/v1/search", COUNTED],
  ["one past the included amount", credits({ included: 1, usdEach: 0.001 }), {}, "/v1/search", COUNTED],
  ["a 500 under a quota of requests", REQUESTS, BY_REQUEST, "/v1/search?status=500", GIVEN_BACK],
  ["a 500 with fixed units", credits(1000), {}, "/v1/search?status=500", GIVEN_BACK],
  // The key also calls its organization, to post the receipt.
  [
    "one with stated units",
    credits(1000),
    {},
    "/v1/exports?units=5",
    { calls: [...RESERVES, "KEY end"], rows: [5, 3] },
  ],
])("the Worker's calls, and the rows of the key and its organization, for %s", async (_, quotas, setUp, path, cost) => {
  const key = await openUnits(quotas, setUp);
  const send = () => key.fetch(path, { method: "POST", headers: { "cf-connecting-ip": "192.0.2.7" } });
  const rowsSoFar = async () => {
    await key.objects.idle();
    return [await changesIn(key.keyObject), await changesIn(key.orgObject)];
  };
  await (await send()).text();
  const before = await rowsSoFar();
  jump(SECOND);
  key.objects.calls.length = 0;
  const response = await send();
  await response.text();
  const rows = (await rowsSoFar()).map((count, index) => count - before[index]);
  const calls = key.objects.calls.map(({ binding, method }) => `${binding.slice(9)} ${method}`);
  expect(response.status).toBe(path.endsWith("500") ? 500 : 200);
  expect({ calls, rows }).toEqual(cost);
});
