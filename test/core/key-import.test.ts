import { expect, it } from "vitest";
import { importKey, type LiveKey } from "../../src/core/key-import.ts";
import { blankRecord } from "../../src/core/key-record.ts";

const NOW_MS = 1_000_000;
const NO_USE = { tokens: 0, units: 0, requests: 0 };
const row: LiveKey = { status: undefined, digest: "d", org: "acme", name: "CI", limits: {}, used: NO_USE };
const after = (record, fields) => importKey(record, { ...row, ...fields }, NO_USE, NOW_MS).after;

it("takes a record without a note of its import to be as it was imported", () => {
  const record = { ...blankRecord(0), org: "acme", secrets: [{ digest: "d" }], tier: "pro", expiresAtMs: 5 * NOW_MS };
  expect(after(record, {})).toMatchObject({ tier: "pro", expiresAtMs: 5 * NOW_MS });
  expect(after(record, { tier: "free", expiresAtMs: null })).toMatchObject({ tier: "free", expiresAtMs: undefined });
});

it("lets a change in the vendor's system replace an operator's tier", () => {
  const edited = { ...after(undefined, { tier: "free" }), tier: "gold" };
  expect([after(edited, { tier: "free" }).tier, after(edited, { tier: "pro" }).tier]).toEqual(["gold", "pro"]);
});

it("keeps all that an operator did to a key while it passed through", () => {
  const temporary = [{ limits: { tokenBudget: 9 }, untilMs: 2 * NOW_MS }];
  const record = { ...blankRecord(0), tier: "pro", limits: { hourlyLimit: 5 }, temporary, revokedAtMs: 1 };
  expect(after(record, { tier: null, limits: { hourlyLimit: 50, tokenBudget: 7 } })).toMatchObject({
    tier: "pro",
    limits: { hourlyLimit: 5, tokenBudget: 7 },
    temporary,
    revokedAtMs: 1,
  });
});
