import type { LiveChange, LiveSettings } from "../core/live-settings.ts";
import { isSameValue } from "../core/same-value.ts";
import { DAY_MS } from "../core/time.ts";
import { type CompiledPolicy, compilePolicy, PolicyError } from "./compile.ts";
import { check, describeFault, type Fault } from "./faults.ts";
import {
  changeable,
  endOf,
  isTierPath,
  LIVE_SHAPE,
  liveValuesOf,
  patchOf,
  pathsTo,
  placeOf,
  valueAt,
  withValues,
} from "./live-values.ts";
import { listText } from "./setting.ts";

/** Lays an operator's live changes over the policy in the file. */

export const MOST_CHANGES = 1000;

/** So that the operator can see what a deploy has ended. */
const ENDED_SHOWN_MS = 7 * DAY_MS;

/** A change that is left out uncovers an earlier one to its value. After so many tries, those go with it. */
const MOST_LAYERS_TRIED = 5;

const liveValues = changeable(LIVE_SHAPE);

export interface Applied {
  readonly policy: CompiledPolicy;
  /** The changes that do not hold under this file, each with the reason. */
  readonly leftOut: ReadonlyMap<LiveChange, string>;
  /** When the next temporary change runs out. */
  readonly untilMs: number;
}

export function runningAt(changes: readonly LiveChange[], nowMs: number): LiveChange[] {
  return changes.filter((change) => endOf(change) > nowMs);
}

/** It never fails: a change that the file no longer allows is left out, and the others hold. */
export function applyChanges(file: CompiledPolicy, { revision, changes }: LiveSettings, nowMs: number): Applied {
  const running = runningAt(changes, nowMs);
  const leftOut = new Map<LiveChange, string>();
  const missingOwner = ownerCheck(file, running);
  for (const change of overtakenIn(file, running)) {
    const missing = missingOwner(change);
    leftOut.set(change, missing ? describeFault(missing) : "a deploy has changed this value in the file");
  }

  // Requests wait for this, so each compilation leaves out all that it finds wrong, and a few are enough.
  let policy: CompiledPolicy | undefined;
  for (let round = 1; !policy; round++) {
    const held = running.filter((change) => !leftOut.has(change));
    const compiled = held.length > 0 ? compileWith(file, held) : file;
    const uppermost = new Map(held.map((change) => [placeOf(change), change]));
    if (!Array.isArray(compiled)) policy = compiled;
    else blame(compiled, round > MOST_LAYERS_TRIED ? held : [...uppermost.values()], leftOut);
  }

  // A change that runs out makes newer numbers too, which are still older than the next edit's.
  const age = revision + (changes.length - running.length) / (MOST_CHANGES + 1);
  return { policy: { ...policy, revision: age }, leftOut, untilMs: Math.min(...running.map(endOf)) };
}

/** The policy with all of `changes`, or what its checks have against them. */
export function compileWith(file: CompiledPolicy, changes: readonly LiveChange[]): CompiledPolicy | Fault[] {
  const [ordered, missingOwner] = [tiersFirst(changes), ownerCheck(file, changes)];
  const missing = new Map(changes.flatMap((change) => missingOwner(change) ?? []).map((fault) => [fault.field, fault]));
  // Changes can come from a backup's file, and must not reach the origins or their secrets.
  const faults = [...(check(liveValues, patchOf(ordered)).faults ?? []), ...missing.values()];
  if (faults.length > 0) return faults;
  try {
    return compilePolicy(withValues(file.written, ordered));
  } catch (error) {
    if (error instanceof PolicyError) return [...error.faults];
    throw error;
  }
}

/** Those of `changes` whose value in the file is no longer the one that they replaced. */
export function overtakenIn(file: CompiledPolicy, changes: readonly LiveChange[]): LiveChange[] {
  const values = liveValuesOf(file);
  return changes.filter(({ path, fileValue, isEnded }) => isEnded || !isSameValue(valueAt(values, path), fileValue));
}

/** Ends for good what a deploy has overtaken. A change that the file has taken over leaves nothing to show. */
export function afterDeploy(file: CompiledPolicy, changes: readonly LiveChange[], nowMs: number): LiveChange[] {
  const [values, overtaken] = [liveValuesOf(file), overtakenIn(file, changes)];
  return changes.flatMap((change) => {
    const { path, value, isEnded } = change;
    if (isEnded || !overtaken.includes(change)) return change;
    if (isTierPath(path) || isSameValue(valueAt(values, path), value)) return [];
    return { ...change, isEnded: true, untilMs: Math.min(endOf(change), nowMs + ENDED_SHOWN_MS) };
  });
}

/** Lays each fault on the changes that are nearest to its field, so at least one is left out. */
function blame(faults: readonly Fault[], changes: readonly LiveChange[], leftOut: Map<LiveChange, string>): void {
  const places = changes.flatMap((change) => pathsTo(change.path).map((path) => ({ field: path.join("."), change })));
  const within = Map.groupBy(places, ({ field }) => field);
  const nearest = (field: string): string =>
    field === "" || within.has(field) ? field : nearest(field.replace(/.?[^.[]*$/s, ""));
  for (const [field, own] of Map.groupBy(faults, (fault) => nearest(fault.field))) {
    const reason = own.map((fault) => describeFault(fault)).join("; ");
    for (const { change } of within.get(field) ?? places) leftOut.set(change, reason);
  }
}

/** Without this, an amount would turn on a limit, or bring back a tier, that the file does not have. */
function ownerCheck(file: CompiledPolicy, all: readonly LiveChange[]): (change: LiveChange) => Fault | undefined {
  const madeTiers = all.filter(({ path }) => isTierPath(path));
  const values = withValues(liveValuesOf(file), madeTiers);
  return ({ path }) => {
    // What the policy must already have: the value's family, quota or tier, or else its section.
    const owner = path.slice(0, ["families", "quotas", "tiers"].includes(path[0] ?? "") && path.length > 2 ? 2 : 1);
    if (valueAt(values, owner) !== undefined) return undefined;
    const others = owner.length > 1 && listText(Object.keys(valueAt(values, owner.slice(0, 1)) ?? {}));
    return { field: owner.join("."), message: `is not in the policy${others ? `, which has: ${others}` : ""}` };
  };
}

export function tiersFirst<Change extends Pick<LiveChange, "path">>(changes: readonly Change[]): Change[] {
  return changes.toSorted((a, b) => Number(isTierPath(b.path)) - Number(isTierPath(a.path)));
}
