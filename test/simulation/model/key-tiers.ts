import type { Address, Change, Key, Org, Span } from "../history.ts";
import type { Model } from "./model.ts";
import type { Period } from "./terms.ts";

/** A time in which a working key had the tier `pro`. Its organization heard of each end at some moment of a span. */
interface Stretch {
  start: Span;
  end: Span;
}

const FOREVER = Number.POSITIVE_INFINITY;
const NEVER: Span = { from: FOREVER, to: FOREVER };

const stretchesByOrg = new WeakMap<Org, Stretch[]>();

/** Works out, once for a run, when each organization's keys made it `pro`. */
export function noteKeyTiers(model: Model): void {
  for (const [org, keys] of Map.groupBy(model.history.keys, (key) => key.org))
    stretchesByOrg.set(
      org,
      keys.flatMap((key) => stretchesOf(model, key)),
    );
}

/** Each answer that can have been true in a period: does one of its keys make this organization `pro`? */
export function followsPro(org: Org, { orgSince, until }: Period): boolean[] {
  const stretches = stretchesByOrg.get(org) ?? [];
  if (stretches.some(({ start, end }) => start.to < orgSince && end.from > until)) return [true];
  return stretches.some(({ start, end }) => start.from <= until && end.to >= orgSince) ? [false, true] : [false];
}

/** When its keys may have changed an organization's record. */
export function tierChangesOf(org: Org): Span[] {
  return (stretchesByOrg.get(org) ?? []).flatMap(({ start, end }) => [start, end]);
}

function stretchesOf(model: Model, key: Key): Stretch[] {
  const changes = key.changes.filter(({ patch }) => patch.tier !== undefined);
  return changes.flatMap((change, index) => {
    if (change.patch.tier !== "pro") return [];
    const next = changes.slice(index + 1).find(({ patch }) => patch.tier !== "pro") ?? key.revoked;
    // An alarm tells of an expiry, by a clock that may step.
    const end = next ? heard(model, key, next) : key.expiring ? { from: key.expiring.from, to: FOREVER } : NEVER;
    const start = heard(model, key, change);
    return { start: isPlaced(model, key, change) ? start : { ...start, to: FOREVER }, end };
  });
}

/** A change has reached the organization when it is confirmed, unless something came between the two objects. */
function heard(model: Model, key: Key, { from, to }: Span): Span {
  const objects: Address[] = [`Key/${key.id}`, `Organization/${key.org.name}`];
  const isLate =
    objects.some((object) => model.restartsOf(object, from, to).length > 0) ||
    model.history.badTierNews.get(objects[0])?.some((bad) => bad.from <= to && model.calmAfter(bad.from) >= from);
  return { from, to: isLate ? (model.calmAfter(to) ?? FOREVER) : to };
}

/** A caller that an `auth` function names learns its organization from a request that reaches it. */
function isPlaced({ history }: Model, key: Key, { from, rules }: Change): boolean {
  if (rules.auth !== "function") return true;
  return history.exchanges.some(
    ({ credential, origin, isolate }) =>
      credential.key === key &&
      origin !== undefined &&
      origin.reachedAt < from &&
      rules.budget !== undefined &&
      !history.badCalls
        .get(`Key/${key.id}`)
        ?.get(isolate)
        ?.some(({ sentAt }) => sentAt < from),
  );
}
