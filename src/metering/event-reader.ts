import type { LlmApi } from "../core/llm-apis.ts";
import { JsonScanner } from "./json-scan.ts";
import { watchReply } from "./reply-events.ts";
import type { UsageTotals } from "./totals.ts";

const DONE = new TextEncoder().encode("[DONE]");
const BYTES_PER_PLAIN_TOKEN = 3;

/** Reads the payloads of a reply into its totals, whatever frames them. One that is not JSON spoils only itself. */
export class EventReader {
  readonly #totals: UsageTotals;
  readonly #scanner: JsonScanner;
  readonly #discardEvent: () => void;
  #payloadBytes = 0;
  #startsWithDone = true;
  #isPlainText = true;
  #isUsageOnly = false;

  constructor(api: LlmApi | undefined, totals: UsageTotals, reply: "document" | "stream") {
    const { root, discardEvent } = watchReply(api, {
      onGeneratedText: (bytes, start, end) => totals.generatedText.addText(bytes, start, end),
      onOtherText: (bytes, start, end) => totals.otherText.addText(bytes, start, end),
      onEvent: (event) => {
        totals.add(event);
        this.#isUsageOnly = event.usage !== undefined && !event.hasContent && !event.isTerminal;
      },
    });
    this.#totals = totals;
    this.#discardEvent = discardEvent;
    this.#scanner = new JsonScanner({
      ...root,
      onEnd: (span) => {
        root.onEnd?.(span);
        this.#isPlainText = span.kind === "literal";
        if (reply === "document") totals.close();
      },
    });
  }

  push(bytes: Uint8Array, start: number, end: number): void {
    for (let at = start, seen = this.#payloadBytes; at < end && seen < DONE.length; at++, seen++) {
      this.#startsWithDone &&= bytes[at] === DONE[seen];
    }
    this.#payloadBytes += end - start;
    this.#scanner.push(bytes, start, end);
  }

  /** Ends a payload, and says whether it held usage and nothing else that a client would miss. */
  endEvent(): boolean {
    const isUsageOnly = this.#scanner.end() && this.#isUsageOnly;
    if (this.#startsWithDone && this.#payloadBytes >= DONE.length) this.#totals.finish();
    else if (this.#isPlainText) this.#totals.otherText.addTokens(Math.ceil(this.#payloadBytes / BYTES_PER_PLAIN_TOKEN));
    this.#discardEvent();
    this.#payloadBytes = 0;
    this.#startsWithDone = true;
    this.#isPlainText = true;
    this.#isUsageOnly = false;
    return isUsageOnly;
  }
}
