import { TextEstimate } from "../models/text-estimate.ts";
import { ANY_TOKENIZER } from "../models/tokenizers.ts";
import { MAX_CALL_TOKENS } from "../token-count.ts";

const SPACE = 0x20;
const BACKSLASH = 0x5c;

/** Tokenizers start a token at each word. The margin is for text that is shown but not billed, such as a summary. */
const LEAST_TOKENS_PER_WORD = 0.5;
const LONGEST_TOKEN_BYTES = 128;

/** An unbroken run of base64 that is longer than this is an image, a sound or a signature. */
const LONGEST_WORD_BYTES = 512;
const IS_BASE64 = Uint8Array.from({ length: 256 }, (_, byte) => Number(/[\w+/=-]/.test(String.fromCharCode(byte))));

/** Those of an unknown model. Where a tokenizer is dearer, as Claude's newer one is, the doubt favours the customer. */
const USUAL_WEIGHTS = ANY_TOKENIZER.likely;

/** Measures text as it goes by, both by its likeliest count and by a bound that it cannot be under. */
export class TextSeen {
  readonly #estimate = new TextEstimate();
  #pieceTokens = 0;
  #words = 0;
  #wordBytes = LONGEST_TOKEN_BYTES;
  #previous = 0;

  get tokens(): number {
    const tokens = this.#estimate.tokensBy(USUAL_WEIGHTS) + this.#pieceTokens;
    return Math.min(Math.max(tokens, this.leastTokens), MAX_CALL_TOKENS);
  }

  get leastTokens(): number {
    return Math.min(Math.floor(this.#words * LEAST_TOKENS_PER_WORD), MAX_CALL_TOKENS);
  }

  add(bytes: Uint8Array, start: number, end: number): void {
    this.#estimate.addText(bytes, start, end);
    for (let at = start; at < end; at++) {
      const byte = bytes[at] as number;
      // One token can hold many spaces and line breaks, which JSON writes with a backslash.
      const startsWord = this.#previous === SPACE && byte > SPACE && byte !== BACKSLASH;
      if (startsWord || ++this.#wordBytes > LONGEST_TOKEN_BYTES) {
        this.#words++;
        this.#wordBytes = 1;
      }
      this.#previous = byte;
    }
  }

  /** A payload that was not JSON, of which only the size is known. */
  addPiece(tokens: number): void {
    this.#pieceTokens += tokens;
    this.#words += tokens / LONGEST_TOKEN_BYTES;
  }
}

/** Passes on strings that may be anything, without the encoded media in them. */
export class TextWithoutMedia {
  readonly #text: TextSeen;
  readonly #run = new Uint8Array(LONGEST_WORD_BYTES);
  #runBytes = 0;

  constructor(text: TextSeen) {
    this.#text = text;
  }

  add(bytes: Uint8Array, start: number, end: number): void {
    for (let at = start; at < end; at++) {
      const byte = bytes[at] as number;
      if (!IS_BASE64[byte]) {
        this.endRun();
        this.#text.add(bytes, at, at + 1);
      } else if (this.#runBytes++ < LONGEST_WORD_BYTES) {
        this.#run[this.#runBytes - 1] = byte;
      }
    }
  }

  endRun(): void {
    if (this.#runBytes <= LONGEST_WORD_BYTES) this.#text.add(this.#run, 0, this.#runBytes);
    this.#runBytes = 0;
  }
}
