/** Undefined for an object, an array or anything longer than 1 KiB. */
export type JsonScalar = string | number | boolean | null | undefined;

export interface ByteRange {
  readonly start: number;
  readonly end: number;
}

/** Where a value lies, in bytes from the start of the input. */
export interface JsonSpan extends ByteRange {
  readonly kind: "object" | "array" | "string" | "literal";
  /** How many members or items it has. */
  readonly size: number;
}

export type Members<Context> = Readonly<Record<string, JsonWatcher<Context> | undefined>>;

/**
 * What a caller wants to know about the value at one position. A value that nobody watches is only skipped. Each scan
 * has its own `context`, to which the watchers write, so that they can be built once and serve every scan.
 */
export interface JsonWatcher<Context = undefined> {
  /** Makes a watcher that takes this one's place from an object's first key, and can so remember what that object held. */
  readonly open?: (context: Context) => JsonWatcher<Context>;
  readonly member?: (key: string, context: Context) => JsonWatcher<Context> | undefined;
  readonly item?: JsonWatcher<Context>;
  /** A string's bytes, piece by piece, with escapes as they were written. */
  readonly onText?: (context: Context, bytes: Uint8Array, start: number, end: number) => void;
  /** Called before `onEnd`, and dearer, since the value must be decoded. */
  readonly onValue?: (context: Context, value: JsonScalar, span: JsonSpan) => void;
  readonly onEnd?: (context: Context, span: JsonSpan) => void;
}

/** How many more names and values may be scanned. A scan takes from it, and fails when it falls below 0. */
export interface ScanAllowance {
  values: number;
}

/** Scans a whole body and says whether it was one JSON document. */
export function scanJson<Context>(
  body: Uint8Array,
  root: JsonWatcher<Context>,
  context: Context,
  allowance?: ScanAllowance,
): boolean {
  const scanner = new JsonScanner(root, context, allowance);
  scanner.push(body, 0, body.length);
  return scanner.end();
}

/** Watches an object's members by name. A repeated key reports each time. */
export function watchMembers<Context>(watchers: Members<Context>): JsonWatcher<Context> {
  return { member: (key) => (Object.hasOwn(watchers, key) ? watchers[key] : undefined) };
}

const MAX_DEPTH = 10_000;
const MAX_KEPT_BYTES = 1024;
/** To read this far for a quote costs less than a native search does. */
const SHORT_STRING_BYTES = 48;

/** A number that nobody watches is quickly passed over, and some APIs take a recording as millions of them. */
const SKIPPED_LITERAL_VALUES = 1 / 8;

const QUOTE = 0x22;
const COMMA = 0x2c;
const COLON = 0x3a;
const OPEN_ARRAY = 0x5b;
const BACKSLASH = 0x5c;
const CLOSE_ARRAY = 0x5d;
const OPEN_OBJECT = 0x7b;
const CLOSE_OBJECT = 0x7d;
export const BYTE_ORDER_MARK: readonly number[] = [0xef, 0xbb, 0xbf];
export const NO_BYTES: Uint8Array = new Uint8Array();

const IS_LITERAL_BYTE = Uint8Array.from({ length: 256 }, (_, byte) =>
  Number(/[\w+.-]/.test(String.fromCharCode(byte))),
);
const LITERAL = /^(?:true|false|null|-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][+-]?\d+)?)$/;
const utf8 = new TextDecoder("utf-8", { ignoreBOM: true, fatal: false });
const RECENT_TEXTS = Array<string>(512).fill("");

type State = "value" | "key" | "colon" | "comma" | "in-key" | "in-string" | "in-literal" | "broken";

interface Container<Context> {
  readonly kind: "object" | "array";
  watcher: JsonWatcher<Context> | undefined;
  readonly start: number;
  size: number;
}

/**
 * Reads JSON as it arrives, in memory that does not grow with the input: streaming parsers keep each string whole,
 * and one string can be the entire body. It checks structure, but not the spelling of values that it skips, so it
 * reads what lenient origins accept (`NaN`, a raw tab in a string). Documents may follow one another.
 */
export class JsonScanner<Context> {
  readonly #root: JsonWatcher<Context>;
  readonly #context: Context;
  readonly #allowance: ScanAllowance;
  readonly #onSkip: ((start: number, end: number) => void) | undefined;
  readonly #containers: Container<Context>[] = [];
  #state: State = "value";
  /** Who watches the value that is being read, or that comes next. */
  #watcher: JsonWatcher<Context> | undefined;
  /** The start of a watched scalar that began in an earlier chunk. */
  #kept = NO_BYTES;
  #isEscaped = false;
  #scalarStart = 0;
  #scannedBytes = 0;
  #documents = 0;

  /** `onSkip` hears where each literal that nobody watches lies, and each such string within its quotes. */
  constructor(
    root: JsonWatcher<Context>,
    context: Context,
    allowance: ScanAllowance = { values: Number.POSITIVE_INFINITY },
    onSkip?: (start: number, end: number) => void,
  ) {
    this.#root = root;
    this.#context = context;
    this.#allowance = allowance;
    this.#onSkip = onSkip;
    this.#watcher = root;
  }

  /** What may come next, when the input so far stops between documents or between the items of a top-level array. */
  get awaits(): "document" | "item" | "comma" | undefined {
    const [outer, inner] = this.#containers;
    if (!outer) return this.#state === "value" ? "document" : undefined;
    if (inner || outer.kind !== "array") return undefined;
    return this.#state === "value" ? "item" : this.#state === "comma" ? "comma" : undefined;
  }

  push(bytes: Uint8Array, start: number, end: number): void {
    const shift = this.#scannedBytes - start;
    this.#scannedBytes += end - start;
    let at = start;
    while (at < end && this.#state !== "broken") {
      if (this.#state === "in-string" || this.#state === "in-key" || this.#state === "in-literal") {
        at = this.#readScalar(bytes, at, end, shift);
      } else {
        const byte = bytes[at] as number;
        const isBlank = byte === 0x20 || byte === 0x0a || byte === 0x0d || byte === 0x09;
        if (!isBlank && !(at + shift < 3 && byte === BYTE_ORDER_MARK[at + shift])) this.#step(byte, at + shift);
        // A literal has no opening mark: its first byte is part of it.
        if ((this.#state as State) !== "in-literal") at++;
      }
    }
  }

  /** Says whether the input was exactly one document, and gets ready for a new input. */
  end(): boolean {
    if (this.#state === "in-literal") this.#endScalar(this.#textTo(NO_BYTES, 0, 0), this.#scannedBytes);
    const isOneDocument = this.#state === "value" && this.#containers.length === 0 && this.#documents === 1;
    this.#containers.length = 0;
    this.#state = "value";
    this.#watcher = this.#root;
    this.#isEscaped = false;
    this.#scannedBytes = 0;
    this.#documents = 0;
    return isOneDocument;
  }

  #step(byte: number, offset: number): void {
    const state = this.#state;
    const container = this.#containers.at(-1);
    if (container && byte === (container.kind === "object" ? CLOSE_OBJECT : CLOSE_ARRAY)) {
      const isEmpty = container.size === 0 && state === (container.kind === "object" ? "key" : "value");
      if (state === "comma" || isEmpty) this.#close(container, offset + 1);
      else this.#state = "broken";
    } else if (state === "value") {
      this.#beginValue(byte, offset);
      this.#spend(IS_LITERAL_BYTE[byte] && !this.#watcher ? SKIPPED_LITERAL_VALUES : 1);
    } else if (state === "key" && byte === QUOTE) {
      this.#beginScalar("in-key", offset);
      this.#spend(1);
    } else if (state === "colon" && byte === COLON) {
      this.#state = "value";
    } else if (container && state === "comma" && byte === COMMA) {
      this.#expectChild(container);
    } else {
      this.#state = "broken";
    }
  }

  #spend(values: number): void {
    this.#allowance.values -= values;
    if (this.#allowance.values < 0) this.#state = "broken";
  }

  #beginValue(byte: number, offset: number): void {
    if (byte === QUOTE) {
      this.#beginScalar("in-string", offset);
    } else if (IS_LITERAL_BYTE[byte]) {
      this.#beginScalar("in-literal", offset);
    } else if ((byte === OPEN_OBJECT || byte === OPEN_ARRAY) && this.#containers.length < MAX_DEPTH) {
      const kind = byte === OPEN_OBJECT ? "object" : "array";
      const container: Container<Context> = { kind, watcher: this.#watcher, start: offset, size: 0 };
      this.#containers.push(container);
      this.#expectChild(container);
    } else {
      this.#state = "broken";
    }
  }

  #expectChild({ kind, watcher }: Container<Context>): void {
    this.#state = kind === "object" ? "key" : "value";
    this.#watcher = kind === "object" ? watcher : watcher?.item;
  }

  #close({ kind, watcher, start, size }: Container<Context>, end: number): void {
    this.#containers.pop();
    this.#endValue(watcher, undefined, { kind, start, end, size });
  }

  #beginScalar(state: State, offset: number): void {
    this.#state = state;
    this.#scalarStart = offset;
    this.#kept = NO_BYTES;
  }

  /** Reads on in a key, a string or a literal, and returns where it stopped. */
  #readScalar(bytes: Uint8Array, start: number, end: number, shift: number): number {
    const state = this.#state;
    const watcher = this.#watcher;
    const from = this.#isEscaped ? start + 1 : start;
    const at = state === "in-literal" ? endOfLiteral(bytes, from, end) : endOfString(bytes, from, end);
    this.#isEscaped = at > end;
    if (state === "in-string") watcher?.onText?.(this.#context, bytes, start, Math.min(at, end));
    const isWanted = state === "in-key" ? (watcher?.member ?? watcher?.open) : watcher?.onValue;
    if (at >= end) {
      if (isWanted) this.#keep(bytes, start, end);
      return end;
    }
    const text = isWanted && this.#textTo(bytes, start, at);
    const next = state === "in-literal" ? at : at + 1;
    if (state === "in-key") this.#endKey(text);
    else this.#endScalar(text, next + shift);
    return next;
  }

  #endKey(text: string | undefined): void {
    this.#state = "colon";
    this.#watcher = undefined;
    const key = this.#unescape(text);
    if (key === undefined) return;
    const object = this.#containers.at(-1) as Container<Context>;
    if (object.watcher?.open) object.watcher = object.watcher.open(this.#context);
    this.#watcher = object.watcher?.member?.(key, this.#context);
  }

  #endScalar(text: string | undefined, end: number): void {
    const kind = this.#state === "in-string" ? "string" : "literal";
    const value = kind === "string" ? this.#unescape(text) : text && LITERAL.test(text) ? JSON.parse(text) : undefined;
    if (this.#state === "broken") return;
    const quotes = kind === "string" ? 1 : 0;
    if (!this.#watcher) this.#onSkip?.(this.#scalarStart + quotes, end - quotes);
    this.#endValue(this.#watcher, value, { kind, start: this.#scalarStart, end, size: 0 });
  }

  #endValue(watcher: JsonWatcher<Context> | undefined, value: JsonScalar, span: JsonSpan): void {
    watcher?.onValue?.(this.#context, value, span);
    watcher?.onEnd?.(this.#context, span);
    const container = this.#containers.at(-1);
    if (container) container.size++;
    else this.#documents++;
    this.#state = container ? "comma" : "value";
    this.#watcher = this.#root;
  }

  /** One byte more than the most is enough to show that the scalar is too long. */
  #keep(bytes: Uint8Array, start: number, end: number): void {
    const stop = Math.min(end, start + MAX_KEPT_BYTES + 1 - this.#kept.length);
    if (stop > start) this.#kept = Buffer.concat([this.#kept, bytes.subarray(start, stop)]);
  }

  /** The text of the scalar that these bytes complete. */
  #textTo(bytes: Uint8Array, start: number, end: number): string | undefined {
    if (this.#kept.length === 0) return decode(bytes, start, end);
    this.#keep(bytes, start, end);
    return decode(this.#kept, 0, this.#kept.length);
  }

  #unescape(text: string | undefined): string | undefined {
    if (!text?.includes("\\")) return text;
    try {
      return JSON.parse(`"${text}"`);
    } catch {
      this.#state = "broken";
      return undefined;
    }
  }
}

/** Where a string's closing quote is. Without one, `end`, or one more if the last byte begins an escape. */
export function endOfString(bytes: Uint8Array, start: number, end: number): number {
  let at = start;
  while (true) {
    for (const stop = Math.min(end, at + SHORT_STRING_BYTES); at < stop; at += bytes[at] === BACKSLASH ? 2 : 1) {
      if (bytes[at] === QUOTE) return at;
    }
    if (at >= end) return at;
    const found = bytes.subarray(at, end).indexOf(QUOTE);
    const next = found < 0 ? end : at + found;
    let backslashes = 0;
    while (next - backslashes > at && bytes[next - backslashes - 1] === BACKSLASH) backslashes++;
    at = next - (backslashes % 2);
  }
}

export function endOfLiteral(bytes: Uint8Array, start: number, end: number): number {
  let at = start;
  while (at < end && IS_LITERAL_BYTE[bytes[at] as number]) at++;
  return at;
}

/** The same few keys come again and again, and to decode one costs far more than to recognize it. */
function decode(bytes: Uint8Array, start: number, end: number): string | undefined {
  if (end - start > MAX_KEPT_BYTES) return undefined;
  let hash = end - start;
  for (let at = start; at < end; at++) hash = (hash * 31 + (bytes[at] as number)) | 0;
  const slot = hash & (RECENT_TEXTS.length - 1);
  const recent = RECENT_TEXTS[slot] as string;
  let isSame = recent.length === end - start;
  for (let at = 0; isSame && at < recent.length; at++)
    isSame = recent.charCodeAt(at) === bytes[start + at] && recent.charCodeAt(at) < 0x80;
  if (isSame) return recent;
  const text = utf8.decode(bytes.subarray(start, end));
  RECENT_TEXTS[slot] = text;
  return text;
}
