import { sql } from "../database.ts";
import type { RegistryContext } from "../registry.ts";
import { nextPlace } from "./bounds.ts";

const KEPT_ISSUES = 10_000;
const KEPT_OF_A_CUSTOMER = 100;

/** `id` is of the key or the admin. It is `null` while the call runs, and stays so if that failed half-way. */
type Issue = { id: string | null };

/** The calls that issued a secret, by a digest of the mark that each came with. The oldest give way. */
export const issueCalls = {
  /** Returns the earlier call with this mark, if there was one. */
  claimIssue({ db }: RegistryContext, digest: string, customer: string | null = null): Issue | undefined {
    const [earlier] = db.rows<Issue>`SELECT id FROM issues WHERE digest = ${digest}`;
    if (earlier) return earlier;
    const place = nextPlace(db, sql`issues`, customer, customer === null ? KEPT_ISSUES : KEPT_OF_A_CUSTOMER);
    db.exec`INSERT INTO issues (digest, customer, place) VALUES (${[digest, customer, place]})`;
    return undefined;
  },

  /** Without an `id` the call was refused, and its mark can be used again. */
  endIssue({ db }: RegistryContext, digest: string, id: string | undefined): void {
    if (id) db.exec`UPDATE issues SET id = ${id} WHERE digest = ${digest}`;
    else db.exec`DELETE FROM issues WHERE digest = ${digest}`;
  },
};
