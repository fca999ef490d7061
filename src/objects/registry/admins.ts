import type { Role } from "../../wire/roles.ts";
import { type Database, type Sql, sql } from "../database.ts";
import type { RegistryContext } from "../registry.ts";
import { appendAudit, type StoredAuditEntry } from "./audit-log.ts";
import { FOR_GOOD } from "./bounds.ts";
import { closureOf } from "./erasures.ts";
import { indexOrg } from "./org-index.ts";

/** Past this, an admin's oldest session gives way. All who share ADMIN_TOKEN count as one admin. */
const SESSIONS_PER_ADMIN = 100;

/** Has an admin token of its own. With an `org` it is a customer's, and reaches no other. */
export type NamedAdmin = { id: string; name: string; role: Role; org?: string; createdAtMs: number };

type ListedAdmin = NamedAdmin & { seq: number };

/** The last row of the page before. */
type Position = readonly [org: string, seq: number];

export interface NewSession {
  readonly id: string;
  /** `null` for ADMIN_TOKEN. */
  readonly adminId: string | null;
  readonly expiresAtMs: number;
  /** A form that was sent before this sign-in, as JSON. */
  readonly draft: string | null;
}

/** Who may use the admin API and the console. A cookie is good only while its session is here. */
export const adminCalls = {
  /** By organization, and then oldest first. The operators come first, under an empty name. */
  admins({ db }: RegistryContext, org: string | undefined, after: Position, limit: number): ListedAdmin[] {
    const isListed = sql`(org, rowid) > (${after}) AND org = coalesce(${org}, org)`;
    return adminsWhere(db, sql`${isListed} ORDER BY org, rowid LIMIT ${limit}`);
  },

  adminWithId({ db }: RegistryContext, id: string): NamedAdmin | undefined {
    return adminsWhere(db, sql`id = ${id}`)[0];
  },

  adminWithDigest({ db }: RegistryContext, digest: string): NamedAdmin | undefined {
    return adminsWhere(db, sql`digest = ${digest}`)[0];
  },

  /** `most` is for the admin's organization, or without one for the operators. */
  addAdmin(
    { db }: RegistryContext,
    admin: NamedAdmin,
    digest: string,
    entry: StoredAuditEntry,
    most: number,
  ): "added" | "full" | "erased" {
    if (admin.org && closureOf(db, admin.org)) return "erased";
    if (db.count`admins WHERE org = ${admin.org ?? ""}` >= most) return "full";
    insertAdmin(db, admin, digest);
    appendAudit(db, entry);
    return "added";
  },

  removeAdmin({ db }: RegistryContext, id: string, entry: StoredAuditEntry): void {
    if (db.value`DELETE FROM admins WHERE id = ${id} RETURNING 1`) appendAudit(db, entry);
  },

  openSession({ db, wakeBy }: RegistryContext, { id, adminId, expiresAtMs, draft }: NewSession): void {
    db.exec`INSERT INTO sessions VALUES (${[id, adminId, expiresAtMs, draft]})`;
    db.exec`DELETE FROM sessions WHERE id IN (
      SELECT id FROM sessions WHERE admin_id IS ${adminId} ORDER BY rowid DESC LIMIT -1 OFFSET ${SESSIONS_PER_ADMIN})`;
    wakeBy(expiresAtMs);
  },

  /** Whose session it is: `null` for ADMIN_TOKEN, and `undefined` if it has ended or its admin was removed. */
  adminOfSession({ db }: RegistryContext, id: string): NamedAdmin | null | undefined {
    const [adminId] = db.column`SELECT admin_id FROM sessions WHERE id = ${id} AND expires_at_ms > ${Date.now()}`;
    return adminId === null ? null : adminsWhere(db, sql`id = ${adminId}`)[0];
  },

  takeDraft({ db }: RegistryContext, id: string): string | undefined {
    const draft = db.value<string>`SELECT draft FROM sessions WHERE id = ${id}`;
    db.exec`UPDATE sessions SET draft = NULL WHERE id = ${id}`;
    return draft;
  },

  endSession({ db }: RegistryContext, id: string): void {
    db.exec`DELETE FROM sessions WHERE id = ${id}`;
  },
};

/** Only the SHA-256 `digest` of its token is stored. */
export function insertAdmin(db: Database, { id, name, role, org = "", createdAtMs }: NamedAdmin, digest: string): void {
  db.exec`INSERT INTO admins VALUES (${[id, name, role, digest, createdAtMs, org]})`;
  indexOrg(db, org, FOR_GOOD);
}

function adminsWhere(db: Database, clauses: Sql): ListedAdmin[] {
  const rows = db.rows<ListedAdmin>`SELECT rowid AS seq, id, name, role, org, created_at_ms AS createdAtMs
    FROM admins WHERE ${clauses}`;
  return rows.map(({ org, ...admin }) => (org ? { ...admin, org } : admin));
}
