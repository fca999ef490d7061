/** What is known about a metered call once it is over. */
export interface CallEnd {
  /** The usage that the origin reported, or that it or a handler stated. */
  readonly reportedTokens: number | undefined;
  /** False for an error status, and when the origin was never reached. */
  readonly mayHaveRun: boolean;
  /** The client left, or the stream broke. */
  readonly wasCut: boolean;
  /** The prompt, plus an estimate of the output that went by. */
  readonly seenTokens: number;
  readonly heldTokens: number;
}

export function chargeTokens(end: CallEnd): number {
  if (end.reportedTokens !== undefined) return end.reportedTokens;
  if (!end.mayHaveRun) return 0;
  return end.wasCut ? end.seenTokens : Math.max(end.heldTokens, end.seenTokens);
}
