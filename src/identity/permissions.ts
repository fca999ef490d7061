import type { Terms } from "../core/terms.ts";
import { inForce } from "../policy/allowances.ts";
import type { CompiledPolicy } from "../policy/compile.ts";
import { type AddressRange, parseRanges } from "../policy/fields.ts";
import { scopesAllow, scopesFor, scopesOf } from "../policy/scopes.ts";
import type { Target } from "../policy/target.ts";
import { isInRanges } from "../wire/address.ts";
import type { Problem } from "../wire/problem.ts";
import { addressNotAllowed, scopeNotAllowed } from "../wire/problems.ts";

/** What a request asks of its key. */
export interface Use {
  readonly target: Target;
  readonly address: string | undefined;
}

/** A key's list is the same array until its record is read again, so it is parsed once for many requests. */
const parsedRanges = new WeakMap<readonly string[], AddressRange[]>();

function rangesIn(texts: readonly string[]): AddressRange[] {
  const ranges = parsedRanges.get(texts) ?? parseRanges(texts);
  parsedRanges.set(texts, ranges);
  return ranges;
}

/** These are not limits, so no mode relaxes them. The address comes first: a stolen key learns nothing of its scopes. */
export function whyForbidden(policy: CompiledPolicy, terms: Terms, { target, address }: Use): Problem | undefined {
  const ranges = inForce(policy, terms, "addresses");
  if (ranges && !isInRanges(address ?? "", rangesIn(ranges))) return addressNotAllowed(address);
  const scopes = scopesOf(policy, terms);
  return scopes && !scopesAllow(policy, scopes, target) ? scopeNotAllowed(scopesFor(policy, target) ?? []) : undefined;
}
