import { toMicroUsd } from "../core/money.ts";
import { isTokenCount } from "../metering/token-count.ts";

/** By which an origin states a call's cost. They do not reach the client. */
export const STATED_HEADERS = {
  tokens: "X-Headgate-Tokens",
  usd: "X-Headgate-Usd",
  units: "X-Headgate-Units",
} as const;

/** Far above any real call. */
const MAX_CALL_USD = 1_000_000;

/** What an origin or a handler says that a call cost, in place of what its reply reports. Junk is ignored. */
export class Stated {
  /** An origin has only its headers to say it in, while a handler may speak until its reply ends. */
  isFinal = false;
  /** Junk is kept here, so that the operator can be told of it. */
  units: number | undefined;
  tokens: number | undefined;
  microUsd: number | undefined;

  stateUnits(units: unknown): void {
    this.units = Number(units);
  }

  stateTokens(tokens: unknown): void {
    if (isTokenCount(tokens)) this.tokens = tokens;
  }

  stateUsd(usd: unknown): void {
    if (typeof usd !== "number" || !(usd >= 0 && usd <= MAX_CALL_USD)) return;
    // Rounded up, as a priced call is, but not for the noise in a float such as 0.1 + 0.2.
    this.microUsd = Math.ceil(toMicroUsd(usd * 1000) / 1000);
  }

  /** Reads a reply's headers, unless a handler has spoken already, and removes them. */
  takeFrom(headers: Headers): void {
    const [tokens, usd] = [headers.get(STATED_HEADERS.tokens) ?? "", headers.get(STATED_HEADERS.usd) ?? ""];
    if (this.tokens === undefined && /^\d+$/.test(tokens)) this.stateTokens(Number(tokens));
    if (this.microUsd === undefined && /^\d+(?:\.\d+)?(?:e-\d+)?$/i.test(usd)) this.stateUsd(Number(usd));
    if (headers.get(STATED_HEADERS.units)) this.units ??= Number(headers.get(STATED_HEADERS.units));
    for (const name of Object.values(STATED_HEADERS)) headers.delete(name);
  }
}
