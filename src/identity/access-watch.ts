import { RENEW_EVERY_MS } from "../core/leases.ts";
import type { Incoming } from "../request/incoming.ts";
import { isProblem, type Problem } from "../wire/problem.ts";
import { authUnavailable, suspended } from "../wire/problems.ts";
import { type Caller, hasExpired } from "./caller.ts";
import type { Directory } from "./directory.ts";

/**
 * Checks a caller again for as long as its connection lasts, and tells `onDenied` each time that a new request of its
 * would be turned away. Returns the way to stop.
 */
export function watchAccess(
  directory: Directory,
  incoming: Incoming,
  { claimant, org }: Caller,
  onDenied: (problem: Problem) => void,
): () => void {
  let isOver = false;
  const check = async (): Promise<void> => {
    await directory.refresh(incoming, claimant, directory.stale(incoming.env, claimant));
    // An expired key may finish a call, and no longer says whose it is.
    const { account } = claimant;
    const { isSuspended } = typeof account.profile === "object" ? account.profile : account;
    const isBarred = hasExpired(account, Date.now()) && (isSuspended || (await directory.isSuspended(incoming, org)));
    if (isOver) return;
    timer = setTimeout(check, RENEW_EVERY_MS);
    const caller = isBarred ? suspended : directory.callerOf(incoming.policy, claimant);
    if (isProblem(caller)) onDenied(caller);
    // A request that has used up its subrequests would otherwise never hear of a revocation.
    else if (!directory.isTrusted(account)) onDenied(authUnavailable);
  };
  let timer = setTimeout(check, RENEW_EVERY_MS);
  return () => {
    isOver = true;
    clearTimeout(timer);
  };
}
