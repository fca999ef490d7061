import type { JsonScalar, JsonSpan, JsonWatcher } from "../scan/json.ts";
import type { RequestFindings } from "./findings.ts";
import { foldCase } from "./settings.ts";

/** Watches one value of a request, and reports what it sees to the findings. */
export type Watch = JsonWatcher<RequestFindings>;

/** Watches members by name, spelled in any way that some parser accepts: `file_id` is also `fileId` and `FILE_ID`. */
export function members(watches: Readonly<Record<string, Watch>>): Watch {
  const byKey = new Map(Object.entries(watches).map(([key, watch]) => [plainKey(key), watch]));
  return { member: (key) => byKey.get(plainKey(key)) };
}

export function plainKey(key: string): string {
  return /^[a-z]*$/.test(key) ? key : foldCase(key).replaceAll("_", "");
}

/** Watches a value, or each item if it is an array: Google's APIs take either. */
export function oneOrMany(watch: Watch): Watch {
  return { ...watch, item: watch };
}

/** Reports a string, a number or a literal. */
export function scalar(report: (found: RequestFindings, value: JsonScalar, span: JsonSpan) => void): Watch {
  return {
    onValue: (found, value, span) => (span.kind === "string" || span.kind === "literal") && report(found, value, span),
  };
}

/** Reports an option that is switched on: anything but null, false or an empty list. */
export function whenSet(report: (found: RequestFindings) => void): Watch {
  return {
    onValue: (found, value, { kind, size }) =>
      (kind === "array" ? size > 0 : value !== null && value !== false) && report(found),
  };
}

/** Reports where a value of one kind lies, without reading it. */
export function spanOf(kind: JsonSpan["kind"], report: (found: RequestFindings, span: JsonSpan) => void): Watch {
  return { onEnd: (found, span) => span.kind === kind && report(found, span) };
}

/** Shows one value to two watchers. */
export function both(first: Watch, second: Watch): Watch {
  const opens = first.open ?? second.open;
  return {
    open: opens && ((found) => both(first.open?.(found) ?? first, second.open?.(found) ?? second)),
    member: (key, found) => either(first.member?.(key, found), second.member?.(key, found)),
    item: either(first.item, second.item),
    onValue: (found, value, span) => {
      for (const watch of [first, second]) {
        watch.onValue?.(found, value, span);
        watch.onEnd?.(found, span);
      }
    },
  };
}

function either(first: Watch | undefined, second: Watch | undefined): Watch | undefined {
  return first && second ? both(first, second) : (first ?? second);
}

export const outsideInput: Watch = whenSet((found) => (found.hasOutsideInput = true));
export const otherModel: Watch = scalar((found, model) => found.addModel(model, "other"));
export const storedId: Watch = oneOrMany(scalar((found, id) => found.addStoredInput(id)));

export const cacheControl: Watch = both(
  whenSet((found) => found.addTerm("cacheWrite", "5m")),
  // OpenAI's shortest lifetime is half an hour.
  members({ ttl: scalar((found, lifetime) => found.addTerm("cacheWrite", lifetime === "30m" ? "5m" : lifetime)) }),
);
