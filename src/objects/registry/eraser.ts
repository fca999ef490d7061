import type { DatedUsage } from "../../core/day-usage.ts";
import { CLOSED_MS, type Erasure } from "../../core/erasure.ts";
import { MINUTE_MS } from "../../core/time.ts";
import { KEY_ID } from "../../wire/api-key.ts";
import { sha256Hex } from "../../wire/digest.ts";
import { log } from "../../wire/log.ts";
import { type Database, sql } from "../database.ts";
import type { RegistryContext } from "../registry.ts";
import { inTime } from "../sender.ts";
import { appendAudit } from "./audit-log.ts";
import * as erasures from "./erasures.ts";
import { isIndexedOrg } from "./org-index.ts";
import { isBeingRestored } from "./restoration.ts";
import { hasDroppedDays } from "./usage-horizon.ts";
import { addUpUsage } from "./usage-inbox.ts";
import { eraseTotals, reinstateDays } from "./usage-totals.ts";

/** Well within the calls that one invocation may make, and within an admin's wait for them. */
const KEYS_AT_ONCE = 50;

/** It is `stuck` if none of the keys that were asked answered. */
type ErasureStep = "done" | "moving" | "stuck";

export const erasureCalls = {
  /** With `mayBeCaller`, the name may also be the id of a caller that the Registry has yet to hear of. A restore makes it return false. */
  beginErasure({ db, wakeBy }: RegistryContext, erasure: erasures.OpenErasure, mayBeCaller: boolean): boolean {
    if (erasures.isBeingErased(db, erasure.org)) return true;
    if (isBeingRestored(db)) return false;
    // A restore that was abandoned must not go on afterwards.
    db.exec`UPDATE restoration SET sha256 = ''`;
    addUpUsage(db);
    db.transaction(() => {
      erasures.openErasure(db, erasure);
      if (mayBeCaller) erasures.addKeyToErase(db, erasure.org, erasure.org);
    });
    wakeBy(Date.now() + MINUTE_MS);
    return true;
  },

  eraseSome,

  erasureProgress({ db }: RegistryContext, org: string): { isDone: boolean; keys: number; keysLeft: number } {
    const keys = countKeys(db, org, "ended") + (endedBefore(db, org) ?? 0);
    return { isDone: !erasures.isBeingErased(db, org), keys, keysLeft: countKeys(db, org, "waiting") };
  },

  /** Whether a name may be missing from the list only because of an erasure, or of a restore that is under way. */
  isInFlux({ db }: RegistryContext, org: string): boolean {
    return erasures.closureOf(db, org) !== undefined || isBeingRestored(db);
  },
};

/** An erasure finishes even if its admin has gone. One that is stuck holds up no other. */
export async function carryOnErasing(context: RegistryContext): Promise<void> {
  for (const org of context.db.column<string>`SELECT org FROM erasures`) {
    context.wakeBy(Date.now() + MINUTE_MS);
    const step = await eraseSome(context, org).catch(logDeferral);
    if (step && step !== "stuck") return context.wakeBy(Date.now());
  }
}

/** Asks some of an organization's keys to erase themselves. After the last one, it removes what the Registry has. */
async function eraseSome(context: RegistryContext, org: string): Promise<ErasureStep> {
  const { db, env, wakeBy } = context;
  const replyKeepMs = db.value<number>`SELECT reply_keep_ms FROM erasures WHERE org = ${org}`;
  if (replyKeepMs === undefined) return "done";
  await inTime(env.HEADGATE_ORGANIZATION?.getByName(org).close());
  const waiting = sql`erasure_keys WHERE org = ${org} AND state = 'waiting'`;
  // One that has failed comes last.
  const ids = db.column<string>`SELECT key_id FROM ${waiting} ORDER BY attempts LIMIT ${KEYS_AT_ONCE}`;
  const asking = ids.map(async (id) => {
    const fate = await eraseKey(context, { org, replyKeepMs }, id).catch(logDeferral);
    db.exec`UPDATE erasure_keys SET state = coalesce(${fate}, state), attempts = attempts + 1
      WHERE org = ${org} AND key_id = ${id}`;
    if (fate === "ended") erasures.noteErasedKey(db, id);
    return fate === undefined ? [] : [id];
  });
  const answered = (await Promise.all(asking)).flat();
  // A wipe that is cut off can leave it open, so this waits until it has no key left to refuse.
  if (erasures.isBeingErased(db, org) && !db.has`${waiting}`)
    await inTime(env.HEADGATE_ORGANIZATION?.getByName(org).erase());
  // Another step may have run beside this one, and finished first.
  if (!erasures.isBeingErased(db, org)) return "done";
  // The organization's own sums stay until the last step.
  eraseTotals(db, org, answered);
  if (db.has`${waiting}`) return answered.length > 0 ? "moving" : "stuck";
  db.transaction(() => finish(db, org));
  wakeBy(Date.now() + CLOSED_MS);
  return "done";
}

/** A wipe that is cut off can leave a key blank, so it first bars itself, and that is noted here. */
async function eraseKey(
  { db, env }: RegistryContext,
  erasure: Erasure,
  id: string,
): Promise<erasures.KeyFate | undefined> {
  const { org } = erasure;
  const key = env.HEADGATE_KEY?.getByName(id);
  // The types of a call to an object turn each pair into an array.
  if (key && hasDroppedDays(db, id)) reinstateDays(db, id, (await inTime(key.usage(0))) as unknown as DatedUsage[]);
  const isBarred = db.has`erasure_keys WHERE org = ${org} AND key_id = ${id} AND is_barred`;
  const fate = isBarred ? "ended" : await inTime(key?.eraseOrg(erasure));
  if (fate !== "ended") return fate;
  db.exec`UPDATE erasure_keys SET is_barred = 1 WHERE org = ${org} AND key_id = ${id}`;
  // The name itself is among the keys if something else authenticates.
  const mayPassThrough = db.has`erasure_keys WHERE org = ${org} AND key_id = ${org}`;
  // In passthrough a key has been an organization by itself, and a blank one would be so again.
  const hasOwnOrg = id !== org && KEY_ID.test(id) && (isIndexedOrg(db, id) || mayPassThrough);
  if (hasOwnOrg) await inTime(env.HEADGATE_ORGANIZATION?.getByName(id).erase());
  await inTime(key?.erase());
  if (!hasOwnOrg || !isIndexedOrg(db, id)) return fate;
  addUpUsage(db);
  eraseTotals(db, id);
  erasures.removeNamesOf(db, id);
  return fate;
}

function finish(db: Database, org: string): void {
  const actor = db.value<string>`SELECT actor FROM erasures WHERE org = ${org}` ?? "";
  const [keys, before] = [countKeys(db, org, "ended"), endedBefore(db, org)];
  eraseTotals(db, org);
  erasures.removeNamesOf(db, org);
  // A draft is a form as it was typed, and could hold any of the names.
  db.exec`UPDATE sessions SET draft = NULL WHERE draft IS NOT NULL`;
  db.exec`UPDATE closed_orgs SET until_ms = ${Date.now() + CLOSED_MS}, ended_keys = ${keys + (before ?? 0)}
    WHERE digest = ${sha256Hex(org)}`;
  const isEmptyRepeat = before !== undefined && keys === 0;
  if (!isEmptyRepeat) appendAudit(db, { actor, action: "org.erase", subject: "", details: JSON.stringify({ keys }) });
}

function countKeys(db: Database, org: string, state: erasures.KeyFate | "waiting"): number {
  return db.count`erasure_keys WHERE org = ${org} AND state = ${state}`;
}

/** Set if the name was erased within the last day: how many keys that ended. */
function endedBefore(db: Database, org: string): number | undefined {
  return db.value`SELECT ended_keys FROM closed_orgs WHERE digest = ${sha256Hex(org)}`;
}

function logDeferral(error: unknown): undefined {
  log("error", { event: "erasure_deferred", error: String(error) });
}
