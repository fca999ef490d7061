import { afterAll, beforeAll, describe, expect, it } from "vitest";
import { sha256Hex } from "../../src/wire/digest.ts";
import { CHAT_BUDGET, chatCall, chatReply } from "../e2e/harness/chat.ts";
import { outcome } from "../e2e/harness/client.ts";
import { type Stage, startStage } from "../e2e/harness/stage.ts";
import { cliFor, folderWith } from "./run.ts";

const policy = {
  importedKeys: true,
  families: { reads: { burst: 3, perMinute: 1, routes: ["GET /*"] } },
  hourly: {},
  budget: CHAT_BUDGET,
  streams: {},
  webhooks: {},
  tiers: { pro: { hourly: { limit: 9000 } } },
};

let stage: Stage;
const { run, json } = cliFor(() => stage);
const use = (key: string) => outcome(stage.send("/v1/things", { headers: { authorization: `Bearer ${key}` } }));

beforeAll(async () => {
  stage = await startStage({ policy, answer: (call) => call.json(chatReply(120)) });
});
afterAll(() => stage[Symbol.asyncDispose]());

describe("keys", () => {
  it("issues a key that works, rotates it, and revokes it without a prompt", async () => {
    const created = await run(["keys", "create", "--name", "Production", "--org", "acme", "--token-budget", "2M"]);
    const [key = ""] = created.stdout.split("\n");
    expect(created.stdout).toMatch(/Tokens +0 \/ 2,000,000/);

    const { id, key: next } = await json(["keys", "rotate", key, "--grace", "1h"]);
    expect([await use(key), await use(next)]).toEqual([200, 200]);

    expect(await run(["keys", "revoke", id])).toEqual({
      status: 0,
      stdout: `Revoked ${id} (Production).\n`,
      stderr: "",
    });
    expect(await use(next)).toBe("invalid_api_key");
    expect(await run(["keys", "update", id, "--name", "Back"])).toMatchObject({
      status: 1,
      stderr: expect.stringContaining("revoked"),
    });
  });

  it("shows why a key is refused, and resets it", async () => {
    const { id, key } = await stage.createKey({ hourlyLimit: 3 });
    for (let sent = 0; sent < 3; sent++) await use(key);
    const { stdout } = await run(["keys", "show", id]);
    expect(stdout).toMatch(/This hour +3 \/ 3 requests an hour, REACHED/);
    expect(stdout).toMatch(/reads +0 +3 +1 +EMPTY/);

    expect(await json(["keys", "reset", id, "--window"])).toMatchObject({
      hourly: { used: 0 },
      buckets: [{ remaining: 0 }, {}],
    });
    await json(["keys", "reset", id]);
    expect(await use(key)).toBe(200);
  });

  it("changes limits for good, for a time, and back", async () => {
    const { id } = await stage.createKey();
    const update = (options: string) => json(["keys", "update", id, ...options.split(" ")]);
    expect(
      await update("--tier pro --token-budget none --family reads=50/600 --family default=/7 --expires 2099-01-31"),
    ).toMatchObject({
      hourlyLimit: 9000,
      tokenBudget: null,
      expiresAt: "2099-01-31T00:00:00.000Z",
      overrides: { families: { reads: { burst: 50, perMinute: 600 }, default: { perMinute: 7 } } },
    });
    expect(await update("--hourly-limit 20,000 --until 24h")).toMatchObject({
      hourlyLimit: 20_000,
      temporary: [{ hourlyLimit: 20_000 }],
    });
    const restored = await update(
      "--end-temporary --tier inherit --token-budget inherit --family reads=inherit --family default=/inherit --expires never",
    );
    expect(restored).toMatchObject({ hourlyLimit: 1000, tokenBudget: 5_000_000, expiresAt: null, temporary: [] });
    expect(restored.overrides).toEqual({});
  });

  it("keeps a name as text, in a table and in JSON", async () => {
    const name = "evil\u202egnp.exe";
    const { org } = await stage.createKey({ name });
    const { stdout } = await run(["keys", "list", "--org", org]);
    expect(stdout).toContain("evil\\u202egnp.exe");
    const asJson = await run(["keys", "list", "--search", "evil", "--json"]);
    expect(asJson.stdout).not.toContain("\u202e");
    expect(JSON.parse(asJson.stdout).keys).toMatchObject([{ name }]);
  });

  it.each([
    [4, "No key has this id", "keys show key_000000000000000000000000"],
    [2, "--hourly-limit must be a whole number from 1 to 1,000,000", "keys create --name n --org o --hourly-limit 0"],
    [2, "--tier is not a tier of the policy, which has: pro", "keys create --name n --org o --tier gold"],
    [2, "required option '--org <org>'", "keys create --name n"],
    [2, "Name something to change", "keys update key_1"],
    [2, "must be a duration", "keys rotate key_1 --grace 60"],
    [2, '".." is not a name', "keys revoke .."],
    [2, "or --none", "orgs set-webhooks acme"],
    [2, "does not look like an id", "orgs set-webhooks acme https://hooks.example/in"],
    [2, "--days must be a whole number from 1 to 30", "observed --days 31"],
    [2, "--from must not be after", "usage --from 2027-02-01 --to 2027-01-01"],
  ])("exits with %i and says %j", async (status, message, command) => {
    expect(await run(command.split(" "))).toEqual({ status, stdout: "", stderr: expect.stringContaining(message) });
  });

  it("exits with 3 for a wrong admin token", async () => {
    const result = await run(["keys", "list"], { env: { HEADGATE_ADMIN_TOKEN: "wrong" } });
    expect(result).toMatchObject({ status: 3, stderr: expect.stringContaining("Check HEADGATE_ADMIN_TOKEN") });
  });
});

describe("keys import", () => {
  it("checks, imports, and runs again with no second effect", async () => {
    const keys = ["legacy-key-0001", "legacy-key-0002", "legacy-key-0003"];
    const cwd = folderWith({
      "keys.csv": `\ufeffOur keys\r\n\r\nAPI Key;Customer;Plan;Tokens used;Owner\r\n${keys[0]};old;pro;1.200;Ann\r\n${keys[1]};old;gold;;\r\n${keys[2]};old;;1,23E+15;\r\n`,
    });
    const dry = await run(["keys", "import", "keys.csv", "--dry-run"], { cwd });
    expect(dry.status).toBe(1);
    expect(dry.stdout.split("\n")).toEqual([
      "Line 5: Plan is not a tier of the policy, which has: pro.",
      expect.stringContaining("Line 6: Tokens used is 1,23E+15"),
      "Dry run: 1 to import, 0 already there, 2 refused.",
      "",
    ]);
    expect(dry.stderr).toContain('Ignoring "Owner"');
    expect((await json(["keys", "list", "--org", "old"])).keys).toEqual([]);

    const first = await run(["keys", "import", "keys.csv"], { cwd });
    const second = await run(["keys", "import", "keys.csv", "--json"], { cwd });
    expect(first.stdout).toContain("1 imported, 0 already there, 2 refused.");
    expect(JSON.parse(second.stdout)).toMatchObject({ created: 0, existing: 1, failed: 2 });
    expect((await json(["keys", "list", "--org", "old"])).keys).toMatchObject([
      { tier: "pro", budget: { used: 1200 } },
    ]);
    expect(await use("legacy-key-0001")).toBe(200);
    expect(JSON.stringify([dry, first, second])).not.toContain("legacy-key");
  });

  it("lists what a second import changes, and then changes it", async () => {
    const file = (...rows: string[]) => ({ input: ["token,customer,plan,status,usage", ...rows].join("\n") });
    const first = file("again-key-0001,again,,active,5", "again-key-0002,again,Pro,trialing,");
    const [a, b] = (await json(["keys", "import", "-"], first)).rows.map(({ id }: { id: string }) => id);
    const second = file("again-key-0001,again,Pro,active,9", "again-key-0002,,,canceled,", "again-key-0003,,,unpaid,");

    expect((await run(["keys", "import", "-", "--dry-run"], second)).stdout.split("\n")).toEqual([
      `Line 2: would change ${a}. Tier: not set → pro; Used tokens: 5 → 9.`,
      `Line 3: would revoke ${b}.`,
      "Dry run: 0 to import, 1 to update, 1 to revoke, 0 already there, 1 skipped as no longer in use, 0 refused.",
      "",
    ]);
    expect(await json(["keys", "import", "-"], second)).toMatchObject({ updated: 1, revoked: 1, skipped: 1 });
    expect([await use("again-key-0001"), await use("again-key-0002")]).toEqual([200, "invalid_api_key"]);
    expect((await run(["keys", "import", "-"], first)).stdout).toContain(
      `${b} is in use in the file, but stays revoked`,
    );
  });

  it("imports more than a batch from standard input, finds a duplicate across batches, and lists them in pages", async () => {
    const digests = Array.from({ length: 520 }, (_, index) => sha256Hex(`bulk-${index}`));
    const input = ["sha256", ...digests, digests[0]].join("\r");
    const { stdout, stderr } = await run(["keys", "import", "-", "--org", "bulk"], { input });
    expect(stdout).toBe("Line 522: the row repeats line 2.\n520 imported, 0 already there, 1 refused.\n");
    expect(stderr).toContain("Sent 500 of 520\nSent 520 of 520\n");

    const some = await json(["keys", "list", "--org", "bulk", "--limit", "130"]);
    expect([new Set(some.keys.map((key: { id: string }) => key.id)).size, some.hasMore]).toEqual([130, true]);
  });

  it("refuses text that is not UTF-8, unless its encoding is named", async () => {
    const input = Buffer.from("key,org,name\nlatin-key-0001,latin,Zoë", "latin1");
    expect(await run(["keys", "import", "-"], { input })).toMatchObject({
      status: 1,
      stderr: expect.stringContaining("CSV UTF-8"),
    });
    await json(["keys", "import", "-", "--encoding", "windows-1252"], { input });
    expect((await json(["keys", "list", "--org", "latin"])).keys).toMatchObject([{ name: "Zoë" }]);
  });
});

it("changes an organization and its webhook ids, and says who did in the audit log", async () => {
  const org = "Müller & Söhne/EU?";
  const env = { HEADGATE_ACTOR: "Zoë" };
  await json(["orgs", "update", org, "--tier", "pro", "--reset-day", "15", "--max-streams", "9"], { env });
  await json(["orgs", "set-webhooks", org, "wh_1,", "wh_2,wh_1"], { env });
  expect((await run(["orgs", "show", org])).stdout).toMatch(
    /Tier +pro\nReset day +15\nOpen streams +0 \/ 9 .*\nWebhooks +2 \/ 20\n +wh_1\n +wh_2/,
  );
  expect(await json(["audit", org])).toMatchObject({
    entries: [{ action: "org.webhooks", actor: expect.stringMatching(/^Zoë \(cli\)/) }, { details: { resetDay: 15 } }],
  });
  expect(await json(["orgs", "set-webhooks", org, "--none"])).toMatchObject({ org, webhookIds: [] });
  expect(await json(["orgs", "update", org, "--max-streams", "inherit"])).toMatchObject({ maxStreams: 5 });
});

it("adds an admin, holds them to their role, logs their changes by name, and removes them", async () => {
  const [token] = (await run(["admins", "create", "--name", "Dana", "--role", "support"])).stdout.split("\n");
  const env = { HEADGATE_ADMIN_TOKEN: token, HEADGATE_ACTOR: "Somebody else" };
  const { id } = await stage.createKey({ hourlyLimit: 10 });
  await json(["keys", "update", id, "--hourly-limit", "5k"], { env });
  expect((await run(["audit", id])).stdout).toMatch(/ Dana +key\.update +key_\w+ +Hourly limit: 10 → 5,000\n/);
  expect((await run(["audit", id, "--csv"])).stdout).toContain('""hourlyLimit"":{""from"":10,""to"":5000}');
  expect(await run(["admins", "list"], { env })).toMatchObject({ status: 3, stderr: expect.stringContaining("owner") });

  const [adminId] = /admin_\w+(?= +Dana +support)/.exec((await run(["admins", "list"])).stdout) ?? [""];
  expect((await run(["admins", "remove", adminId])).stdout).toBe(`Removed ${adminId} (Dana).\n`);
  expect((await run(["admins", "remove", adminId])).status).toBe(4);
  expect((await run(["keys", "show", id], { env })).status).toBe(3);
});

it("confines a token to an organization, and makes no call with it", async () => {
  const { org } = await stage.createKey({});
  const { token } = await json(["admins", "create", "--name", "Ann", "--role", "viewer", "--org", org]);
  expect((await run(["admins", "list"])).stdout).toMatch(new RegExp(`Ann +viewer .* ${org}\\n`));
  const refused = await run(["keys", "list"], { env: { HEADGATE_ADMIN_TOKEN: token } });
  expect(refused).toMatchObject({ status: 2, stderr: expect.stringContaining("confined to an organization") });
});

it("exports usage as CSV in which a name is no formula", async () => {
  const { id, org, headers } = await stage.createKey({ name: "=SUM(1,2)" });
  for (let sent = 0; sent < 2; sent++) await outcome(stage.send("/v1/chat", chatCall({}, headers)));
  const since = ["--from", "2020-01-01"];
  expect((await run(["usage", "--org", org, ...since, "--total", "--csv"])).stdout).toBe(
    `id,name,org,requests,tokens,refusals,observed\n${id},"'=SUM(1,2)",${org},2,240,0,0\n`,
  );
  expect((await run(["usage", id, ...since])).stdout).toMatch(new RegExp(`^DATE +ID.*\\n\\d{4}-\\d\\d-\\d\\d +${id}`));
  expect(await json(["usage", id, "--month", "2024-02"])).toMatchObject({
    to: "2024-02-29",
    keys: [{ total: { tokens: 0 }, days: [] }],
  });
});

it("shows who observe mode would have refused, and the limits that would have refused nobody", async () => {
  const { id, key, org } = await stage.createKey({ name: "Eager", mode: "observe", hourlyLimit: 2 });
  for (let sent = 0; sent < 5; sent++) expect(await use(key)).toBe(200);
  await expect
    .poll(async () => (await json(["observed", "--org", org])).limits, { timeout: 30_000 })
    .toMatchObject([
      { limit: "hourly", callers: 1, count: 3, peak: 5 },
      { limit: "family:reads", callers: 1, count: 2, peakBurst: 5 },
    ]);
  const { stdout } = await run(["observed"]);
  expect(stdout).toMatch(new RegExp(`${id} +Eager +${org} +hourly +3 +5`));
  expect(stdout).toContain("hourly.limit: 5");
  expect(stdout).toContain("families.reads.burst: 5");
});
