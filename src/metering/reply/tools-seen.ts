import type { EventRole } from "../apis/definition.ts";

/** Only Anthropic's usage can confirm the searches that it was asked for: one may fail, or be put off until the next call. */
const USES = ["webSearches", "fileSearches", "webSearchesAsked", "codeRuns", "imageTokens"] as const;

/** The uses of the provider's own tools that stand in a reply's output. */
export type ToolUses = Partial<Record<(typeof USES)[number], number>>;

export function countUses(uses: ToolUses, use: keyof ToolUses, times = 1): void {
  uses[use] = (uses[use] ?? 0) + times;
}

/** Counts each use once, though a stream shows it when it begins, when it is done, and in the closing event. */
export class ToolsSeen {
  readonly done: ToolUses = {};
  #begunSearches = 0;

  get webSearches(): number {
    return (this.done.webSearches ?? 0) + (this.done.webSearchesAsked ?? 0) + this.#begunSearches;
  }

  add(uses: ToolUses, role: EventRole | undefined): void {
    if (role === "begun") {
      this.#begunSearches += uses.webSearches ?? 0;
      return;
    }
    if (uses.webSearches !== undefined)
      this.#begunSearches = role === "piece" ? Math.max(0, this.#begunSearches - 1) : 0;
    for (const use of USES) {
      const [count, before = 0] = [uses[use], this.done[use]];
      if (count) this.done[use] = role === "piece" ? before + count : Math.max(before, count);
    }
  }
}
