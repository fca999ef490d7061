import type { Edit, LiveChange, Path } from "../core/live-settings.ts";
import { isSameValue } from "../core/same-value.ts";
import type { CompiledPolicy } from "./compile.ts";
import { applyChanges, overtakenIn, runningAt } from "./live-changes.ts";
import {
  changesAt,
  endOf,
  INHERIT,
  isTierPath,
  isWithinPath,
  type LivePatch,
  liveValuesOf,
  pathsTo,
  placeOf,
  valueAt,
  valuesIn,
} from "./live-values.ts";

/** What a patch, or undoing one, does to the list of live changes. */

const NEVER = Number.POSITIVE_INFINITY;

/** A time in `untilMs` makes the patch's values temporary, and `null` ends all temporary changes. */
export function patched(
  file: CompiledPolicy,
  running: readonly LiveChange[],
  patch: LivePatch,
  untilMs: number | null | undefined,
  revision: number,
): LiveChange[] {
  const [fileValues, overtaken] = [liveValuesOf(file), overtakenIn(file, running)];
  const outlasts = (change: LiveChange): boolean =>
    !overtaken.includes(change) && endOf(change) > (untilMs ?? Number.MAX_VALUE);
  let changes = running.filter((change) => untilMs !== null || change.untilMs === undefined);
  const values = valuesIn(patch);
  for (const { path, value } of values) {
    const fileValue = valueAt(fileValues, path);
    const own = changesAt(changes, path);
    const made = { path, value, fileValue, atMs: revision, untilMs: untilMs ?? undefined };
    if (value === INHERIT) {
      changes = changes.filter((change) => !isWithinPath(change.path, path));
    } else if (isTierPath(path) && isSameValue(value, {})) {
      // Clearing what is left of a tier that is gone must not make it anew. One that is there keeps its place.
      const within = values.filter((inner) => inner.path.length > path.length && isWithinPath(inner.path, path));
      const isCleared = within.length > 0 && within.every((inner) => inner.value === INHERIT);
      if (fileValue !== undefined || isCleared || own.some(outlasts)) continue;
      changes = [...changes.filter((change) => !own.includes(change)), { ...made, atMs: own[0]?.atMs ?? revision }];
    } else {
      // The newest word holds at once. An older one stays only if it outlasts a temporary one, and then holds again.
      const kept = untilMs ? own.filter(outlasts) : [];
      changes = changes.filter((change) => !own.includes(change) || kept.includes(change));
      if (!isSameValue(value, kept.length > 0 ? kept.at(-1)?.value : fileValue)) changes.push(made);
    }
  }
  return inOrder(changes);
}

/** Closes or opens one route. The list is one value, so each of its changes is made anew, and other routes keep their ends. */
export function withRoute(
  file: CompiledPolicy,
  running: readonly LiveChange[],
  { route, isClosed, untilMs = NEVER }: { route: string; isClosed: boolean; untilMs?: number },
  revision: number,
): LiveChange[] {
  // These have not run out, so the time has no say.
  const { leftOut } = applyChanges(file, { revision: 0, changes: running }, 0);
  const lists = changesAt(running, ["closed"]).filter((change) => !leftOut.has(change));
  const endsMs = new Set([NEVER, untilMs, ...lists.map(endOf)]);
  let changes = [...running];
  for (const endMs of [...endsMs].sort((a, b) => b - a)) {
    const was = (lists.findLast((list) => endOf(list) >= endMs)?.value ?? file.settings.closed) as string[];
    const others = was.filter((other) => tidy(other) !== tidy(route));
    const closed = !isClosed ? others : others.length < was.length ? was : [...was, tidy(route)];
    const patch = { closed: endMs > untilMs ? was : closed };
    changes = patched(file, changes, patch, endMs < NEVER ? endMs : undefined, revision);
  }
  return changes;
}

export function editBetween(before: readonly LiveChange[], after: readonly LiveChange[]): Edit {
  const said = (changes: readonly LiveChange[] = []): unknown =>
    changes.map(({ value, untilMs, fileValue, isEnded }) => [value, untilMs, fileValue, isEnded]);
  const [was, is] = [Map.groupBy(before, placeOf), Map.groupBy(after, placeOf)];
  const differs = (change: LiveChange): boolean =>
    !isSameValue(said(was.get(placeOf(change))), said(is.get(placeOf(change))));
  return { before: before.filter(differs), after: after.filter(differs) };
}

/** Missing if a later edit, a deploy or the passing of time has changed what `edit` left. */
export function undone(
  file: CompiledPolicy,
  running: readonly LiveChange[],
  edit: Edit,
  nowMs: number,
): LiveChange[] | undefined {
  // A tier cannot go without its values.
  const touched = new Set(pathsOf(edit).map((path) => placeOf({ path })));
  const present = running.filter((change) => pathsTo(change.path).some((path) => touched.has(placeOf({ path }))));
  const [restored, left] = [runningAt(edit.before, nowMs), runningAt(edit.after, nowMs)];
  if (overtakenIn(file, restored).some(({ isEnded }) => !isEnded)) return;
  if (pathsOf(editBetween(present, left)).length > 0 || pathsOf(editBetween(present, restored)).length === 0) return;
  return inOrder([...running.filter((change) => !present.includes(change)), ...restored]);
}

export function pathsOf({ before, after }: Edit): Path[] {
  return [...new Map([...before, ...after].map((change) => [placeOf(change), change.path])).values()];
}

function tidy(route: string): string {
  return route.trim().replace(/^(\S+)\s+/, (_, methods) => `${methods.toUpperCase()} `);
}

/** The order of tiers decides an organization's, so each keeps the place in which it was made. */
function inOrder(changes: readonly LiveChange[]): LiveChange[] {
  return changes.toSorted((a, b) => a.atMs - b.atMs);
}
