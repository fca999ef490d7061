import * as fc from "fast-check";
import { expect, it } from "vitest";
import { countsUntilMs, WINDOWS } from "../../src/core/windows.ts";

const DAY_MS = 86_400_000;

it.each([
  ["minute", 1, "2041-01-09T08:30:00.250Z", "2041-01-09T08:31:00.250Z"],
  ["hour", 1, "2041-01-09T08:30:00.250Z", "2041-01-09T09:30:01Z"],
  ["clock-hour", 1, "2041-01-09T08:59:59.999Z", "2041-01-09T09:00:00Z"],
  ["day", 1, "2041-01-09T00:00:00Z", "2041-01-10T00:00:00Z"],
  ["week", 1, "2041-01-13T23:59:59.999Z", "2041-01-14T00:00:00Z"],
  ["week", 1, "2041-01-14T00:00:00Z", "2041-01-21T00:00:00Z"],
  ["month", 15, "2041-01-09T08:30:00Z", "2041-01-15T00:00:00Z"],
  ["month", 31, "2041-02-09T08:30:00Z", "2041-02-28T00:00:00Z"],
])("a %s with reset day %i counts what came at %s until %s", (name, resetDay, at, until) => {
  expect(countsUntilMs({ window: name, resetDay }, Date.parse(at))).toBe(Date.parse(until));
});

it("a prepaid balance never forgets", () => {
  expect(countsUntilMs({ window: "never", resetDay: 1 }, Date.parse("2041-01-09"))).toBe(Number.POSITIVE_INFINITY);
});

it.each(["day", "week", "month"])("each moment is in one %s, and the next starts where it ends", async (name) => {
  await fc.assert(
    fc.property(fc.integer({ min: 1e12, max: 4e12 }), fc.integer({ min: 1, max: 31 }), (nowMs, resetDay) => {
      const { startDay, endDay } = WINDOWS[name].cycleAt(nowMs, resetDay);
      const next = WINDOWS[name].cycleAt(endDay * DAY_MS, resetDay);
      const startsRight = name !== "week" || new Date(startDay * DAY_MS).getUTCDay() === 1;
      return startDay * DAY_MS <= nowMs && nowMs < endDay * DAY_MS && next.startDay === endDay && startsRight;
    }),
    { seed: 20_263 },
  );
});
