import { type Context, Hono } from "hono";
import { bodyLimit } from "hono/body-limit";
import { HTTPException } from "hono/http-exception";
import * as z from "zod/mini";
import { jsonBody } from "./json-body.ts";

const MAX_ITEMS = 1000;
const MAX_ITEM_BYTES = 16 * 1024;

const fields = z.record(z.string(), z.unknown(), "The body must be a JSON object.");

interface Entry {
  org: string | undefined;
  item: { id: string };
}

/** Create, list, read, change and delete JSON objects, kept in memory for each organization. */
export function collection(idPrefix: string): Hono {
  const entries = new Map<string, Entry>();
  const orgOf = (c: Context): string | undefined => c.req.header("X-Headgate-Org");

  function find(c: Context): Entry {
    const entry = entries.get(c.req.param("id") ?? "");
    if (!entry || entry.org !== orgOf(c)) throw new HTTPException(404, { message: "Nothing has that id." });
    return entry;
  }

  return new Hono()
    .use(bodyLimit({ maxSize: MAX_ITEM_BYTES }))
    .get("/", (c) => {
      const own = [...entries.values()].filter(({ org }) => org === orgOf(c));
      return c.json({ data: own.map(({ item }) => item) });
    })
    .post("/", async (c) => {
      const item = { ...(await jsonBody(c, fields)), id: `${idPrefix}_${crypto.randomUUID()}` };
      if (entries.size >= MAX_ITEMS) throw new HTTPException(507, { message: "The demo is full. Delete something." });
      entries.set(item.id, { org: orgOf(c), item });
      return c.json(item, 201, { Location: `${c.req.path}/${item.id}` });
    })
    .get("/:id", (c) => c.json(find(c).item))
    .on(["PUT", "PATCH"], "/:id", async (c) => {
      const changes = await jsonBody(c, fields);
      const entry = find(c);
      const item = { ...(c.req.method === "PATCH" && entry.item), ...changes, id: entry.item.id };
      if (JSON.stringify(item).length > MAX_ITEM_BYTES) throw new HTTPException(413);
      entry.item = item;
      return c.json(item);
    })
    .delete("/:id", (c) => {
      entries.delete(find(c).item.id);
      return c.body(null, 204);
    });
}
