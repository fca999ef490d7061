import { type ModelUsage, NO_TOKENS, totalTokens, type Usage } from "../../core/usage.ts";
import type { ReplyShape } from "../apis/definition.ts";
import type { ReplyEvent } from "./draft.ts";
import { billedPasses, takenOverBy } from "./passes.ts";
import { MAX_REFUSERS, MAX_STORED_IDS } from "./subject.ts";
import { TextSeen } from "./text-seen.ts";
import { ToolsSeen } from "./tools-seen.ts";
import { countsOf, statedUsdOf, type UsageFigures, usageOf } from "./usage-figures.ts";
import type { Report } from "./usage-report.ts";

/** What a reply has shown of its cost so far. */
export interface UsageReading {
  /** As last reported, final or not. */
  readonly usage: Usage | undefined;
  /** The usage is the closing report. */
  readonly isFinal: boolean;
  /** The reply was an error, or ended in one, whatever its status. */
  readonly hasFailed: boolean;
  /** The model that answered. */
  readonly model: string | undefined;
  /** An estimate of the generated text seen, or the origin's running figure if that is more. It includes `usage`'s output. */
  readonly outputTokensSeen: number;
  /** The web searches that the reply has shown or reported so far, with any that are still running. */
  readonly webSearchesSeen: number;
  /** The id by which a later call can continue this one. */
  readonly responseId: string | undefined;
  /** All that a later request may refer to: the response, its items, its containers and the files that its tools made. */
  readonly storedIds: readonly string[];
}

/** What OpenAI's image tool uses when the response does not say. */
const DEFAULT_IMAGE_MODEL = "gpt-image-1";

/** Adds up a reply's events. Usage figures are running totals, so the last of each stands. */
export class ReplyTotals {
  readonly generatedText = new TextSeen();
  /** Stands in for the generated text when a reply has no shape that is known. */
  readonly otherText = new TextSeen();
  readonly #report: Report = { figures: {} };
  readonly #tools = new ToolsSeen();
  readonly #billedRefusers = new Set<string>();
  readonly #storedIds = new Set<string>();
  #responseId: string | undefined;
  shape: ReplyShape | undefined;
  events = 0;
  #hasFailed = false;
  /** What the last figures are. Running ones become the closing report if the reply then ends well. */
  #standing: "partial" | "running" | "closing" = "partial";
  #reportedOutputTokens = 0;
  #runningOutputTokens = 0;
  #finalReading: UsageReading | undefined;

  get isFinished(): boolean {
    return this.#finalReading !== undefined;
  }

  get outputTokensSeen(): number {
    return this.#finalReading?.outputTokensSeen ?? Math.max(this.#text.tokens, this.#reportedOutputTokens);
  }

  get leastOutputTokens(): number {
    return Math.max(this.#text.leastTokens, this.#runningOutputTokens);
  }

  get #text(): TextSeen {
    const hasOnlyFraming = this.shape !== undefined || (this.#hasFailed && this.events <= 1);
    return hasOnlyFraming || this.generatedText.tokens > 0 ? this.generatedText : this.otherText;
  }

  add(event: ReplyEvent): void {
    this.events++;
    this.shape ??= event.shape;
    this.#responseId ??= event.responseId;
    const { subject, usage } = event;
    const { storedIds = [], billedRefusers = [] } = subject;
    for (const id of storedIds) if (this.#storedIds.size < MAX_STORED_IDS) this.#storedIds.add(id);
    for (const model of billedRefusers) if (this.#billedRefusers.size < MAX_REFUSERS) this.#billedRefusers.add(model);
    this.#tools.add(subject, event.role);
    const { figures } = this.#report;
    // A total from before the latest output figure is out of date.
    if (usage?.figures.output !== undefined) figures.total = undefined;
    Object.assign(this.#report, subject, usage, { figures: Object.assign(figures, usage?.figures) });

    if (event.hasContent && this.#standing === "closing") this.#standing = "running";
    if (event.isError) this.fail();
    if (usage) this.#weigh(figures, event);
    if (event.isTerminal) this.finish();
  }

  fail(): void {
    this.#hasFailed = true;
    if (this.#standing === "running") this.#standing = "partial";
  }

  /** The reply is whole as it stands, so its last figures are its report. */
  close(): void {
    if (this.#standing === "running") this.#standing = "closing";
  }

  /** Nothing that follows can change the reading. */
  finish(): void {
    this.close();
    this.#finalReading = this.reading();
  }

  reading(): UsageReading {
    if (this.#finalReading) return this.#finalReading;
    const fallbackModel = this.#report.fallbackModel ?? takenOverBy(this.#report.passes ?? []);
    const model = fallbackModel ?? this.#report.model;
    const usage = this.#usage(model, fallbackModel);
    const responseId = this.#responseId;
    return {
      usage,
      isFinal: usage !== undefined && this.#standing === "closing",
      hasFailed: this.#hasFailed,
      model,
      outputTokensSeen: this.outputTokensSeen,
      webSearchesSeen: Math.max(this.#tools.webSearches, this.#report.figures.webSearches || 0),
      responseId,
      storedIds: [...new Set([...(responseId ? [responseId] : []), ...this.#storedIds])].slice(0, MAX_STORED_IDS),
    };
  }

  #weigh(figures: UsageFigures, { role, isError, hasContent }: ReplyEvent): void {
    if (role === "opening") figures.output = 0;
    const usage = countsOf(figures);
    const outputTokens = usage?.outputTokens ?? 0;
    this.#reportedOutputTokens = Math.max(this.#reportedOutputTokens, outputTokens);
    if (hasContent) this.#runningOutputTokens = Math.max(this.#runningOutputTokens, outputTokens);

    if (role === "opening" || (isError && totalTokens(usage ? [usage] : []) === 0)) this.#standing = "partial";
    // Figures beside content are running ones, and some servers send a preview or zeros before the real report.
    else this.#standing = hasContent || outputTokens === 0 ? "running" : "closing";
  }

  #usage(model: string | undefined, fallbackModel: string | undefined): Usage | undefined {
    const { figures, serviceTier, speed, region, isOwnKey, passes = [] } = this.#report;
    // Many providers leave their tools out of their usage.
    const { webSearches, fileSearches, codeRuns } = this.#tools.done;
    const counted = usageOf({ webSearches, fileSearches, ...figures }, model);
    if (!counted) return undefined;
    // A cost that came with running figures leaves out whatever followed them.
    const statedUsd = this.#standing === "closing" ? statedUsdOf(figures, isOwnKey) : undefined;
    const called: ModelUsage = {
      ...counted,
      serviceTier: speed && speed !== "standard" ? speed : serviceTier || undefined,
      region,
      hasRunCode: codeRuns ? true : undefined,
      statedUsd,
      isReported: true,
    };
    const others = billedPasses(passes, fallbackModel, this.#billedRefusers);
    return [
      called,
      ...others.map((pass) => ({ ...pass, model: pass.model ?? model })),
      ...this.#images(statedUsd === undefined),
    ];
  }

  /** What OpenAI's image tool used, which only some replies count. */
  #images(mayEstimate: boolean): ModelUsage[] {
    const { imageTool, imageModel = DEFAULT_IMAGE_MODEL } = this.#report;
    const counted = imageTool && usageOf(imageTool.figures, imageModel);
    if (counted && totalTokens([counted]) > 0) return [counted];
    const uncountedImageTokens = mayEstimate && this.#tools.done.imageTokens;
    return uncountedImageTokens ? [{ ...NO_TOKENS, model: imageModel, uncountedImageTokens }] : [];
  }
}
