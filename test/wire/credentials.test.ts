import * as fc from "fast-check";
import { describe, expect, it } from "vitest";
import { issuedKeyId, issueKey, newKeyId } from "../../src/wire/api-key.ts";
import { isPresentable, readCredential } from "../../src/wire/credentials.ts";

const SEEDED = { seed: 20_264, numRuns: 2000 };
const NAMES = ["x-api-key", "authorization"];

function read(pairs, isAnyScheme) {
  const presented = readCredential(new Headers(pairs), NAMES, isAnyScheme);
  return presented.credential ?? presented.kind;
}

it.each([
  ["bEARER \t abc", "abc", "abc"],
  ["Bearer abc, Bearer abc", "abc", "abc"],
  ["Bearer abc, Bearer xyz", "ambiguous", "ambiguous"],
  ["Bearer abc xyz", "ambiguous", "ambiguous"],
  ["Bearer", "none", "none"],
  ["Basic YWI=", "none", "YWI="],
  ["Basic YWI=, Basic eHk=", "none", "ambiguous"],
  ["Token abc", "none", "abc"],
  ["abc", "none", "abc"],
  ['DIGEST  user="a",  nonce="b"', "none", 'digest user="a",nonce="b"'],
])("reads Authorization: %s", (value, managed, passthrough) => {
  expect([false, true].map((isAnyScheme) => read({ authorization: value }, isAnyScheme))).toEqual([
    managed,
    passthrough,
  ]);
});

describe("arbitrary bytes", () => {
  const byte = fc.integer({ min: 1, max: 255 }).filter((code) => code !== 10 && code !== 13);
  const piece = fc.oneof(
    fc.constantFrom("Bearer", " ", ",", "=", "a"),
    byte.map((code) => String.fromCharCode(code)),
  );
  const value = fc.array(piece).map((pieces) => pieces.join(""));

  it("never make another caller when added to a credential", async () => {
    await fc.assert(
      fc.property(value, fc.constantFrom(...NAMES), fc.boolean(), (junk, name, isAnyScheme) => {
        const pairs = [
          ["authorization", "Bearer abc"],
          [name, junk],
        ];
        expect(["abc", "ambiguous"]).toContain(read(pairs, isAnyScheme));
      }),
      SEEDED,
    );
  });

  it("read back as themselves from either header, if they are presentable", async () => {
    await fc.assert(
      fc.property(fc.string().filter(isPresentable), fc.boolean(), (key, isAnyScheme) => {
        expect(read({ "x-api-key": key, authorization: `Bearer ${key}` }, isAnyScheme)).toBe(key);
      }),
      SEEDED,
    );
  });
});

describe("an issued key", () => {
  const id = newKeyId();
  const key = issueKey("Acme-AI", id);

  it("carries its brand, its id and 128 random bits", () => {
    expect(key).toMatch(/^acmeai_[0-9a-f]{24}_[0-9a-f]{40}$/);
    expect(issuedKeyId(key)).toBe(id);
  });

  it("names no object once any character is changed", () => {
    const altered = [...key].map(
      (character, at) => key.slice(0, at) + (character === "0" ? "1" : "0") + key.slice(at + 1),
    );
    expect(altered.filter(issuedKeyId)).toEqual([]);
  });
});
