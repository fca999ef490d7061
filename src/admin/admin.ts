import type { CustomerCall } from "../core/customer-calls.ts";
import type { OrgRecord } from "../core/org-record.ts";
import type { IndexedKey, StoredAuditEntry } from "../objects/registry.ts";
import type { CompiledPolicy } from "../policy/compile.ts";
import { clientAddress } from "../wire/address.ts";
import type { Problem } from "../wire/problem.ts";
import { hasRole, type Role } from "../wire/roles.ts";
import type { AdminIdentity } from "./access.ts";
import { AdminRequest } from "./admin-request.ts";
import { changesBetween } from "./changes.ts";
import type { Operation } from "./operation.ts";
import { closedToCustomers, forbidden } from "./problems.ts";

/** What the audit log keeps of a change. */
export interface AuditEntry {
  readonly action: string;
  readonly subject: string;
  /** What was asked for. */
  readonly details?: object;
  /** The subject's settings, which are compared field by field. It has none before it is made or after it is removed. */
  readonly before?: object;
  readonly after?: object;
}

/** The request of someone who is known. */
export class Admin extends AdminRequest {
  readonly policy: CompiledPolicy = this.live.policy;
  readonly role: Role;
  /** The one organization that a customer reaches. */
  readonly confinedTo: string | undefined;
  readonly readsAs: CustomerCall;
  readonly actor: string;
  #isUpgrading: Promise<boolean> | undefined;

  /** The audit log knows a named admin by name. For ADMIN_TOKEN it has only `claimedActor` and the address. */
  constructor({ services, context }: AdminRequest, identity: AdminIdentity, claimedActor = "console") {
    super(services, context);
    this.role = identity.role;
    this.confinedTo = identity.org;
    this.readsAs = identity.readsAs ?? "reads";
    const address = clientAddress(context.req.raw.headers);
    const name = identity.name ?? (address ? `${claimedActor} at ${address}` : claimedActor);
    // It comes first, where nothing in a name can hide it.
    this.actor = identity.org === undefined ? name : `Customer of ${identity.org}: ${name}`;
  }

  /** Why it may not run an operation, if it may not. */
  denialOf({ role, confined }: Operation): Problem | undefined {
    if (this.confinedTo !== undefined && !confined) return closedToCustomers;
    return hasRole(this.role, role) ? undefined : forbidden(this.role, role);
  }

  /** What it does not reach must be treated as if it did not exist. */
  reaches(org: string | undefined): boolean {
    return this.confinedTo === undefined || this.confinedTo === org;
  }

  orgRecord(org: string): Promise<OrgRecord> {
    return this.org(org, (organization) => organization.record());
  }

  /** Whether keys of an earlier release have yet to report. A list asks once for all of its rows. */
  async isUpgrading(): Promise<boolean> {
    if (this.services.isUpgraded) return false;
    this.#isUpgrading ??= this.registry((registry) => registry.hasBacklog());
    this.services.isUpgraded = !(await this.#isUpgrading);
    return !this.services.isUpgraded;
  }

  /** Writes the audit log, and indexes the keys that the change made or renamed. Each of `parts` gets its own entry. */
  audit(
    action: string,
    subject: string,
    facts: Omit<AuditEntry, "action" | "subject">,
    keys: readonly IndexedKey[] = [],
    parts: readonly AuditEntry[] = [],
  ): Promise<void> {
    const entry = this.auditEntry({ action, subject, ...facts });
    const partEntries = parts.map((part) => this.auditEntry(part));
    return this.registry((registry) => registry.record(entry, keys, partEntries));
  }

  /** By itself, for a change to the Registry, which logs it in the same write. */
  auditEntry({ action, subject, details = {}, before, after }: AuditEntry): StoredAuditEntry {
    const changes = JSON.stringify(changesBetween(before, after));
    const { actor, confinedTo: customer } = this;
    return { actor, customer, action, subject, details: JSON.stringify(details), changes };
  }
}
