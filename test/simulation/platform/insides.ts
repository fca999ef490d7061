import type { Address, Cost, Exchange, Lease, LeaseRow, Listen, Moment, Owed } from "../history.ts";
import type { Host } from "./host.ts";
import type { Platform } from "./platform.ts";

/**
 * Leases and waits cannot be seen from outside, so this watches their rows and the calls about them. With the objects'
 * names, it is all that the simulation knows of their insides, and it only records.
 */

const LEASE_ROWS: Record<string, Lease["kind"]> = { hold: "hold", stream: "slot", place: "slot", claim: "claim" };

/** The calls that an object answers only when it has news, and where a request's record lists them. */
const LISTENS: Record<string, "waits" | "watches"> = { awaitRoom: "waits", awaitDemand: "watches" };

interface Charge {
  isEstimated: boolean;
  lines: {
    inputTokens: number;
    cacheReadTokens: number;
    cacheWriteTokens: number;
    outputTokens: number;
    microUsd: number;
    units?: number;
  }[];
}

interface StoredLease {
  state: LeaseRow["state"];
  value?: { shares?: { limit: { name: string }; amount: number }[]; ifLapsed?: Charge };
}

interface Ending {
  id: string;
  isRefused?: boolean;
  /** It gives back what an error counted, and ends nothing. */
  waiver?: object;
  /** It raises alerts, and ends nothing. */
  alertCauses?: object[];
  settlement?: { bill: Charge };
  unconfirmedAtMs?: number;
}

interface Posting {
  kind: "final" | Lease["postings"][0]["kind"];
  id: string;
  charge: Charge;
}

export function kindOfRow(row: string): string {
  return row.split(":", 1)[0];
}

export function noteRow(platform: Platform, object: Address, row: string, stored: unknown): void {
  const prefix = kindOfRow(row);
  if (!Object.hasOwn(LEASE_ROWS, prefix)) return;
  const { state = "deleted", value } = (stored ?? {}) as Partial<StoredLease>;
  const { rows, keptRows } = leaseOf(platform, object, LEASE_ROWS[prefix], row.slice(prefix.length + 1));
  (keptRows ?? rows).push({
    ...momentOf(platform),
    state,
    shares: value?.shares && Object.fromEntries(value.shares.map(({ limit, amount }) => [limit.name, amount])),
    ifLapsed: value?.ifLapsed && costOf(value.ifLapsed),
  });
}

/** Until when each claim in flight lasts. */
export type Claims = Map<string, number>;

/** A claim is a column of its call's row. This notes how they have changed since `before`, and returns them. */
export function noteClaims(platform: Platform, { address, storage }: Host, before: Claims): Claims {
  const query = "SELECT claim_id, claimed_until_ms FROM calls WHERE claimed_until_ms NOT NULL";
  const rows = storage.sql.tables().includes("calls") ? storage.sql.exec(query).toArray() : [];
  const claims = new Map(rows.map((row) => [row.claim_id as string, row.claimed_until_ms as number]));
  for (const id of new Set([...before.keys(), ...claims.keys()])) {
    if (claims.get(id) !== before.get(id))
      noteRow(platform, address, `claim:${id}`, claims.get(id) && { state: "open" });
  }
  return claims;
}

/** The call began at the instant `since`. */
export function noteCall(platform: Platform, object: Address, method: string, values: unknown[], since: number): void {
  const noteEnd = (kind: Lease["kind"], id: string, details?: Partial<Lease["ends"][0]>) =>
    leaseOf(platform, object, kind, id).ends.push({ ...momentOf(platform), ...details });

  if (method === "end") {
    for (const { id, settlement, unconfirmedAtMs, waiver, alertCauses } of values[0] as Ending[]) {
      if (waiver || alertCauses) continue;
      const lease = leaseOf(platform, object, "hold", id);
      if (settlement && lease.rows.at(-1)?.state === "open") {
        lease.rows.push({ ...momentOf(platform), state: "deleted" });
        lease.keptRows = [];
      }
      noteEnd("hold", id, { charge: settlement && costOf(settlement.bill), unconfirmedWallMs: unconfirmedAtMs });
    }
  } else if (method === "post") {
    // The operator's record has the refunds and adjustments.
    for (const { kind, id, charge } of (values[0] as Posting[]).filter(({ id }) => !/^adj_|:refund:/.test(id))) {
      const lease = leaseOf(platform, object, "hold", id.split(":")[0]);
      // A posting rewrites a hold without renewing it.
      lease.rows = lease.rows.filter(({ state, at }) => state !== "open" || at < since);
      if (kind === "final") noteEnd("hold", id, { charge: costOf(charge) });
      else lease.postings.push({ ...momentOf(platform), kind, id, charge: costOf(charge) });
    }
  } else if (method === "releaseSlot") {
    noteEnd("slot", values[1] as string);
  } else if (method === "release" || method === "finish") {
    noteEnd("claim", (values[0] as { claimId: string }).claimId);
  }
}

/** Missing for a call that is answered at once. */
export function noteListen(
  { scheduler }: Platform,
  exchange: Exchange | undefined,
  ledger: Address,
  method: string,
): Listen | undefined {
  if (!Object.hasOwn(LISTENS, method)) return undefined;
  const listen = { ledger, sentAt: scheduler.now, hasFailed: false };
  exchange?.[LISTENS[method]].push(listen);
  return listen;
}

/** A request makes an id each time that it asks a ledger, so the first after a wait shows when that ended. */
export function noteId({ makers, scheduler }: Platform, exchange: Exchange, id: string): void {
  const wait = exchange.waits.at(-1);
  // Once its client has left, the id is that of its refusal.
  if (wait && exchange.noticedAt === undefined) wait.resumedAt ??= scheduler.now;
  makers.set(id.slice(-12), { exchange, turn: exchange.waits.length });
}

/** Whether a call returns to a bucket or a ledger what a refused or free request took. */
export function isGiveBack(method: string, [items]: unknown[]): boolean {
  if (method === "end") return (items as Ending[]).some(({ isRefused, waiver }) => isRefused || waiver);
  return method === "draw" && (items as { returns?: number }[]).some(({ returns }) => returns !== undefined);
}

type StoredDay = [day: number, usage: { overage?: Record<string, number> }];

/** An invoice adds up an organization's ledgers and a cycle's days. This reads each by itself. */
export function owedIn({ address, storage }: Host): Owed[] {
  const latest = (storage.kv.get("latest") as { heads?: { day?: StoredDay } } | undefined)?.heads?.day;
  const days = storage.kv
    .list({ prefix: "day:" })
    .map(([row, usage]) => [Number(`${row}`.slice(4)), usage] as StoredDay);
  return [...days, ...(latest ? [latest] : [])].flatMap(([day, { overage = {} }]) =>
    Object.entries(overage).map(([item, quantity]) => {
      const [quota, , usdEach] = item.split(":");
      return { ledger: address, day, quota, usdEach: Number(usdEach), quantity };
    }),
  );
}

export function costOf({ lines, isEstimated }: Charge): Cost {
  const cost = { tokens: 0, cacheReads: 0, output: 0, usd: 0, units: 0, isEstimated };
  for (const line of lines) {
    cost.tokens += line.inputTokens + line.cacheReadTokens + line.cacheWriteTokens + line.outputTokens;
    cost.cacheReads += line.cacheReadTokens;
    cost.output += line.outputTokens;
    cost.usd += line.microUsd;
    cost.units += line.units ?? 0;
  }
  return cost;
}

function momentOf({ scheduler }: Platform): Moment {
  return { at: scheduler.nextInstant(), wallMs: scheduler.wallMs };
}

/** The digits that an id has from its UUID. */
function madeDigitsOf(id: string): string {
  return id.startsWith("rcpt_") ? id.slice(16, 28) : id.slice(-12);
}

function leaseOf({ makers }: Platform, object: Address, kind: Lease["kind"], id: string): Lease {
  const maker = makers.get(madeDigitsOf(id));
  if (!maker) throw new Error(`No request made the lease ${id}.`);
  const { leases } = maker.exchange;
  const known = leases.find((lease) => lease.id === id && lease.object === object);
  return known ?? leases[leases.push({ id, kind, object, turn: maker.turn, rows: [], ends: [], postings: [] }) - 1];
}
