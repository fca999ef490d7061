import { type Context, Hono } from "hono";
import { bodyLimit } from "hono/body-limit";
import * as z from "zod/mini";
import { decodePath } from "../policy/target.ts";
import { IDEMPOTENCY_HEADERS } from "../wire/limit-headers.ts";
import { log } from "../wire/log.ts";
import { isProblem, newRequestId, type Problem, problemResponse } from "../wire/problem.ts";
import { requestTooLarge, routeNotFound } from "../wire/problems.ts";
import { identify, whyClosed } from "./access.ts";
import { Admin } from "./admin.ts";
import { AdminRequest, type AdminServices } from "./admin-request.ts";
import { ACTOR_HEADER, API_PATH } from "./mount.ts";
import { openApiDocument } from "./openapi.ts";
import { type Operation, perform } from "./operation.ts";
import * as operations from "./operations.ts";
import { invalidField } from "./problems.ts";
import { readJson } from "./requests.ts";

/** By name, which is each one's `operationId`. */
export const OPERATIONS: Readonly<Record<string, Operation>> = operations;

const BODY_BYTES = 2 ** 20;
const ACTOR_CHARS = 100;

/** The admin API, at its own path. It takes an admin token only, never the console's cookie. */
export function createAdminApi(services: AdminServices): Hono {
  const refuse = (problem: Problem): Response => {
    const requestId = newRequestId();
    if (problem.status === 401) log("warn", { event: "admin_refused", requestId });
    return problemResponse(problem, services.live.file.settings, requestId);
  };

  const api = new Hono().basePath(API_PATH);
  api.use(async (c: Context, next) => {
    const token = /^Bearer\s+(.*)$/i.exec(c.req.header("authorization") ?? "")?.[1] ?? "";
    const request = new AdminRequest(services, c);
    const identity = whyClosed(request) ?? (await identify(request, token));
    if (isProblem(identity)) return refuse(identity);
    await request.hearSettings(identity);
    const actor = decodePath(c.req.header(ACTOR_HEADER) ?? "api").slice(0, ACTOR_CHARS);
    c.set("admin", new Admin(request, identity, actor));
    await next();
    c.header("Cache-Control", "no-store");
  });

  for (const operation of Object.values(OPERATIONS)) {
    const { bodyBytes = BODY_BYTES } = operation;
    const withinLimit = bodyLimit({ maxSize: bodyBytes, onError: () => refuse(requestTooLarge(bodyBytes)) });
    api.on(operation.method, operation.path, withinLimit, async (c: Context) => {
      const input = operation.method === "GET" ? queryOf(c) : readJson(z.unknown(), (await c.req.text()) || "{}");
      if (input === undefined) return refuse(invalidField("", "must be JSON"));
      const [subject] = Object.values<string>(c.req.param());
      const result = await perform(operation, c.var.admin, input, subject, c.req.header(IDEMPOTENCY_HEADERS.key));
      return isProblem(result) ? refuse(result) : Response.json(result, { status: operation.status });
    });
  }
  api.get("/openapi.json", (c: Context) => c.json(openApiDocument(OPERATIONS, c.var.admin.confinedTo !== undefined)));
  api.all("*", () => refuse(routeNotFound));
  return api;
}

/** An empty parameter, as in `?org=&q=`, is one that was not given. */
function queryOf(c: Context): object {
  return Object.fromEntries(Object.entries(c.req.query()).filter(([, value]) => value?.trim()));
}
