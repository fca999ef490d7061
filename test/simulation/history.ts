/**
 * Everything that happened in one run, as plain lists. The world writes it and the model judges it.
 * Times named `...At` are on the simulation's own clock, in milliseconds, which never steps.
 */

export type Family = "reads" | "writes" | "default";
export type ObjectClass = "Bucket" | "Key" | "Organization" | "Registry" | "Replay";

export interface Rate {
  burst: number;
  perMinute: number;
}

/** The numbers of one deployment's policy. An `undefined` control is off. */
export interface Rules {
  families: Record<Family, Rate>;
  hourly: { limit: number; window: "sliding" | "fixed"; countRefused: boolean } | undefined;
  budget: { tokens: number; onOutage: "refuse-metered" | "refuse-all" } | undefined;
  streams: number;
  webhooks: number;
  pro: { reads: Rate; hourlyLimit: number; tokens: number; streams: number };
}

export interface KeySettings {
  tier?: "pro" | null;
  hourlyLimit?: number | null;
  tokenBudget?: number | null | "inherit";
  families?: { reads: Rate | null };
}

export interface OrgSettings {
  tier?: "pro" | null;
  resetDay?: number;
  maxStreams?: number | null;
  maxWebhooks?: number | null;
}

/** An operator's change took effect at some moment of this. */
export interface Span {
  from: number;
  to: number;
}

export interface Org {
  name: string;
  versions: (Span & { settings: OrgSettings })[];
  /** The endpoints that the origin made. */
  endpoints: { id: string; createdBy: Exchange; deletedBy: Exchange[] }[];
  /** What the admin API listed at the end. */
  finalWebhookIds?: string[];
}

export interface Key {
  id: string;
  org: Org;
  /** With the deployment that served the change. */
  versions: (Span & { settings: KeySettings; rules: Rules })[];
  resets: (Span & { part: "buckets" | "window" | "holds" })[];
  revoked?: Span;
  /** Tokens by UTC day, as the admin API gave them at the end. */
  finalUsage?: Map<number, number>;
}

export interface Credential {
  secret: string;
  /** Missing for one that was never issued. */
  key?: Key;
  /** Set by a rotation or an expiry. It ends at a wall-clock time between the two given. */
  ending?: { toldAt: number; earliestWallMs: number; latestWallMs: number };
}

export interface Isolate {
  id: number;
  rules: Rules;
  /** When it crashed, or stopped getting requests. */
  goneAt?: number;
}

export type Kind = "read" | "write" | "health" | "chat" | "events" | "feed" | "create-webhook" | "delete-webhook";

/** What the origin will do. `refuses` takes no connection; `hangs-up` takes the request and never answers. */
export interface Script {
  behaviour: "answers" | "breaks" | "refuses" | "hangs-up";
  status: number;
  delayMs: number;
  usageTokens?: number;
  /** For a streamed reply. */
  stream?: { events: number; gapMs: number };
}

/** How a client goes away. `silently` shows only once a write to it fails. */
export interface Leaving {
  afterMs: number;
  by: "signal" | "cancel" | "both" | "silently";
}

export interface Plan {
  kind: Kind;
  credential: Credential;
  method: string;
  path: string;
  family: Family;
  cost: number;
  body?: string;
  uploadMs?: number;
  capTokens?: number;
  idempotencyKey?: string;
  script: Script;
  leaving?: Leaving;
}

/** One object's side of a hold, a slot or place, or a claim. `order` sorts events of one millisecond. */
export interface LeaseTrail {
  rows: { at: number; order: number; state: "open" | "lapsed" | "ended" | "deleted"; tokens?: number }[];
  /** Each delivery of the news that it is over. */
  ends: { at: number; order: number; tokens?: number; unconfirmedAtMs?: number }[];
}

/** One request, as its client and the origin saw it. */
export interface Exchange extends Plan {
  id: number;
  isolate: Isolate;
  startedAt: number;
  leftAt?: number;
  /** When the runtime told the Worker that the client had left. */
  noticedAt?: number;
  origin?: {
    reachedAt: number;
    answeredAt?: number;
    usageAt?: number;
    completedAt?: number;
    closedAt?: number;
    textBytes: number;
    body?: string;
  };
  response?: { at: number; status: number; headers: Headers; code?: string; limitedBy?: string; text?: string };
  /** When the client had the whole response, or saw it break. */
  finishedAt?: number;
  /** When the runtime let go of the request. */
  endedAt?: number;
  wasKilled?: boolean;
  leases: Partial<Record<ObjectClass, LeaseTrail>>;
}

/** A call that failed, or was slow, as the isolate that made it saw it. */
export interface BadCall {
  sentAt: number;
  failedAt: number;
  /** A timeout or an overload, after which an isolate may leave the object alone for a while. */
  isStruggle: boolean;
  isOverload: boolean;
  committedAt?: number;
  /** When the isolate next had a prompt answer from the object. */
  healedAt?: number;
}

export interface StorageCensus {
  idleDays: number;
  objects: { objectClass: ObjectClass; name: string; rows: string[]; hasAlarm: boolean }[];
}

export class History {
  readonly exchanges: Exchange[] = [];
  readonly keys: Key[] = [];
  readonly orgs: Org[] = [];
  readonly clockSteps: { at: number; byMs: number }[] = [];
  /** By `callPath`. */
  readonly badCalls = new Map<string, BadCall[]>();
  /** By `<class>/<name>`. Hibernation is not listed: it must change nothing. */
  readonly restarts = new Map<string, { at: number; lostSince: number | undefined }[]>();
  /** When each object's alarm ran, by the same names. */
  readonly alarms = new Map<string, number[]>();
  /** By these times, every fault had healed and every isolate had had requests to deliver its backlog with. */
  readonly calmAt: number[] = [];
  readonly censuses: StorageCensus[] = [];
  /** Exceptions that escaped the product. */
  readonly errors: string[] = [];
  readonly epochMs: number;

  constructor(epochMs: number) {
    this.epochMs = epochMs;
  }
}

export function callPath(isolate: Isolate, objectClass: ObjectClass, name: string): string {
  return `${isolate.id}>${objectClass}/${name}`;
}

export function append<Name, Item>(lists: Map<Name, Item[]>, name: Name, item: Item): void {
  const list = lists.get(name);
  if (list) list.push(item);
  else lists.set(name, [item]);
}
