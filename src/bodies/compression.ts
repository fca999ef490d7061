import { Duplex, type Transform } from "node:stream";
import { finished } from "node:stream/promises";
import {
  brotliDecompressSync,
  createBrotliDecompress,
  createGunzip,
  createInflate,
  createZstdDecompress,
  gunzipSync,
  inflateSync,
  zstdDecompressSync,
} from "node:zlib";
import { within } from "../wire/deadline.ts";
import { codingsOf, withBody } from "./reply-body.ts";
import { discard, SLICE_BYTES, streamOf, withLength } from "./source.ts";

interface Decoder {
  whole(bytes: Uint8Array, options: { maxOutputLength: number }): Uint8Array;
  streaming(): Transform;
}

export const DECODERS: ReadonlyMap<string, Decoder> = new Map<string, Decoder>([
  ["gzip", { whole: gunzipSync, streaming: createGunzip }],
  ["x-gzip", { whole: gunzipSync, streaming: createGunzip }],
  ["deflate", { whole: inflateSync, streaming: createInflate }],
  ["br", { whole: brotliDecompressSync, streaming: createBrotliDecompress }],
  ["zstd", { whole: zstdDecompressSync, streaming: createZstdDecompress }],
]);

/** Each decoder takes memory, and no server compresses more often. */
const MAX_CODINGS = 3;

/** How long a compressed reply's headers wait for its first bytes. A stream may be silent for much longer. */
const FIRST_BYTES_MS = 250;

/** The bodies that the runtime was told to leave as they came. */
const STILL_COMPRESSED = new WeakSet<ReadableStream>();

/**
 * The response without its compression, so that its body can be read, stored, or sent on event by event: a compressor
 * holds events back. One in an encoding that is not known keeps its `Content-Encoding`.
 */
export function uncompressed(response: Response): Response {
  const { headers } = response;
  const codings = codingsOf(headers);
  const decoders = codings.flatMap((coding) => DECODERS.get(coding) ?? []);
  if (codings.length === 0 || codings.length > Math.min(decoders.length, MAX_CODINGS) || !response.body)
    return response;
  const { body } = response;
  const isDecoded = runtimeDecoder(headers) && !STILL_COMPRESSED.has(body);
  const plain = withBody(response, isDecoded ? body : decoders.reduceRight(through, body));
  plain.headers.delete("content-encoding");
  return plain;
}

function through(body: ReadableStream, decoder: Decoder): ReadableStream {
  return body.pipeThrough(Duplex.toWeb(decoder.streaming()) as unknown as TransformStream);
}

/**
 * Unless told not to, the runtime undoes these while a body is read, and applies them again while it is sent. It knows
 * them only when the header is spelled just so.
 */
function runtimeDecoder(headers: Headers): Decoder | undefined {
  const coding = headers.get("content-encoding");
  return coding === "gzip" || coding === "br" ? DECODERS.get(coding) : undefined;
}

/** Whether a body's first read fails soon enough for the reply to be replaced by an error. */
export async function failsAtOnce(firstRead: Promise<unknown>): Promise<boolean> {
  const outcomes = await within(FIRST_BYTES_MS, Promise.allSettled([firstRead]));
  return outcomes?.[0].status === "rejected";
}

/**
 * A copy of a reply that was fetched without decoding, to be sent on byte for byte. It is `undefined` if its compression
 * is corrupt from the start, and breaks off if that shows later.
 */
export async function checkedAsSent(answer: Response): Promise<Response | undefined> {
  const { status, statusText, headers, body } = answer;
  const decoder = runtimeDecoder(headers);
  if (!body || !decoder) return new Response(body, answer);
  const init: ResponseInit = { status, statusText, headers, encodeBody: "manual" };
  // A range of a compressed body cannot be decoded by itself.
  if (status === 206) return new Response(body, init);

  const length = headers.has("content-length") ? Number(headers.get("content-length")) : undefined;
  const reader = body.getReader();
  const chunks = checkedChunks(reader, decoder.streaming(), length);
  let first: ReturnType<typeof chunks.next> | undefined = chunks.next();
  if (await failsAtOnce(first)) return undefined;

  const read = async (): Promise<Uint8Array | undefined> => {
    const { value } = await (first ?? chunks.next());
    first = undefined;
    return value;
  };
  const checked = streamOf(read, () => discard(reader));
  const sent = withLength(checked, length);
  STILL_COMPRESSED.add(sent);
  return new Response(sent, init);
}

/** Yields a body's own bytes, each once `decoder` has taken it. What they decode to is thrown away. */
async function* checkedChunks(
  reader: ReadableStreamDefaultReader<Uint8Array>,
  decoder: Transform,
  length: number | undefined,
): AsyncGenerator<Uint8Array, undefined> {
  let hasOutput = false;
  decoder.on("data", () => {
    hasOutput = true;
  });
  let written = Promise.withResolvers<unknown>();
  const ended = finished(decoder);
  // A decoder that has failed never calls back.
  void Promise.allSettled([ended]).then(() => written.resolve(undefined));
  const unsent: Uint8Array[] = [];
  let readBytes = 0;
  try {
    for (let { value } = await reader.read(); value; { value } = await reader.read()) {
      unsent.push(value);
      readBytes += value.length;
      written = Promise.withResolvers();
      decoder.write(value, written.resolve);
      await written.promise;
      if (decoder.errored) throw decoder.errored;
      // With its last byte a reply looks whole, and a header alone says nothing of what follows.
      if (readBytes !== length && (hasOutput || readBytes > SLICE_BYTES)) yield Buffer.concat(unsent.splice(0));
    }
    if (readBytes === 0) return;
    decoder.end();
    await ended;
    if (unsent.length > 0) yield Buffer.concat(unsent);
  } finally {
    decoder.destroy();
    discard(reader);
  }
}
