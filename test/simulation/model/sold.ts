import type { Address } from "../history.ts";
import { FOREVER, type Judged, type Model } from "./model.ts";
import type { Limit } from "./terms.ts";
import { isShort } from "./windows.ts";

/** What a vendor sells, and which requests cost none of it. */

function isDaily({ window }: Limit): boolean {
  return window !== undefined && !isShort(window);
}

/** An error is given back to these. The others protect the origin. */
export function isSold(limit: Limit): boolean {
  return limit.measure === "requests" && isDaily(limit) && limit.scope !== "address";
}

/** What a request takes of a limit of requests or of calls at once. */
export function takenBy({ kind }: Judged, limit: Limit): number {
  return kind === "health" && (isDaily(limit) || limit.measure === "concurrent") ? 0 : 1;
}

/** Whether it ended in an error of the vendor's or a refusal of Headgate's: one answer, or both. */
export function isFree({ response, outcome }: Judged): boolean[] {
  if (outcome === "refused") return [false];
  return response ? [response.status >= 500 || response.code !== undefined] : [true, false];
}

/** From when a request may have been given back to a ledger, and by when it surely was. */
export function givenBackIn(model: Model, request: Judged, ledger: Address): [mayAt: number, sureAt: number] {
  const { origin, decidedAt, startedAt, answeredAt, leftAt = FOREVER } = request;
  const free = isFree(request);
  if (!free.includes(true)) return [FOREVER, FOREVER];
  const failedAt = origin ? Math.min(origin.answeredAt ?? FOREVER, origin.closedAt ?? FOREVER, leftAt) : startedAt;
  const mayAt = Math.min(failedAt, answeredAt);
  // A reservation that was never answered is not known to have counted.
  if (free.includes(false) || model.metFault(request, ledger)) return [mayAt, FOREVER];
  if (!model.metFault(request, ledger, decidedAt, answeredAt)) return [mayAt, answeredAt + 1];
  return [mayAt, model.mayLoseNews(request, ledger) ? FOREVER : model.calmAfter(answeredAt)];
}
