import { dialectOf } from "../../metering/dialects.ts";

/** Whether calls to a metered path or route generate anything. Embeddings, for one, hold only their prompt. */
export function hasOutput(path: string): boolean {
  return dialectOf(undefined, path.trim().toLowerCase()).caps.length > 0;
}
