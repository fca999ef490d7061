import * as fc from "fast-check";
import { describe, expect, it } from "vitest";
import { JsonScanner, scanJson, watchMembers } from "../../src/metering/scan/json.ts";
import { chunkSizes, decode, encode, noiseWith, SEEDED, split } from "./bytes.ts";

/** Builds the document from the scanner's reports, and checks each span against the bytes. */
function builder(bytes, deliver) {
  let members = [];
  let items = [];
  let scalar: unknown;
  return {
    member: (key) => builder(bytes, (value) => members.push([key, value])),
    get item() {
      return builder(bytes, (value) => items.push(value));
    },
    onValue: (_, value) => (scalar = value),
    onEnd: (_, { kind, start, end, size }) => {
      const value = kind === "object" ? Object.fromEntries(members) : kind === "array" ? items : scalar;
      expect(size).toBe(members.length + items.length);
      expect(JSON.parse(decode([bytes.subarray(start, end)]))).toEqual(value);
      deliver(value);
      members = [];
      items = [];
    },
  };
}

describe("JsonScanner", () => {
  it("reads any document as JSON.parse does, however it is split", async () => {
    const documents = fc.jsonValue({ stringUnit: "binary" });
    await fc.assert(
      fc.property(documents, fc.constantFrom("", " ", "\t\r\n"), chunkSizes, (document, indent, sizes) => {
        const text = JSON.stringify(document, null, indent);
        const bytes = encode(text);
        const values = [];
        const scanner = new JsonScanner(builder(bytes, (value) => values.push(value)));
        for (const chunk of split(bytes, sizes)) scanner.push(chunk, 0, chunk.length);
        expect(scanner.end()).toBe(true);
        expect(values).toEqual([JSON.parse(text)]);
      }),
      SEEDED,
    );
  });

  it("finds the end of a long string, whatever escapes it has and however it is split", async () => {
    const piece = fc.constantFrom("a", '"', "\\", "a".repeat(47), "\\".repeat(33), '"'.repeat(25));
    await fc.assert(
      fc.property(fc.array(piece), fc.nat(300), (pieces, cut) => {
        const bytes = encode(JSON.stringify([pieces.join(""), "next"]));
        const ends = [];
        const scanner = new JsonScanner({ item: { onEnd: (_, { end }) => ends.push(end) } });
        scanner.push(bytes, 0, cut % bytes.length);
        scanner.push(bytes, cut % bytes.length, bytes.length);
        expect([scanner.end(), ends]).toEqual([true, [bytes.length - ',"next"]'.length, bytes.length - 1]]);
      }),
      { ...SEEDED, numRuns: 2000 },
    );
  });

  it("gives one verdict on arbitrary bytes, however they are split", async () => {
    await fc.assert(
      fc.property(noiseWith(['"a"', '"a":', "1", "null", " ", "\ufeff"]), chunkSizes, (bytes, sizes) => {
        const watcher = { member: () => watcher, onValue() {} };
        const scanner = new JsonScanner(watcher);
        for (const chunk of split(bytes, sizes)) scanner.push(chunk, 0, chunk.length);
        expect(scanner.end()).toBe(scanJson(bytes, watcher));
      }),
      SEEDED,
    );
  });

  it("agrees with JSON.parse on which structures are sound", async () => {
    const pieces = fc.array(fc.constantFrom(..."{}[],:", '"a"', '"a":', " 1 "), { maxLength: 7 });
    await fc.assert(
      fc.property(pieces, (parts) => {
        const parse = () => JSON.parse(parts.join(""));
        if (scanJson(encode(parts.join("")), {})) expect(parse).not.toThrow();
        else expect(parse).toThrow();
      }),
      { ...SEEDED, numRuns: 10_000 },
    );
  });

  it.each(["", "{", '{"a":1,}', '{"a":}', "[1,]", "[1}", "{}{}", '{"a":1}x', '{"a":"b'])("refuses %j", (text) => {
    expect(scanJson(encode(text), {})).toBe(false);
  });

  it("reports by position, through escaped keys and a byte order mark", () => {
    const sizes = [];
    const body = encode('\ufeff{"x":{"events":[1]},"\\u0065vents":["a",["b","c"],{}],"constructor":1}');
    expect(scanJson(body, watchMembers({ events: { onEnd: (_, { size }) => sizes.push(size) } }))).toBe(true);
    expect(sizes).toEqual([3]);
  });

  it("keeps no value longer than 1 KiB", () => {
    const values = [];
    scanJson(encode(JSON.stringify(["a".repeat(1024), "a".repeat(1025), 7])), {
      item: { onValue: (_, value) => values.push(value) },
    });
    expect(values).toEqual(["a".repeat(1024), undefined, 7]);
  });

  it("nests 10,000 deep and no deeper", () => {
    const nested = (depth) => encode("[".repeat(depth) + "]".repeat(depth));
    expect([scanJson(nested(10_000), {}), scanJson(nested(10_001), {})]).toEqual([true, false]);
  });
});
