import { parse } from "csv-parse/sync";
import { afterAll, beforeAll, expect, it } from "vitest";
import { type Stage, startStage } from "../e2e/harness/stage.ts";
import { cliFor } from "./run.ts";

const policy = {
  importedKeys: true,
  units: {
    search: { each: 5, routes: ["POST /v1/search"] },
    rows: { each: 40, receipts: true, routes: ["POST /v1/exports"] },
  },
  quotas: { credits: { per: "org", units: 1000, every: "month" }, pack: { per: "key", units: null, every: "never" } },
  tiers: { pro: { quotas: { credits: { included: 100, limit: 500, usdEach: 0.001 } } } },
};

let stage: Stage;
const { run } = cliFor(() => stage);

async function printed(command: string, input?: string) {
  const { status, stdout, stderr } = await run(command.split(" "), { input });
  expect(status, stderr).toBe(0);
  return stdout;
}

async function post({ headers }, path) {
  const response = await fetch(stage.url + path, { method: "POST", headers });
  await response.text();
  return response.headers.get("x-acme-receipt");
}

beforeAll(async () => {
  stage = await startStage({ policy, answer: (call) => call.json({}) });
});
afterAll(() => stage[Symbol.asyncDispose]());

it("shows, refunds and corrects units, and its CSV adds up with the new columns last", async () => {
  const key = await stage.createKey({ org: "one" });
  const [receipt] = [await post(key, "/v1/exports"), await post(key, "/v1/exports"), await post(key, "/v1/search")];
  expect(await printed(`receipts refund ${receipt}`)).toMatch(/^Refunded 40 units to one.*Kind of unit +rows/s);
  expect(await printed(`keys adjust ${key.id} --units -3 --requests 2`)).toContain("42 / 1,000 units a month");
  expect(await printed("receipts list --org one")).toMatch(
    /^AT +RECEIPT +KIND OF UNIT +CHARGED +REFUNDED.* rows +40 units +40 units.*: 80 units before/s,
  );

  const { stdout, stderr } = await run("receipts list --org one --csv".split(" "));
  expect([
    stderr,
    ...parse(stdout, { columns: true }).map(({ type, kind, units }) => `${type} ${kind} ${units}`),
  ]).toEqual(["", "call rows 40", "call rows 40", "refund  -40", "adjustment  -3", "calls search 5"]);
  expect(await printed("usage --by org --org one --csv")).toBe(
    "org,requests,tokens,refusals,observed,usd,units\none,5,0,0,0,0,42\n",
  );
  expect(await printed(`usage ${key.id}`)).toMatch(/ORG +REQUESTS +REFUSALS +OBSERVED +UNITS\n/);
  expect(await printed("usage --by kind --org one --csv")).toBe(
    "kind,units\nrows,80\nsearch,5\n(adjustments),-3\n(refunds),-40\n",
  );
});

it("imports use so far, and changes one part of an amount with overage at a time", async () => {
  const file = "key,org,plan,Units used,Requests used\nlegacy-7f3a9c21,two,Pro,120,30\n";
  await printed("keys import -", file);
  expect(await printed("keys import -", file.replace("120", "130"))).toContain("Used units: 120 → 130.");
  expect(await printed("orgs update two --quota credits.limit=2k")).toContain(
    "130 / 100 units a month, then $0.001 each up to 2,000, 30 in overage",
  );
  expect(await printed("orgs update two --quota credits=none --quota credits.usdEach=0.0000005")).toContain(
    "130 / 100 units a month, then $0.0000005 each, 30 in overage",
  );
  expect((await run("orgs update two --quota credits.limit=50".split(" "))).stderr).toContain(
    "--quota credits.limit must be at least the 100 that are included",
  );
  expect(await printed("orgs update two --quota credits=300")).toContain("130 / 300 units a month, shared");
});

it("adds credit to a balance of units", async () => {
  const key = await stage.createKey({ org: "three", quotas: { pack: 0 } });
  expect(await printed(`keys credit ${key.id} --quota pack --amount 5kunits`)).toContain("0 / 5,000 units prepaid");
});
