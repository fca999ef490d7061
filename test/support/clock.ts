import { afterEach, beforeEach, vi } from "vitest";

/** Far ahead, so that the alarms that objects set do not go off by themselves. */
export const START = new Date("2041-01-09T08:30:00.000Z");

/** Stops the clock for each test of the file. Objects run in the tests' isolate, so they see it too. */
export function useStoppedClock() {
  beforeEach(() => {
    vi.useFakeTimers({ now: START, toFake: ["Date", "setTimeout", "clearTimeout", "setInterval", "clearInterval"] });
  });
  afterEach(() => {
    vi.clearAllTimers();
    vi.useRealTimers();
    vi.restoreAllMocks();
  });
}

/** Lets time pass, and the timers that fall due run. */
export const elapse = (durationMs) => vi.advanceTimersByTimeAsync(durationMs);

/** Moves the clock without running timers, as for a Worker that has died. */
export const jump = (durationMs) => vi.setSystemTime(Date.now() + durationMs);
