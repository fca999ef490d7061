import { describe, expect, it } from "vitest";
import { stringify } from "yaml";
import * as problems from "../../src/wire/problems.ts";
import { configOf, folderWith, headgate } from "./run.ts";

const inProject = (files: Record<string, string>, command: string) =>
  headgate(command.split(" "), { cwd: folderWith(files) });

describe("check", () => {
  it("loads a policy that imports other files and a Worker's modules", async () => {
    const files = {
      "limits.ts": "export const burst: number = 7;",
      "policy.ts": `import { env } from "cloudflare:workers";
        import { definePolicy, type Identity } from "headgate";
        import { burst } from "./limits";
        export default definePolicy({ auth: (): Identity => env.USERS.find(), families: { default: { burst } } });`,
    };
    expect(await inProject(files, "check --config policy.ts")).toEqual({
      status: 0,
      stdout: "policy.ts is valid.\n",
      stderr: "",
    });
    expect((await inProject(files, "explain GET / -c policy.ts")).stdout).toContain("burst 7");
  });

  it("warns, and fails on a warning only when strict", async () => {
    const files = configOf({ families: { reads: { routes: ["GET /*"] } }, hourly: { limit: 10 } });
    expect(await inProject(files, "check")).toMatchObject({
      status: 0,
      stdout: expect.stringContaining("warning: hourly.limit is below"),
    });
    expect((await inProject(files, "check --strict")).status).toBe(1);
  });

  it.each([
    [1, "families.reads.burst must be a whole number", configOf({ families: { reads: { burst: 0 } } })],
    [1, "must have: export default", { "headgate.config.ts": "export const policy = {};" }],
    [1, "Cannot load headgate.config.ts", { "headgate.config.ts": "export default {" }],
    [2, "There is no headgate.config.ts", {}],
  ])("exits with %i and says %j", async (status, message, files) => {
    expect(await inProject(files, "check")).toEqual({ status, stdout: "", stderr: expect.stringContaining(message) });
  });
});

describe("check --openapi", () => {
  const config = configOf({
    public: ["GET /status"],
    families: { reads: { routes: ["GET /v1/items/:id{[0-9]+}", "GET /v1/files/:kind{csv|pdf}"] } },
  });
  const document = {
    openapi: "3.1.0",
    servers: [
      { url: "https://{region}.acme.example/{version}/", variables: { version: { default: "v1" } } },
      { url: "/v1" },
    ],
    paths: {
      "/items/{id}": { summary: "An item", get: {}, delete: {} },
      "/files/{kind}": { $ref: "#/components/pathItems/file" },
      "/status": { get: { servers: [{ url: "https://acme.example" }] } },
    },
    components: {
      pathItems: { file: { get: { parameters: [{ in: "path", name: "kind", schema: { enum: ["pdf"] } }] } } },
    },
  };

  it.each([
    ["api.json", `\ufeff${JSON.stringify(document)}`],
    ["edited.json", `// Our API\n${JSON.stringify(document).replace(/}$/, ",}")}`],
    ["pasted.yaml", `\`\`\`yaml\n${stringify(document).replaceAll(": ", ":\u00a0")}\`\`\`\n`],
    ["api.yaml", stringify(document).replaceAll("\n", "\r")],
  ])("lists the families of %s, under its servers' base path", async (file, text) => {
    const { stdout } = await inProject({ ...config, [file]: text }, `check --openapi ${file} --json`);
    expect(JSON.parse(stdout).operations).toMatchObject([
      { method: "GET", path: "/v1/items/{id}", family: "reads", fallsToDefault: false },
      { method: "DELETE", path: "/v1/items/{id}", family: "default", fallsToDefault: true },
      { method: "GET", path: "/v1/files/{kind}", family: "reads" },
      { method: "GET", path: "/status", family: null, notes: ["public"] },
    ]);
  });

  const checkAgainst = (policy: object, flags: string) =>
    inProject({ ...configOf(policy), "api.json": JSON.stringify(document) }, `check --openapi api.json ${flags}`);

  it("reports each route of the policy that matches no operation", async () => {
    const policy = {
      public: ["GET /Status"],
      families: { reads: { routes: ["ALL /*", "GET /v1/itmes/:id", "GET /v1/files/:kind{csv}"] } },
      streams: { routes: ["GET /v1/feed"] },
      webhooks: { path: "/v1/hooks" },
      budget: { routes: [{ route: "POST /v1/items/:id" }] },
      idempotency: { routes: ["POST /v1/orders"] },
      origins: [{ url: "https://origin.example", routes: ["ALL /v2/*"] }],
    };
    const { unmatchedRoutes } = JSON.parse((await checkAgainst(policy, "--json")).stdout);
    expect(unmatchedRoutes.map(({ field }: { field: string }) => field).sort()).toEqual([
      "budget.routes[0]",
      "families.reads.routes[1]",
      "families.reads.routes[2]",
      "idempotency.routes[0]",
      "origins[0].routes[0]",
      "public[0]",
      "streams.routes[0]",
      "webhooks.path",
    ]);
    expect(await checkAgainst({ public: ["GET /stauts"] }, "--strict")).toMatchObject({
      status: 1,
      stdout: expect.stringContaining("Matching no operation: 1 route of the policy.\n  GET /stauts (public[0])"),
    });
  });

  it("reports no default, none of Headgate's own routes, and no route that may well match", async () => {
    const routes = ["GET /v1/health", "OPTIONS /*", "GET /v1/*", "GET /v1/items/:id{it_[a-z]+}", "GET /v1/files/pdf"];
    const policy = { families: { reads: { routes } }, streams: {}, budget: {}, webhooks: { path: "/v1/items" } };
    expect(JSON.parse((await checkAgainst(policy, "--json")).stdout).unmatchedRoutes).toEqual([]);
  });

  it("takes Swagger's base path, or the operator's", async () => {
    const config = configOf({ families: { reads: { routes: ["GET /v1/items/:id"] } } });
    const files = { ...config, "api.yml": "swagger: '2.0'\nbasePath: /v1\npaths:\n  /items/{id}:\n    get: {}" };
    expect((await inProject(files, "check --openapi api.yml --strict")).status).toBe(0);
    expect(await inProject(files, "check --openapi api.yml --strict --base-path /")).toMatchObject({
      status: 1,
      stdout: expect.stringContaining("default family: 1 of 1 operation.\n  GET /items/{id}"),
    });
  });

  it.each([
    ["paths: {a", "is not valid YAML"],
    ["name: something else", "has no operations"],
    ["paths:\n  /a: { $ref: a.yaml }", "Bundle the document"],
  ])("refuses %j", async (text, message) => {
    expect(await inProject({ ...config, "api.yaml": text }, "check --openapi api.yaml")).toMatchObject({
      status: 1,
      stderr: expect.stringContaining(message),
    });
  });
});

describe("explain", () => {
  it("takes an address with its host and no scheme", async () => {
    const { stdout } = await headgate(["explain", "GET", "acme.example/v1/events", "--json"]);
    expect(JSON.parse(stdout).cap).toMatchObject({ name: "streams" });
  });

  it("gives the most specific family, and a tier's numbers", async () => {
    expect((await headgate(["explain", "get", "/v1/exports/7/download"])).stdout).toMatch(
      /Family +exports, .*\nBucket +burst 10, 30 a minute/,
    );
    const { stdout } = await headgate(["explain", "GET", "https://acme.example/v1/events", "--tier", "pro", "--json"]);
    expect(JSON.parse(stdout)).toMatchObject({
      family: { burst: 500 },
      hourly: { limit: 500_000 },
      cap: { perOrg: 5 },
    });
  });

  it("lists the budget for a route that it does not meter, unless it only records", async () => {
    const explained = async (tokens) =>
      (await inProject(configOf({ budget: { tokens } }), "explain GET /v1/me")).stdout;
    expect(await explained(1000)).toMatch(/Token budget +1,000 tokens a month .* is refused once it is spent/);
    expect(await explained(null)).not.toContain("budget");
  });

  it.each([
    ["/v1/items GET", "a method and then a path"],
    ["GET /v1/../admin", "400 invalid_path"],
    ["GET /v1 --tier gold", "which has: pro"],
  ])("refuses %s", async (request, message) => {
    expect((await headgate(["explain", ...request.split(" ")])).stderr).toContain(message);
  });
});

describe("docs", () => {
  it("states the shipped policy's numbers, and every refusal that its customers can act on", async () => {
    const { stdout } = await headgate(["docs"]);
    expect(stdout).toContain("| Family search | a burst of 30, then 120 a minute | key | `POST /v1/search` |");
    expect(stdout).toContain("| a burst of 100, then 300 a minute | a burst of 500, then 3,000 a minute |");
    expect(stdout).toContain("X-Acme-Budget-Limit: 5000000");
    const unlisted = Object.values(problems)
      .filter((problem) => typeof problem === "object")
      .map(({ code }) => code)
      .filter((code) => !stdout.includes(`| \`${code}\` |`));
    expect(unlisted.sort()).toEqual(["internal_error", "invalid_cost", "not_found", "reference_check_failed"]);
  });

  it("says nothing of a control that is off", async () => {
    const { stdout } = await inProject(configOf({ families: { default: { burst: 7, perMinute: 9 } } }), "docs");
    expect(stdout).toContain("| Family default | a burst of 7, then 9 a minute | key | all |");
    expect(stdout).not.toMatch(/X-RateLimit|hour|budget|stream|webhook|idempoten|health|tier/i);
  });

  it.each([
    ["enforce", "Too many requests from this address"],
    ["observe", "Invalid API key"],
  ])("gives its example the gateway's own title, for a policy with no limits in %s mode", async (mode, title) => {
    expect((await inProject(configOf({ mode }), "docs")).stdout).toContain(`"title": "${title}"`);
  });

  it("promises no output cap on a route that has no output", async () => {
    const files = configOf({ budget: { enforceCap: true, routes: ["POST /v1/embeddings", "POST /v1/messages"] } });
    const { stdout } = await inProject(files, "docs");
    expect(stdout).toContain("| `POST /v1/embeddings` | It has no output. |");
    expect(stdout).toMatch(/\| `POST \/v1\/messages` \| A call holds .* is given a cap of up to 32,000 tokens/);
    expect((await inProject(files, "explain POST /v1/embeddings")).stdout).not.toContain("Output held");
  });

  it("marks an observed limit, and lists its error only where a tier enforces it", async () => {
    const files = configOf({ mode: "observe", streams: {}, tiers: { trial: { mode: "enforce" }, old: {} } });
    const [all, old] = await Promise.all([inProject(files, "docs"), inProject(files, "docs --tier old")]);
    const observed = "5 open streams (not enforced yet)";
    expect(all.stdout).toContain(`| Stream cap | ${observed} | organization |`);
    expect(all.stdout).toContain(`| Stream cap | ${observed} | 5 open streams | ${observed} |`);
    expect(all.stdout).toContain("too_many_streams");
    expect(old.stdout).not.toMatch(/too_many_streams|trial/);
  });
});

describe("a policy with quotas", () => {
  const files = {
    "headgate.config.ts": `import { definePolicy } from "headgate";
      export default definePolicy({
        public: ["POST /v1/login"],
        families: { batch: { routes: [{ route: "POST /v1/batch", cost: () => 2 }] } },
        budget: { tokens: null, routes: ["POST /v1/chat/completions", { route: "POST /v1/ask", outputTokens: 500 }] },
        prices: { models: { small: { input: 1, output: 2 } } },
        quotas: {
          daily: { per: "key", requests: 10_000, every: "day" },
          spend: { per: "org", usd: 12.5, every: "month" },
          credit: { per: "org", usd: null, every: "never" },
          each: { per: "user", requests: 5, every: "minute" },
          login: { per: "address", requests: 5, every: "minute", routes: ["POST /v1/login"] },
        },
        tiers: { prepaid: { quotas: { credit: 0, spend: null }, models: ["small"] } },
      });`,
  };

  it.each([
    [
      "POST /v1/chat/completions",
      /Quota spend +\$12.50 a month for each organization\n.*holds the most that its model writes/s,
    ],
    ["POST /v1/chat/completions --json", /"name": "spend",[^}]+"amount": 12.5/],
    ["POST /v1/ask --tier prepaid", /Models +small\nOutput held +A call holds 500 tokens, or its own cap if/],
    ["POST /v1/batch", /Cost +what the policy's function says/],
    ["POST /v1/login", /^Public .*\nQuota login +5 requests a minute for each address\nAnswered/],
  ])("explains %s", async (request, expected) => {
    expect((await inProject(files, `explain ${request}`)).stdout).toMatch(expected);
  });

  it("has a page with its quotas, tiers, headers and errors", async () => {
    const { stdout } = await inProject(files, "docs");
    expect(stdout).toContain(
      "| Quota spend | $12.50 a month | organization | `POST /v1/chat/completions`, `POST /v1/ask` |",
    );
    expect(stdout).toContain("| Quota credit | no limit | $0.00 prepaid |");
    expect(stdout).toContain("| Models | any | `small` |");
    expect(stdout).toContain('"daily";q=10000;w=86400');
    const codes = "quota_exceeded credit_exhausted model_not_allowed model_not_priced unmeterable_request invalid_cost";
    for (const name of [...codes.split(" "), "invalid_user", "RateLimit-Cost"])
      expect(stdout).toContain(`| \`${name}\` |`);
  });
});

it("has help, and exits with 2 for a command that it does not know", async () => {
  expect(await headgate(["keys", "import", "--help"])).toMatchObject({
    status: 0,
    stdout: expect.stringContaining("--dry-run"),
  });
  expect(await headgate(["kyes"])).toMatchObject({ status: 2, stderr: expect.stringContaining("Did you mean keys?") });
});
