import type { DayUsage } from "../../core/day-usage.ts";
import type { Erasure } from "../../core/erasure.ts";
import { KEY_ID } from "../../wire/api-key.ts";
import { log } from "../../wire/log.ts";
import type { Bindings } from "../bindings.ts";
import type { Tables } from "../registry.ts";
import type { SeriesEntry } from "../series.ts";
import type { KeyFate, OpenErasure } from "./erasures.ts";

/** Well within the calls that one invocation may make, and within an admin's wait for them. */
const KEYS_AT_ONCE = 50;

/** It is `stuck` if none of the keys that were asked answered. */
export type ErasureStep = "done" | "moving" | "stuck";

/** Asks some of an organization's keys to erase themselves. After the last one, it removes what the Registry has. */
export async function eraseSome(
  tables: Tables,
  env: Bindings,
  { actor, ...erasure }: OpenErasure,
): Promise<ErasureStep> {
  const { db, erasures, usage, audit } = tables;
  const { org } = erasure;
  await env.HEADGATE_ORGANIZATION?.getByName(org).close();
  const asking = erasures.waitingKeys(org, KEYS_AT_ONCE).map(async (id) => {
    const fate = await eraseKey(tables, env, erasure, id).catch(
      (error) => void log("error", { event: "erasure_deferred", error: String(error) }),
    );
    if (erasures.isOpen(org)) erasures.noteAnswer(org, id, fate);
    return fate === undefined ? [] : [id];
  });
  const answered = (await Promise.all(asking)).flat();
  // A wipe that is cut off can leave it open, so this waits until it has no key left to refuse.
  const isKeyless = (): boolean => erasures.waitingKeys(org, 1).length === 0;
  if (erasures.isOpen(org) && isKeyless()) await env.HEADGATE_ORGANIZATION?.getByName(org).erase();
  // Another step may have run beside this one, and finished first.
  if (!erasures.isOpen(org)) return "done";
  // The organization's own sums stay until the last step.
  db.transaction(() => usage.totals.erase(org, Date.now(), answered));
  if (!isKeyless()) return answered.length > 0 ? "moving" : "stuck";

  db.transaction(() => {
    usage.totals.erase(org, Date.now());
    const keys = erasures.finish(org, Date.now());
    const entry = { actor, action: "org.erase", subject: "", details: JSON.stringify({ keys }) };
    if (keys !== undefined) audit.append(entry, Date.now());
  });
  return "done";
}

/** A wipe that is cut off can leave a key blank, so it first bars itself, and that is noted here. */
async function eraseKey(
  { db, erasures, usage, orgs }: Tables,
  env: Bindings,
  erasure: Erasure,
  id: string,
): Promise<KeyFate | undefined> {
  const { org } = erasure;
  const key = env.HEADGATE_KEY?.getByName(id);
  if (key && usage.horizon.hasDropped(id)) {
    // The types of a call to an object turn each pair into an array.
    const days = (await key.usage(0)) as unknown as SeriesEntry<DayUsage>[];
    db.transaction(() => usage.totals.reinstate(id, days));
  }
  const fate = erasures.isBarred(org, id) ? "ended" : await key?.eraseOrg(erasure);
  if (fate !== "ended") return fate;
  erasures.noteBarred(org, id);
  // In passthrough a key has been an organization by itself, and a blank one would be so again.
  const hasOwnOrg = id !== org && KEY_ID.test(id) && (orgs.has(id) || erasures.mayBeCaller(org));
  if (hasOwnOrg) await env.HEADGATE_ORGANIZATION?.getByName(id).erase();
  await key?.erase();
  if (!hasOwnOrg || !orgs.has(id)) return fate;
  usage.addUp(Date.now());
  db.transaction(() => usage.totals.erase(id, Date.now()));
  erasures.removeNamesOf(id);
  return fate;
}
