import type { CallSize } from "../../core/usage.ts";
import { imageTokensOf } from "../models/image-tokens.ts";
import type { JsonSpan } from "../scan/json.ts";
import type { RequestOutline } from "./outline.ts";
import { secondsOf, usualSeconds } from "./recording-length.ts";
import { type BodySetting, fieldsAt, settingAt, valuesAt } from "./settings.ts";

const TEXT: BodySetting = [["input", "text", "prompt"]];
const SECONDS: BodySetting = [["seconds", "duration"]];
const IMAGES = settingAt("n");
const SPEED = settingAt("speed");
const QUALITY = settingAt("quality");
const SIZE = settingAt("size");
export const SIZE_SETTINGS = [TEXT, SECONDS, IMAGES, SPEED, QUALITY, SIZE];

/** Speech takes about as long for each byte of its text in any script, since denser scripts have longer characters. */
const SPOKEN_BYTES_PER_SECOND = 15;
/** By OpenAI's own estimate of $0.015 a minute, at $12 for a million. */
const SPEECH_TOKENS_PER_SECOND = 1250 / 60;
const SLOWEST_SPEED = 0.25;
/** A hold does not take a header's word, or the usual bit rate, for less than a recording at 32 kbit. */
const HELD_BYTES_PER_SECOND = 4000;
const MAX_COUNT = 1_000_000;

const BACKSLASH = 0x5c;
const LETTER_U = 0x75;

export type MediaWork = "speaks" | "transcribes" | "draws";

/** What a call does with sound or pictures, at the paths of OpenAI and of the servers that follow it. */
export function mediaWorkAt(path: string): MediaWork | undefined {
  if (/\/audio\/speech\/?$/.test(path)) return "speaks";
  if (/\/audio\/trans(?:criptions|lations)\/?$/.test(path)) return "transcribes";
  return /\/images\/(?:generations|edits|variations)\/?$/.test(path) ? "draws" : undefined;
}

/** Measures a call that may be billed by something other than the tokens that its reply reports. */
export function sizeOf(work: MediaWork | undefined, { format, root, found }: RequestOutline): CallSize {
  const { body } = found;
  const numbers = (setting: BodySetting): number[] =>
    valuesAt(root, setting)
      .map((value) => Math.min(Number(value), MAX_COUNT))
      .filter((number) => number > 0);
  const texts = fieldsAt(root, TEXT).flatMap(({ span }) => (span.kind === "string" ? [span] : []));
  const text = texts.length > 0 ? measureText(body, texts, format === "json") : undefined;
  const images = Math.ceil(Math.max(1, ...numbers(IMAGES)));
  const size = { characters: text?.characters, images };

  if (work === "draws") {
    const tokens = images * imageTokensOf(valuesAt(root, QUALITY).at(-1), valuesAt(root, SIZE).at(-1));
    return { ...size, output: { medium: "image", tokens } };
  }
  if (work === "speaks" && text) {
    const speed = Math.max(SLOWEST_SPEED, numbers(SPEED).at(-1) ?? 1);
    const seconds = text.bytes / SPOKEN_BYTES_PER_SECOND / speed;
    return { ...size, seconds, output: { medium: "audio", tokens: Math.ceil(seconds * SPEECH_TOKENS_PER_SECOND) } };
  }

  // A transcriber goes by what is in a file, whatever type it is sent as. Workers AI takes one as the whole body.
  const uploads = found.uploads.filter(({ isImage }) => work === "transcribes" || !isImage);
  const files = format ? uploads.map(({ start, end }) => body.subarray(start, end)) : [body];
  const bytes = files.reduce((sum, file) => sum + file.length, found.inlineAudioBytes);
  const askedSeconds = work === "transcribes" ? 0 : Math.max(0, ...numbers(SECONDS));
  if (bytes === 0) return { ...size, seconds: askedSeconds || undefined };
  const recordedSeconds = files.reduce((sum, file) => sum + secondsOf(file), usualSeconds(found.inlineAudioBytes));
  const seconds = Math.ceil(Math.max(recordedSeconds, askedSeconds));
  return { ...size, seconds, mostSeconds: Math.max(seconds, bytes / HELD_BYTES_PER_SECOND) };
}

/** Counts characters, and their bytes in UTF-8, in place. */
function measureText(body: Uint8Array, spans: JsonSpan[], isJson: boolean): { characters: number; bytes: number } {
  const quoteBytes = isJson ? 1 : 0;
  let characters = 0;
  let bytes = 0;
  for (const { start, end } of spans) {
    for (let at = start + quoteBytes; at < end - quoteBytes; at++) {
      const byte = body[at] as number;
      if (isJson && byte === BACKSLASH && body[++at] === LETTER_U) {
        const unit = Number.parseInt(String.fromCharCode(...body.subarray(at + 1, at + 5)), 16);
        const isSurrogate = unit >= 0xd800 && unit < 0xe000;
        if (!isSurrogate || unit < 0xdc00) characters++;
        bytes += unit < 0x80 ? 1 : unit < 0x800 || isSurrogate ? 2 : 3;
        at += 4;
      } else {
        if (byte >> 6 !== 0b10) characters++;
        bytes++;
      }
    }
  }
  return { characters, bytes };
}
