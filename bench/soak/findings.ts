import { section } from "../report.ts";

/** What the soak set out to verify, and what it found. */
export class Findings {
  readonly #rows: { Check: string; Found: string; Result: string }[] = [];

  get haveAllPassed(): boolean {
    return this.#rows.every(({ Result }) => Result === "passed");
  }

  add(check: string, hasPassed: boolean, found: string): void {
    this.#rows.push({ Check: check, Found: found, Result: hasPassed ? "passed" : "FAILED" });
  }

  report(): string {
    return section("Checks", "On local workerd over loopback, not on Cloudflare's network.", this.#rows);
  }
}
