import { MINUTE_MS } from "../../core/time.ts";
import { type Database, type Sql, sql } from "../database.ts";
import type { RegistryContext } from "../registry.ts";
import { inTime } from "../sender.ts";
import { callersWhere } from "./usage-tables.ts";

/** Well within the calls that one invocation may make. */
const KEYS_AT_ONCE = 200;

/** The keys and organizations of an earlier release. One may never call again, so each is asked once for its usage and tier. */
export const backlogCalls = {
  hasBacklog: ({ db }: RegistryContext): boolean => hasBacklog(db),

  /** Has an organization's keys tell it their tiers before their turn. Returns whether there were any. */
  async catchUp({ db, env }: RegistryContext, org: string): Promise<boolean> {
    if (!hasBacklog(db)) return false;
    const ids = db.column<string>`SELECT key_id FROM usage_backlog
      WHERE key_id IN (${callersWhere(sql`org = ${org}`)}) LIMIT ${KEYS_AT_ONCE}`;
    await Promise.allSettled(ids.map((id) => inTime(env.HEADGATE_KEY?.getByName(id).tellTier())));
    return ids.length > 0;
  },
};

export function hasBacklog(db: Database): boolean {
  return db.has`usage_backlog` || db.has`org_backlog`;
}

/** Asks some of them. An organization's news depends on its keys', so it comes last. */
export async function workOffBacklog({ db, env, wakeBy }: RegistryContext): Promise<void> {
  const { HEADGATE_KEY: keys, HEADGATE_ORGANIZATION: orgs } = env;
  let isMoving = await askSome(db, sql`usage_backlog`, sql`key_id`, (id) => keys?.getByName(id).sendUsage());
  if (!db.has`usage_backlog`)
    isMoving = await askSome(db, sql`org_backlog`, sql`org`, (org) => orgs?.getByName(org).sendLeads());
  if (hasBacklog(db)) wakeBy(Date.now() + (isMoving ? 0 : MINUTE_MS));
}

type Ask = (name: string) => Promise<boolean> | undefined;

/** Returns whether any answered. One that fails goes to the back. */
async function askSome(db: Database, table: Sql, column: Sql, ask: Ask): Promise<boolean> {
  const names = db.column<string>`SELECT ${column} FROM ${table} ORDER BY attempts LIMIT ${KEYS_AT_ONCE}`;
  const asking = names.map(async (name) => {
    const isSent = await inTime(ask(name)).catch(() => false);
    if (isSent) db.exec`DELETE FROM ${table} WHERE ${column} = ${name}`;
    else db.exec`UPDATE ${table} SET attempts = attempts + 1 WHERE ${column} = ${name}`;
    return isSent;
  });
  return (await Promise.all(asking)).includes(true);
}
