import { Option } from "commander";
import type { KeyList, KeySummary } from "../../admin/resources.ts";
import { nearOnly, partlyBlockedPhrases, useText } from "../../admin/summaries.ts";
import { type Figure, USAGE_SORTS } from "../../core/figures.ts";
import { isListedAs, type State } from "../../core/states.ts";

/** What the lists of keys and of organizations share. */

export interface ListChoice<Listed extends State = State> {
  readonly search?: string;
  readonly state?: Listed;
  readonly sort?: Figure;
}

export function listOptions(states: readonly State[]): Option[] {
  return [
    new Option("--state <state>", 'only those in this state; "near" is 80% of a limit').choices(states),
    new Option("--sort <figure>", "the most this month first").choices(USAGE_SORTS),
  ];
}

/** The column for what a list is sorted by, if it is. */
export function sortColumn<Row extends Pick<KeyList["keys"][number], "thisMonth">>(
  sort: Figure | undefined,
): { headings: string[]; cellsOf(row: Row): string[] } {
  return {
    headings: sort ? [`${sort} this month`] : [],
    cellsOf: ({ thisMonth }) => (sort ? [useText(sort, thisMonth[sort])] : []),
  };
}

export function stateText(
  subject: Pick<KeySummary, "state" | "blockedBy" | "partlyBlockedBy" | "nearLimits" | "limits">,
): string {
  const { state, blockedBy } = subject;
  if (state === "blocked") return `blocked by ${blockedBy.join(", ")}`;
  if (!isListedAs("active", state)) return state;
  const near = nearOnly(subject);
  return [near.length > 0 ? `active, near ${near.join(", ")}` : "active", ...partlyBlockedPhrases(subject)].join("; ");
}
