import * as fc from "fast-check";

export const SEEDED = { seed: 20_270_101, numRuns: 500 };

export const encode = (text: string) => new TextEncoder().encode(text);
export const decode = (pieces: Uint8Array[]) => Buffer.concat(pieces).toString();

/** Chunk sizes, used in turn. Small ones split line endings, escapes and multi-byte characters. */
export const chunkSizes = fc.array(fc.oneof(fc.integer({ min: 1, max: 4 }), fc.integer({ min: 1, max: 400 })), {
  minLength: 1,
});

export function split(bytes: Uint8Array, sizes: number[]) {
  const chunks: Uint8Array[] = [];
  for (let at = 0; at < bytes.length; at += chunks.at(-1).length) {
    chunks.push(bytes.subarray(at, at + sizes[chunks.length % sizes.length]));
  }
  return chunks;
}

/** Random bytes mixed with meaningful fragments, which get much further into a parser than noise does. */
export const noiseWith = (fragments: string[]) =>
  fc
    .array(
      fc.oneof(
        { weight: 1, arbitrary: fc.uint8Array({ maxLength: 6 }) },
        { weight: 12, arbitrary: fc.constantFrom(...fragments, ...'{}[]",:\\').map(encode) },
      ),
      { maxLength: 40, size: "max" },
    )
    .map((pieces) => new Uint8Array(Buffer.concat(pieces)));
