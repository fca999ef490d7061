import type { Hono } from "hono";

/** Lists an app's operations as an OpenAPI document, so that the list cannot drift from the routes. */
export function describeRoutes(app: Hono): object {
  const paths: Record<string, Record<string, object>> = {};
  for (const { method, path } of app.routes.filter((route) => route.method !== "ALL")) {
    const parameters = Array.from(path.matchAll(/:(\w+)/g), ([, name]) => ({
      name,
      in: "path",
      required: true,
      schema: { type: "string" },
    }));
    const template = path.replace(/:(\w+)/g, "{$1}");
    const operation = { parameters, responses: { "2XX": { description: "Success" } } };
    paths[template] = { ...paths[template], [method.toLowerCase()]: operation };
  }
  return { openapi: "3.1.0", info: { title: "Headgate demo API", version: "1" }, paths };
}
