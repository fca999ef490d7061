import type { ReplyEvent } from "./reply-events.ts";
import { TextEstimate } from "./text-estimate.ts";
import { type Figures, promptOf, totalOf } from "./usage-figures.ts";

/** What a reply has shown of its cost so far. */
export interface UsageReading {
  /** The origin's own total, once a closing usage report was seen. */
  readonly reportedTokens: number | undefined;
  /** The prompt as the origin last reported it, which a cut stream may have done early. */
  readonly promptTokens: number | undefined;
  /** An estimate of the generated text seen, or the origin's running figure if that is more. */
  readonly outputTokensSeen: number;
}

/** Adds up a reply's events. Usage figures are running totals, so the last of each stands. */
export class UsageTotals {
  readonly generatedText = new TextEstimate();
  /** Stands in for the generated text when a reply has no shape that is known. */
  readonly otherText = new TextEstimate();
  #figures: Figures = {};
  #isFamiliar = false;
  #isOnlyOpening = false;
  #isClosing = false;
  #promptTokens: number | undefined;
  #runningOutputTokens = 0;
  #finalReading: UsageReading | undefined;

  get isFinished(): boolean {
    return this.#finalReading !== undefined;
  }

  add({ usage, isOpening, isTerminal, hasContent, isFamiliar }: ReplyEvent): void {
    this.#isFamiliar ||= isFamiliar;
    if (hasContent) this.#isClosing = false;
    if (usage) {
      Object.assign(this.#figures, usage);
      const promptTokens = promptOf(this.#figures);
      const outputTokens = isOpening ? 0 : (totalOf(this.#figures) ?? 0) - (promptTokens ?? 0);
      this.#isOnlyOpening = isOpening;
      // Figures beside content are running ones, and some servers send a preview or zeros before the real report.
      this.#isClosing = !hasContent && outputTokens > 0;
      this.#promptTokens = promptTokens || this.#promptTokens;
      this.#runningOutputTokens = Math.max(this.#runningOutputTokens, outputTokens);
    }
    if (isTerminal) this.finish();
  }

  /** The reply is whole as it stands, so its last figures are its report. */
  close(): void {
    this.#isClosing = !this.#isOnlyOpening;
  }

  /** Nothing that follows can change the reading. */
  finish(): void {
    this.close();
    this.#finalReading = this.reading();
  }

  reading(): UsageReading {
    if (this.#finalReading) return this.#finalReading;
    const text = this.#isFamiliar || this.generatedText.tokens > 0 ? this.generatedText : this.otherText;
    return {
      reportedTokens: this.#isClosing ? totalOf(this.#figures) : undefined,
      promptTokens: this.#promptTokens,
      outputTokensSeen: Math.max(text.tokens, this.#runningOutputTokens),
    };
  }
}
