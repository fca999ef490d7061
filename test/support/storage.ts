import { evictDurableObject, runDurableObjectAlarm, runInDurableObject } from "cloudflare:test";
import { env } from "cloudflare:workers";
import { vi } from "vitest";

/** One real object, seen from inside. */
export function storedObject(binding, name) {
  const stub = () => env[binding].getByName(name);
  const inside = (work) => runInDurableObject(stub(), (instance, { storage }) => work(storage, instance));
  const alarmAtMs = () => inside((storage) => storage.getAlarm());
  return {
    stub,
    inside,
    alarmAtMs,
    rows: () => inside((storage) => Object.fromEntries(storage.kv.list())),
    tables: () =>
      inside((storage) =>
        storage.sql
          .exec("SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT GLOB '_*' ORDER BY name")
          .toArray()
          .map((table) => table.name),
      ),
    /** Drops its memory, and keeps its storage. */
    async evict() {
      await inside(() => {});
      await evictDurableObject(stub());
    },
    /** Moves the clock on, and runs each alarm at the time for which it was set. */
    async runAlarmsFor(durationMs) {
      const endMs = Date.now() + durationMs;
      for (let atMs = await alarmAtMs(); atMs !== null && atMs <= endMs; atMs = await alarmAtMs()) {
        vi.setSystemTime(Math.max(atMs, Date.now()));
        await runDurableObjectAlarm(stub());
      }
      vi.setSystemTime(endMs);
    },
  };
}
