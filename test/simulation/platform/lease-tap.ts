import type { LeaseTrail, ObjectClass } from "../history.ts";
import type { Platform } from "./platform.ts";

/**
 * Leases cannot be seen from outside, so this watches their rows and the calls that end them. It is all that the
 * simulation knows of the objects' insides, and it only records.
 */

const LEASE_ROW = /^(?:hold|stream|place|claim):(.+)$/;

interface LeaseRow {
  state: "open" | "lapsed" | "ended";
  value?: { tokens?: number };
}

interface Settlement {
  holdId: string;
  tokens: number;
  unconfirmedAtMs?: number;
}

export function noteRow(platform: Platform, objectClass: ObjectClass, row: string, value: unknown): void {
  const leaseId = LEASE_ROW.exec(row)?.[1];
  if (!leaseId) return;
  const lease = value as LeaseRow | undefined;
  const change = { ...moment(platform), state: lease?.state ?? ("deleted" as const), tokens: lease?.value?.tokens };
  trailOf(platform, objectClass, leaseId).rows.push(change);
}

export function noteCall(platform: Platform, objectClass: ObjectClass, method: string, values: unknown[]): void {
  const noteEnd = (leaseId: string, details?: object) =>
    trailOf(platform, objectClass, leaseId).ends.push({ ...moment(platform), ...details });

  if (objectClass === "Key" && method === "settle") {
    for (const { holdId, ...details } of values[0] as Settlement[]) noteEnd(holdId, details);
  } else if (objectClass === "Organization" && method === "release") {
    noteEnd(values[1] as string);
  } else if (objectClass === "Replay" && (method === "release" || method === "finish")) {
    noteEnd((values[0] as { claimId: string }).claimId);
  }
}

function moment({ scheduler }: Platform) {
  return { at: scheduler.now, order: scheduler.nextOrder() };
}

function trailOf({ makers }: Platform, objectClass: ObjectClass, leaseId: string): LeaseTrail {
  const exchange = makers.get(leaseId);
  if (!exchange) throw new Error(`No request made the lease ${leaseId}.`);
  exchange.leases[objectClass] ??= { rows: [], ends: [] };
  return exchange.leases[objectClass];
}
