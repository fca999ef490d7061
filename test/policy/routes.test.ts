import * as fc from "fast-check";
import { describe, expect, it } from "vitest";
import shipped from "../../headgate.config.ts";
import { familyOf } from "../../src/policy/allowances.ts";
import { compilePolicy } from "../../src/policy/compile.ts";
import { parseRoute } from "../../src/policy/route-pattern.ts";
import { parseTarget } from "../../src/policy/target.ts";

const SEEDED = { seed: 20_263, numRuns: 2000 };
const policy = compilePolicy(shipped);
const targetOf = (request) => parseTarget(...request.split(" "));
const familyFor = (request, compiled = policy) => familyOf(compiled, targetOf(request)).family.name;

function withRoutes(routes) {
  return compilePolicy({ families: Object.fromEntries(routes.map(([name, route]) => [name, { routes: [route] }])) });
}

describe("Hono's syntax", () => {
  it.each([
    ["GET /a/*", ["/a", "/a/", "/a/b/c"], ["/ab"]],
    ["GET /a/*/c", ["/a/b/c"], ["/a/c", "/a/b/b/c"]],
    ["GET /a/:id", ["/a/1"], ["/a", "/a/1/2"]],
    ["GET /a/:id?", ["/a", "/a/1"], ["/a/1/2"]],
    ["GET /a/:id{[0-9]{2}}", ["/a/12"], ["/a/1", "/a/ab"]],
    ["GET /a/:rest{.+/z}", ["/a/b/c/z"], ["/a/z"]],
    ["GET /models/:call{.+:generateContent}", ["/models/g-2.5:generateContent"], ["/models/g:countTokens"]],
    ["GET /a.b/pre*", ["/a.b/pre", "/a.b/prefix/x"], ["/axb/pre"]],
    ["GET /", ["/"], ["/a"]],
    ["GET /café", ["/caf%C3%A9"], ["/cafe"]],
  ])("%s", (route, matching, others) => {
    const compiled = withRoutes([["it", route]]);
    expect([...matching, ...others].filter((path) => familyFor(`GET ${path}`, compiled) === "it")).toEqual(matching);
  });
});

it("picks the most specific route in any order", async () => {
  const routes = [
    ["all", "ALL /*"],
    ["get", "GET /*"],
    ["under", "GET /a/*"],
    ["exact", "GET /a"],
    ["param", "GET /a/:id"],
    ["digits", "GET /a/:id{\\d+}"],
    ["literal", "ALL /a/1"],
  ];
  const requests = ["PUT /x", "GET /x", "GET /a/b/c", "HEAD /a", "GET /a/b", "GET /a/2", "GET /a/1"];
  await fc.assert(
    fc.property(fc.shuffledSubarray(routes, { minLength: routes.length }), (shuffled) => {
      const compiled = withRoutes(shuffled);
      expect(requests.map((request) => familyFor(request, compiled))).toEqual(routes.map(([name]) => name));
    }),
    { ...SEEDED, numRuns: 50 },
  );
});

describe("other spellings of a route", () => {
  it.each([
    "post /v1/search",
    "POST /V1/Search",
    "POST /v1/search/",
    "POST //v1///search",
    "POST /v1/%73earch",
    "POST /v1/%2573earch",
    "POST /v1%2Fsearch",
    "POST /v1\\search",
    "POST /v1;a=b/search;c",
    "POST /v1/search.json",
    "POST /v1/search.x:y",
    "POST /v1/search.",
    "POST /v1/search%20",
    "POST /v1/search%3Fq",
    "POST /v1/%EF%BD%93earch",
    "POST https://api.example/v1/search?q=/v1/graph#x",
  ])("%s stays in its family", (request) => expect(familyFor(request)).toBe("search"));

  it("keeps an escaped slash inside a parameter in its family", () => {
    expect(familyFor("GET /v1/exports/a%2Fb/download")).toBe("exports");
  });

  it("counts a method that the query overrides", () => {
    expect(familyFor("POST /v1/exports/1/download?_method=get")).toBe("exports");
  });

  it.each(["/a/../b", "/a/%2e%2E/b", "/a/..%2fb", "/a/..;/b", "/a/%252e%252e/b", "/a\\..\\b", "/a/.", "/a%00"])(
    "%s is unsafe",
    (path) => expect(parseTarget("GET", path).isUnsafe).toBe(true),
  );

  it.each(["/a/...", "/.well-known/x", "/a..b", "/%", "/%ff%zz", "/a?b=../c"])("%s is safe", (path) => {
    expect(parseTarget("GET", path).isUnsafe).toBe(false);
  });
});

describe("a public route", () => {
  const { routes } = compilePolicy({ public: ["GET /openapi.json", "GET /users/:id/avatar", "POST /Login", "GET /é"] });

  it.each([
    ["HEAD /openapi.json", true],
    ["GET /users/7/avatar", true],
    ["POST /Login", true],
    ["GET /%C3%A9", true],
    ["POST /login", false],
    ["GET /%6fpenapi.json", false],
    ["GET //openapi.json", false],
    ["GET /users/7%2Fsecrets%3F/avatar", false],
    ["POST /Login?_method=DELETE", false],
  ])("%s: %s", (request, isPublic) => {
    expect(routes.public.matchStrictly(targetOf(request)) !== undefined).toBe(isPublic);
  });
});

describe("arbitrary input", () => {
  const pieces = fc.constantFrom(
    "/",
    "\\",
    "%",
    "%2",
    "%2f",
    "%25",
    ".",
    "..",
    ";",
    "?",
    "#",
    " ",
    ":",
    "{",
    "}",
    "*",
    "v1",
  );
  const text = fc.array(fc.oneof(pieces, fc.string({ unit: "binary", maxLength: 3 }))).map((parts) => parts.join(""));

  it("always gets a family, and is forwarded as it came", async () => {
    await fc.assert(
      fc.property(fc.string(), text, (method, rest) => {
        const target = parseTarget(method, `https://api.example/${rest}`);
        expect(policy.families.has(familyOf(policy, target).family.name)).toBe(true);
        expect(target.path + target.query).toBe(`/${rest}`.split("#")[0]);
      }),
      SEEDED,
    );
  });

  it("stays in its family under any mix of case, escapes and extra slashes", async () => {
    const spell = (character) => {
      if (character === "/") return fc.constantFrom("/", "//", "/;x/", "%2F", "\\");
      const escaped = character.charCodeAt(0).toString(16);
      return fc.constantFrom(character, character.toUpperCase(), `%${escaped}`, `%25${escaped}`);
    };
    await fc.assert(
      fc.property(fc.tuple(...[..."v1/import/transcript"].map(spell)), (characters) => {
        expect(familyFor(`POST /${characters.join("")}`)).toBe("ingest");
      }),
      SEEDED,
    );
  });

  it("is a route or a message, never an exception", async () => {
    await fc.assert(
      fc.property(text, (rest) => parseRoute(`GET /${rest}`).length > 0),
      SEEDED,
    );
  });
});
