import type { Context } from "hono";
import { HTTPException } from "hono/http-exception";
import * as z from "zod/mini";

/** Reads a request's JSON whatever its Content-Type, so that a bare `curl -d` works. No body counts as `{}`. */
export async function jsonBody<Body>(c: Context, schema: z.ZodMiniType<Body>): Promise<Body> {
  try {
    return schema.parse(JSON.parse((await c.req.text()) || "{}"));
  } catch (error) {
    const message = error instanceof z.core.$ZodError ? z.prettifyError(error) : "The body is not valid JSON.";
    throw new HTTPException(400, { message });
  }
}
