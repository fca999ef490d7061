import { Hono } from "hono";
import { describe, expect, test } from "vitest";
import { HOUR_MS, MINUTE_MS } from "../../src/core/time.ts";
import { adminRoutes } from "../../src/gateway/admin-routes.ts";
import { jump, useStoppedClock } from "../support/clock.ts";
import { ADMIN_TOKEN, captureLogs } from "../support/gateway.ts";
import { openConsole, POLICY, signedInConsole } from "./browser.ts";

useStoppedClock();

const SIGN_IN = "/_headgate/sign-in";

function signInAt(origin) {
  const init = { method: "POST", body: `token=${ADMIN_TOKEN}`, headers: { origin } };
  const { objects } = openConsole();
  return adminRoutes(POLICY).request(origin + SIGN_IN, init, { ...objects.bindings, ADMIN_TOKEN });
}

describe("signing in", () => {
  test("comes before every page, and leads back to it", async () => {
    const { open } = openConsole();
    const signIn = await open("/_headgate/policy?path=/v1/x");
    expect(signIn.text).toContain("Admin token");
    expect((await signIn.submit({ token: ` ${ADMIN_TOKEN}\n` })).path).toBe("/_headgate/policy?path=/v1/x");
  });

  test.each(["https://elsewhere.example/", "//elsewhere.example", "/_headgate/../v1/items", "http://["])(
    "never leads out of the console, to %s",
    async (next) => {
      const page = await openConsole().post(`${SIGN_IN}?${new URLSearchParams({ next })}`, { token: ADMIN_TOKEN });
      expect(page.path).toBe("/_headgate/");
    },
  );

  test("gives a cookie that holds no token, and that only the console gets", async () => {
    const cookie = (await signInAt("https://api.example")).headers.get("set-cookie");
    expect(cookie.split("; ").slice(1).sort()).toEqual([
      "HttpOnly",
      "Max-Age=43200",
      "Path=/_headgate",
      "SameSite=Lax",
      "Secure",
    ]);
    expect(cookie).not.toContain(ADMIN_TOKEN);
  });

  test.each([
    ["http://localhost:8787", false],
    ["http://127.0.0.1:8787", false],
    ["http://api.example", true],
    ["https://localhost", true],
  ])("at %s, the cookie's Secure is %s", async (origin, isSecure) => {
    expect((await signInAt(origin)).headers.get("set-cookie").includes("Secure")).toBe(isSecure);
  });

  test("with a wrong token marks the field, logs it and shows it nowhere", async () => {
    const logs = captureLogs();
    const { post, jar } = openConsole();
    const page = await post(SIGN_IN, { token: "not-the-token" });
    expect([page.status, page.invalid, jar.cookie]).toEqual([401, ["token"], ""]);
    expect(logs).toMatchObject([{ event: "admin_refused" }]);
    expect(page.html + JSON.stringify(logs)).not.toContain("not-the-token");
  });

  test("is throttled, even for the right token, until a minute has passed", async () => {
    const { post, signIn } = openConsole();
    for (let tries = 0; tries < 10; tries++) await post(SIGN_IN, { token: "wrong" });
    const refused = await signIn();
    expect([refused.status, refused.headers.has("retry-after")]).toEqual([429, true]);
    expect(refused.text).toContain("too many wrong admin tokens");
    jump(MINUTE_MS);
    expect((await signIn()).path).toBe("/_headgate/");
  });
});

describe("a session", () => {
  test("ends after 12 hours, and issuing a key does not lengthen it", async () => {
    const { open } = await signedInConsole();
    jump(12 * HOUR_MS - 1);
    expect((await (await open("/_headgate/new-key")).submit({ name: "Late", org: "late" })).text).toContain(
      "Key created",
    );
    jump(1);
    expect((await open("/_headgate/")).path).toBe(SIGN_IN);
  });

  test("ends on signing out, but not on a link to it", async () => {
    const { open, post } = await signedInConsole();
    const { path, fields } = await open("/_headgate/sign-out");
    expect(path).toBe("/_headgate/");
    expect((await post("/_headgate/sign-out", fields)).path).toBe(SIGN_IN);
  });

  test("ends when the admin token changes", async () => {
    const { jar } = await signedInConsole();
    const changed = openConsole(POLICY, { env: { ADMIN_TOKEN: `${ADMIN_TOKEN}2` } });
    const unchanged = openConsole();
    changed.jar.cookie = unchanged.jar.cookie = jar.cookie;
    expect((await unchanged.open("/_headgate/")).path).toBe("/_headgate/");
    expect((await changed.open("/_headgate/")).path).toBe(SIGN_IN);
  });

  test("is void once its cookie is edited", async () => {
    const { open, jar } = await signedInConsole();
    jar.cookie = jar.cookie.replace(/%3A\d/, "%3A9");
    expect((await open("/_headgate/")).path).toBe(SIGN_IN);
  });

  test("opens neither the admin API nor anything at the origin", async () => {
    const { open, fetch, jar, forwarded } = await signedInConsole();
    expect((await open("/_headgate/api/keys")).status).toBe(401);
    await fetch("/openapi.json", { headers: { cookie: `${jar.cookie}; theme=dark` } });
    expect(forwarded[0].headers.get("cookie")).toBe("theme=dark");
  });
});

describe("a form changes nothing", () => {
  test.each([
    ["without its secret", { formSecret: undefined }, {}],
    ["with a wrong secret", { formSecret: "0".repeat(32) }, {}],
    ["from another site", {}, { origin: "https://elsewhere.example" }],
    ["from a sibling hostname", {}, { "sec-fetch-site": "same-site" }],
    ["from a script of the same origin", {}, { "sec-fetch-site": "same-origin", "sec-fetch-dest": "empty" }],
  ])("%s", async (_name, typed, headers) => {
    const { open, createKey, admin } = await signedInConsole();
    const { id } = await createKey();
    const page = await open(`/_headgate/keys/${id}/revoke`);
    expect((await page.submit(typed, headers)).status).toBe(403);
    expect((await admin("GET", `/keys/${id}`)).body.status).toBe("active");
  });

  test("if it is larger than 1 MiB", async () => {
    const page = await (await signedInConsole()).open("/_headgate/new-key");
    expect((await page.submit({ name: "x".repeat(2 ** 20) })).status).toBe(413);
  });
});

describe("everything under /_headgate", () => {
  const paths = ["", "/", "/nothing/here", "/keys/%E0%A4%A", "/keys/a%0Ab/x", "/page.css", "/sign-in/"];

  test.each(["GET", "HEAD", "POST", "PUT", "OPTIONS"])(
    "is answered there, under the same rules: %s",
    async (method) => {
      const { fetch, forwarded, jar } = await signedInConsole({ ...POLICY, auth: "passthrough" });
      for (const path of paths) {
        const { status, headers } = await fetch(`/_headgate${path}`, { method, headers: { cookie: jar.cookie } });
        expect(status, path).toBeLessThan(500);
        expect(headers.get("cache-control"), path).toBe("no-store");
        expect(headers.get("content-security-policy")).toMatch(/^default-src 'none'.*frame-ancestors 'none'$/);
        expect(headers.get("content-security-policy")).not.toContain("unsafe");
      }
      expect(forwarded).toEqual([]);
    },
  );

  test.each([
    [{ ADMIN_TOKEN: undefined }, 403, /ADMIN_TOKEN is not set.*wrangler secret put ADMIN_TOKEN/],
    [{ ADMIN_TOKEN: "password" }, 403, /ADMIN_TOKEN is too weak/],
    [{ HEADGATE_REGISTRY: undefined }, 500, /name = "HEADGATE_REGISTRY"/],
  ])("is closed with %o, and says why", async (env, status, reason) => {
    const { open, post, jar } = openConsole(POLICY, { env });
    for (const page of [await open("/_headgate/"), await post(SIGN_IN, { token: env.ADMIN_TOKEN ?? "" })]) {
      expect(page.status).toBe(status);
      expect(page.text).toMatch(reason);
    }
    expect(jar.cookie).toBe("");
  });

  test("is a plain 404 on any hostname but the policy's", async () => {
    const { open, forwarded } = openConsole({ ...POLICY, admin: { hostname: "admin.example" } });
    for (const path of paths) expect(JSON.parse((await open(`/_headgate${path}`)).html).code).toBe("not_found");
    expect(forwarded).toEqual([]);
    expect((await openConsole({ ...POLICY, admin: { hostname: "api.example" } }).signIn()).status).toBe(200);
  });

  test("has its own hostname to itself in a browser, while API clients still pass", async () => {
    const statusOf = async (hostname, path, dest) => {
      const { fetch } = openConsole({ ...POLICY, admin: { hostname } });
      return (await fetch(path, { headers: dest ? { "sec-fetch-dest": dest } : {} })).status;
    };
    for (const dest of ["document", "iframe", "serviceworker"]) {
      expect(await statusOf("api.example", "/openapi.json", dest)).toBe(404);
      expect(await statusOf("admin.example", "/openapi.json", dest)).toBe(200);
    }
    for (const dest of [undefined, "empty"]) expect(await statusOf("api.example", "/openapi.json", dest)).toBe(200);
    expect(await statusOf("api.example", "/", "document")).toBe(302);
  });

  test("works inside someone's own app, and leaves that app's routes alone", async () => {
    const app = new Hono().route("/", adminRoutes(POLICY)).get("*", (c) => c.text("mine"));
    const { open } = await signedInConsole(POLICY, { app });
    expect((await open("/_headgate")).text).toContain("Create a key");
    for (const path of ["/", "/_headgates"]) {
      const { html, headers } = await open(path);
      expect([html, headers.has("content-security-policy")]).toEqual(["mine", false]);
    }
  });
});

test("signing out works from a tab that is older than the latest sign-in, but not from another site", async () => {
  const { open, post, signIn } = await signedInConsole();
  const { fields } = await open("/_headgate/");
  await signIn();
  expect((await post("/_headgate/sign-out", fields, { origin: "https://elsewhere.example" })).status).toBe(403);
  expect((await open("/_headgate/")).path).toBe("/_headgate/");
  await post("/_headgate/sign-out", fields);
  expect((await open("/_headgate/")).path).toBe("/_headgate/sign-in");
  expect((await post("/_headgate/sign-out", fields)).path).toBe("/_headgate/sign-in");
});
