import * as z from "zod/mini";
import type { LiveChange } from "../../core/live-settings.ts";
import { nextRevision } from "../../core/org-record.ts";
import { isSameValue } from "../../core/same-value.ts";
import { thousands } from "../../core/text.ts";
import { isoTime } from "../../core/time.ts";
import type { PastEdit } from "../../objects/registry/settings.ts";
import type { SettingsView } from "../../objects/registry.ts";
import type { CompiledPolicy } from "../../policy/compile.ts";
import type { Fault } from "../../policy/faults.ts";
import { wholeNumber } from "../../policy/fields.ts";
import { applyChanges, compileWith, MOST_CHANGES, overtakenIn, runningAt } from "../../policy/live-changes.ts";
import { editBetween, patched, pathsOf, undone, withRoute } from "../../policy/live-edits.ts";
import {
  changeable,
  changesAt,
  INHERIT,
  isTierPath,
  LIVE_SHAPE,
  liveValuesOf,
  valueAt,
  valuesIn,
} from "../../policy/live-values.ts";
import { parseRoute } from "../../policy/route-pattern.ts";
import { isProblem, type Problem } from "../../wire/problem.ts";
import type { Admin } from "../admin.ts";
import { UNLIMITED } from "../changes.ts";
import { defineOperation } from "../operation.ts";
import { changedMeanwhile, conflict, invalidField, invalidInput } from "../problems.ts";
import { ifRevision, until } from "../requests.ts";
import { type EditedSettings, editedSettings, type SettingsResource, settingsResource } from "./resources.ts";

/** Every isolate loads and checks all of them. */
const MOST_CHARS = 200_000;

/** Edits that cross are made one after the other. */
const MOST_ATTEMPTS = 5;

const dryRun = z.optional(z.boolean()).check(z.describe("Only checks it, and answers with what it would do"));

const settingsPatch = changeable({
  ...LIVE_SHAPE,
  until: z.optional(until),
  ifRevision: z.optional(ifRevision),
  dryRun,
});

const cannotUndo = conflict(
  "This edit has been undone, has run out, is too old, or its values have changed since. Nothing was changed.",
  'Set the values that you want, or "inherit".',
);

export const getSettings = defineOperation({
  route: "GET /settings",
  summary: "Read the values that can change without a deploy, and how they differ from the file",
  role: "viewer",
  output: settingsResource,
  run: async (admin) => resourceOf(admin.live.file, await admin.registry((registry) => registry.settings())),
});

export const changeSettings = defineOperation({
  route: "PATCH /settings",
  summary: 'Change values of the policy, in its own shape; "inherit" goes back to the file',
  role: "owner",
  logs: { "settings.change": "Changed settings", "settings.end": "Ended live settings" },
  input: settingsPatch,
  output: editedSettings,
  async run(admin, { until, ifRevision, dryRun, ...patch }) {
    const untilMs = typeof until === "string" ? Date.parse(until) : until;
    const faults = [...patchFaults(patch, untilMs)];
    if (faults.length > 0) return invalidInput(faults);
    return edit(admin, { details: { ...patch, until }, untilMs, dryRun }, (running, view, revision) =>
      (ifRevision ?? view.revision) === view.revision
        ? patched(admin.live.file, running, patch, untilMs, revision)
        : changedMeanwhile,
    );
  },
});

export const closeRoute = defineOperation({
  route: "POST /settings/closed",
  summary: "Close or open one route, and leave the others as they are",
  role: "owner",
  input: z.strictObject({
    route: z.string().check(z.describe("Such as POST /v1/exports")),
    closed: z.boolean(),
    until: z.optional(until),
    dryRun,
  }),
  output: editedSettings,
  async run(admin, { route, closed: isClosed, until, dryRun }) {
    const untilMs = until ? Date.parse(until) : undefined;
    const [parsed, faults] = [parseRoute(route), [...patchFaults({ closed: [] }, untilMs)]];
    if (typeof parsed === "string") faults.push({ field: "route", message: parsed });
    if (faults.length > 0) return invalidInput(faults);
    return edit(admin, { details: { route, closed: isClosed, until }, untilMs, dryRun }, (running, _view, revision) =>
      withRoute(admin.live.file, running, { route, isClosed, untilMs }, revision),
    );
  },
});

export const undoSettings = defineOperation({
  route: "POST /settings/undo",
  summary: "Undo one of the latest edits of the settings",
  role: "owner",
  logs: { "settings.undo": "Undid a change of settings" },
  input: z.strictObject({ id: wholeNumber(1, Number.MAX_SAFE_INTEGER).check(z.describe("From `history`")), dryRun }),
  output: editedSettings,
  run: (admin, { id, dryRun }) =>
    edit(admin, { details: { id }, dryRun, forget: id }, (running, { edits }) => {
      const past = edits.find((edit) => edit.id === id);
      return (past && undone(admin.live.file, running, past, Date.now())) ?? cannotUndo;
    }),
});

function* patchFaults(patch: object, untilMs: number | null | undefined): Generator<Fault> {
  const values = valuesIn(patch);
  if (values.length > MOST_CHANGES) yield { field: "", message: `must have at most ${thousands(MOST_CHANGES)} values` };
  if (typeof untilMs !== "number") return;
  if (untilMs <= Date.now()) yield { field: "until", message: "must be in the future" };
  if (values.length === 0) yield { field: "until", message: "needs a value to make temporary" };
  for (const { path, value } of values) {
    if (value === INHERIT) yield { field: path.join("."), message: 'cannot be "inherit" for a while; give the value' };
  }
}

/** Checks the list of changes that `change` makes of the present one as the file is checked, and saves it. */
async function edit(
  admin: Admin,
  { details, untilMs, dryRun, forget }: { details: object; untilMs?: number | null; dryRun?: boolean; forget?: number },
  change: (running: LiveChange[], view: SettingsView, revision: number) => LiveChange[] | Problem,
): Promise<EditedSettings | Problem> {
  const { file } = admin.live;
  for (let attempt = 1; attempt <= MOST_ATTEMPTS; attempt++) {
    const view = await admin.registry((registry) => registry.settings());
    const nowMs = Date.now();
    // It dates the new changes, and is ahead of a clock that has stepped back.
    const revision = nextRevision(view.revision, nowMs);
    const running = runningAt(view.changes, nowMs);
    const proposed = change(running, view, revision);
    if (isProblem(proposed)) return proposed;
    const { policy: before, leftOut } = applyChanges(file, view, nowMs);
    // Undoing brings back what was there, even a change that does not hold.
    const excused = forget ? applyChanges(file, { revision, changes: proposed }, nowMs).leftOut : leftOut;
    const after = checked(file, proposed, excused);
    if (isProblem(after)) return after;

    const [from, to] = [liveValuesOf(before), liveValuesOf(after)];
    // With the defaults filled in, as the file's values have them.
    const changes = proposed.flatMap((made) => {
      if (made.atMs !== revision || isTierPath(made.path) || Array.isArray(made.value)) return made;
      const value = valueAt(to, made.path);
      const below = changesAt(proposed, made.path).findLast((other) => other !== made);
      return isSameValue(value, below ? below.value : made.fileValue) ? [] : { ...made, value };
    });
    const touched = editBetween(running, changes);
    const changed = pathsOf(touched).map((path) => {
      const [was, is] = [touched.before, touched.after].map((side) => changesAt(side, path).at(-1));
      // The list of closed routes may end sooner than the route that was asked for.
      const end = untilMs ? isoTime(untilMs) : forget && is && untilOf(is);
      const isMadeToLast = was && untilOf(was) && is && !untilOf(is);
      return {
        path,
        from: valueAt(from, path),
        to: valueAt(to, path),
        until: end || (isMadeToLast ? null : undefined),
      };
    });
    if (changed.length === 0) return { ...resourceOf(file, view), changed };
    if (dryRun) return { ...resourceOf(file, { ...view, changes }), changed };

    const action = forget ? "settings.undo" : "settings.change";
    const entry = admin.auditEntry({ action, subject: "", details, ...auditSides(changed) });
    const remember = forget ? undefined : { ...touched, id: revision, actor: entry.actor, changed };
    const update = { ifRevision: view.revision, revision, changes, remember, forget };
    const saved = await admin.registry((registry) => registry.saveSettings(update, entry));
    if (!saved) continue;
    admin.live.adopt(saved);
    return { ...resourceOf(file, saved), changed };
  }
  return changedMeanwhile;
}

/** What was left out before does not stand in the way of another change. */
function checked(
  file: CompiledPolicy,
  changes: readonly LiveChange[],
  leftOut: ReadonlyMap<LiveChange, string>,
): CompiledPolicy | Problem {
  if (changes.length > MOST_CHANGES || JSON.stringify(changes).length > MOST_CHARS) {
    const message = `would make more than ${thousands(MOST_CHANGES)} live changes or ${thousands(MOST_CHARS)} characters; move some to the file`;
    return invalidField("", message);
  }
  const holding = changes.filter((change) => !leftOut.has(change));
  const policy = compileWith(file, holding);
  return Array.isArray(policy) ? invalidInput(policy) : policy;
}

function untilOf({ untilMs, isEnded }: LiveChange): string | null {
  return untilMs && !isEnded ? isoTime(untilMs) : null;
}

function auditSides(changed: PastEdit["changed"]): { before: object; after: object } {
  const side = (name: "from" | "to"): object =>
    Object.fromEntries(
      changed.map(({ path, [name]: value }) => [
        path.join("."),
        // What a tier sets are changes of their own.
        isTierPath(path) ? value && true : value === null ? UNLIMITED : value,
      ]),
    );
  return { before: side("from"), after: side("to") };
}

function resourceOf(file: CompiledPolicy, view: SettingsView): SettingsResource {
  const nowMs = Date.now();
  const { policy, leftOut } = applyChanges(file, view, nowMs);
  const [running, fileValues] = [runningAt(view.changes, nowMs), liveValuesOf(file)];
  const overtaken = overtakenIn(file, running);
  return {
    ...liveValuesOf(policy),
    revision: view.revision,
    isEverywhere: view.isSent,
    changes: running.map((change) => ({
      path: change.path,
      value: change.value,
      file: valueAt(fileValues, change.path),
      at: isoTime(change.atMs),
      until: untilOf(change),
      leftOut: leftOut.get(change) ?? null,
      isEnded: overtaken.includes(change),
    })),
    history: view.edits.map((past) => ({
      id: past.id,
      at: isoTime(past.id),
      actor: past.actor,
      changed: past.changed,
      canUndo: undone(file, running, past, nowMs) !== undefined,
    })),
  };
}
