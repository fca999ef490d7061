import { expect, it } from "vitest";
import { anyOf, Database, sql } from "../../src/objects/database.ts";
import { storedObject } from "../support/storage.ts";

function inDatabase<Result>(work: (db: Database) => Result) {
  return storedObject("HEADGATE_REGISTRY", "templates").inside((storage) => work(new Database(storage)));
}

it("binds each value in its place, however deep its piece lies", async () => {
  const name = "O'Brien ? ?1 --";
  const inner = sql`${[true, undefined]}, ${sql`upper(${name})`}`;
  const row = await inDatabase((db) => db.value`SELECT json_array(${name}, ${inner}, ${[[false], "last"]})`);
  expect(JSON.parse(row)).toEqual([name, 1, null, name.toUpperCase(), 0, "last"]);
});

it("takes a list that is longer than a statement can bind", async () => {
  const ids = Array.from({ length: 1000 }, (_, index) => `key-${index}`);
  const isAmong = (id: string) => inDatabase((db) => db.value`SELECT ${id} IN ${anyOf(ids)}`);
  expect([await isAmong("key-999"), await isAmong("key-1000")]).toEqual([1, 0]);
});
