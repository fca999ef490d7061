import type { Context } from "hono";
import * as z from "zod/mini";
import { SCOPES } from "../core/limit.ts";
import { MEASURE_NAMES, recordOf } from "../core/measures.ts";
import { DEFAULT_RECEIPT_DAYS } from "../core/receipt.ts";
import { USAGE_DAYS } from "../core/retention.ts";
import { thousands } from "../core/text.ts";
import { LLM_APIS } from "../metering/apis/list.ts";
import {
  addressRange,
  burst,
  hourlyLimit,
  matching,
  measuredAmount,
  mode,
  modelList,
  modelName,
  oneOf,
  orOverage,
  perMinute,
  scopeName,
  shortName,
  slotCount,
  tokenCount,
  wholeNumber,
} from "./fields.ts";
import { prices } from "./price-schema.ts";
import { optionalAt } from "./setting-table.ts";

/** Who made a request, as the operator's own look-up sees it. */
export interface Identity {
  /** Stable, and not a secret: it is logged, and names the caller's objects. At most 256 characters. */
  readonly id: string;
  /** The caller's own `id` if left out. */
  readonly org?: string;
  readonly tier?: string;
  /** The organization's end user, for quotas `per: "user"`. It wins over the `X-<Brand>-User` header. */
  readonly user?: string;
}

/** How many requests one call takes from its bucket, or how many units it costs. A fraction is rounded up. */
export type CostFunction = (c: Context) => number | Promise<number>;

export const HOURLY_WINDOWS = ["sliding", "fixed"] as const;

/** `null` refuses the request with a 401; a throw, with a 503. */
export type AuthLookup = (c: Context) => Identity | null | Promise<Identity | null>;

/** The standard body of a refusal. Some have more members, such as `used` and `limit`. */
export interface Refusal {
  readonly status: number;
  readonly code: string;
  readonly title: string;
  readonly detail: string;
  readonly requestId: string;
  readonly suggestedAction: string;
  readonly documentationUrl: string;
  readonly limitedBy: string;
  readonly [member: string]: unknown;
}

/** What to send as JSON in its place. `undefined` keeps it. */
export type RefusalFunction = (problem: Refusal) => object | undefined;

/** Every request is matched against them. */
const MOST_CLOSED = 100;

const route = z.string({ error: 'must be a route, such as "GET /v1/items/:id"' });
const routes = z.array(route);
const path = matching(/^\/\S*$/, 'a path, such as "/v1/webhooks"');
const pathStart = matching(
  /^(?=\/)(?:\/(?!\.)[\w.~@:-]+)*\/?$/,
  'the start of a path, such as "/v1", with no pattern or query',
);
const headerName = matching(/^[\w-]+$/, "a header's name");
const parameterName = matching(/^[\w.-]+$/, "a query parameter's name");
const variableName = matching(/^[A-Za-z_]\w*$/, "the name of a variable, secret or binding, not its value");
const httpUrl = z.url({ protocol: /^https?$/, error: "must be an http:// or https:// address" });
const hostname = matching(/^[a-z0-9.-]+$/, "a hostname in lower case, with no scheme or port");
const outputTokens = wholeNumber(0, 1_000_000_000);

function routesWith<Shape extends z.core.$ZodShape>(
  shape: Shape,
): z.ZodMiniArray<
  z.ZodMiniUnion<
    [typeof route, z.ZodMiniObject<z.core.util.Writeable<{ route: typeof route } & Shape>, z.core.$strict>]
  >
> {
  const error = 'must be a route, such as "POST /v1/chat", or an object with a `route`';
  return z.array(z.union([route, z.strictObject({ route, ...shape })], { error }));
}

function costFrom(least: number, most: number): z.ZodMiniType<number | CostFunction, number | CostFunction> {
  return z.union([wholeNumber(least, most), z.custom<CostFunction>((value) => typeof value === "function")], {
    error: `must be a whole number from ${least} to ${thousands(most)}, or a function`,
  });
}

const alertPercents = z._default(z.array(wholeNumber(1, 100)), [80, 100]);

const family = z.strictObject({
  /** How many requests the bucket holds. */
  burst: z.optional(burst),
  /** How fast it refills. */
  perMinute: z.optional(perMinute),
  routes: z._default(routesWith({ cost: z.optional(costFrom(1, 1_000_000)) }), []),
  mode: z.optional(mode),
});

const streams = z.strictObject({
  perOrg: z._default(slotCount, 5),
  /** These take their slot before the origin is called. Any other GET takes one if it turns out to be a stream. */
  routes: z._default(routes, ["GET /v1/events"]),
  mode: z.optional(mode),
});

const webhooks = z.strictObject({
  perOrg: z._default(slotCount, 20),
  /** How many event types one endpoint may name. */
  eventTypes: z._default(wholeNumber(1, 10_000), 20),
  path: z._default(path, "/v1/webhooks"),
  mode: z.optional(mode),
});

const hourly = z.strictObject({
  limit: z._default(hourlyLimit, 1000),
  window: z._default(oneOf(HOURLY_WINDOWS), "sliding"),
  /** Whether a retry that comes too early takes a slot too. */
  countRefused: z._default(z.boolean(), false),
  mode: z.optional(mode),
});

/** What `budget` says of all its routes, and each route can say for itself. */
const metering = {
  /** With `enforceCap`, the cap to write in. Where none can be written, the most that the origin writes. */
  outputTokens: z.optional(outputTokens),
  /** Whether a call that names no cap gets one. Left out, it does only when what is left is too little. */
  enforceCap: z.optional(z.boolean()),
  /** The one field that the origin obeys as a cap. */
  capField: z.optional(matching(/^\w+(?:\.\w+)?$/, 'a field of the body, such as "max_tokens"')),
  /** False keeps `stream_options` out of the body, for an origin that refuses it. */
  askUsage: z.optional(z.boolean()),
  /** The model of a call that names none, for its price. */
  model: z.optional(modelName),
};

const budget = z.strictObject({
  /** Model tokens per key and cycle. With `null`, usage is only recorded. */
  tokens: z._default(z.nullable(tokenCount), 5_000_000),
  routes: z._default(routesWith({ api: z.optional(oneOf(LLM_APIS)), ...metering }), [
    "POST /v1/chat",
    "POST /v1/query",
  ]),
  ...metering,
  /** Held on top for a call whose input is not all in its body. */
  openTokens: z._default(wholeNumber(1, 1_000_000_000), 500_000),
  /** How long a call waits for the room that other calls hold. */
  waitSeconds: z._default(wholeNumber(0, 120), 20),
  /** Whether a call goes on for its usage after its client has left. */
  onDisconnect: z._default(oneOf(["read-on", "close"]), "read-on"),
  onOutage: z._default(oneOf(["refuse-metered", "refuse-all"]), "refuse-metered"),
  alertPercents,
  mode: z.optional(mode),
});

const unitKind = z.strictObject({
  /** What each call costs. */
  each: z.optional(costFrom(0, 1_000_000_000)),
  /** In place of that, the most that it can cost. The reply states the charge. */
  most: z.optional(costFrom(1, 1_000_000_000)),
  routes: z._default(routes, []),
  /** Whether each call gets a receipt, which costs more object calls and rows. With `most`, it always does. */
  receipts: z.optional(z.boolean()),
});

const quota = z.strictObject({
  per: oneOf(SCOPES),
  /** Exactly one measure, such as `requests`. `null` is no limit, until a tier or an operator sets one. */
  ...recordOf(MEASURE_NAMES, (measure) => z.optional(z.nullable(orOverage(measuredAmount(measure))))),
  /** `never` is a prepaid balance. Calls at once have no window. */
  every: z.optional(oneOf(["minute", "hour", "day", "week", "month", "never"])),
  /** False leaves the tokens that were read from a cache out of a quota of tokens. */
  cacheReads: z.optional(z.boolean()),
  /** Left out, it applies to every route that it can. */
  routes: z.optional(routes.check(z.minLength(1, { error: "must list a route; leave it out for every route" }))),
  alertPercents,
  mode: z.optional(mode),
});

export const tier = z.strictObject({
  ...optionalAt("tier"),
  // These keep the shape that they have in the policy itself.
  hourly: z.optional(z.strictObject({ limit: hourlyLimit })),
  budget: z.optional(z.strictObject({ tokens: z.nullable(tokenCount) })),
  streams: z.optional(z.strictObject({ perOrg: slotCount })),
  webhooks: z.optional(z.partial(z.strictObject({ perOrg: slotCount, eventTypes: wholeNumber(1, 10_000) }))),
});

const idempotency = z.strictObject({
  routes: z._default(routes, ["POST /v1/chat"]),
  /** How long a key is remembered. */
  hours: z._default(wholeNumber(1, 720), 24),
  /** The upper bound leaves room for headers in a storage row of 2 MB. */
  maxReplyBytes: z._default(wholeNumber(0, 1_800_000), 2 ** 20),
  maxBytesPerKey: z._default(wholeNumber(0, 2 ** 32), 256 * 2 ** 20),
});

const address = z.strictObject({
  /** Addresses and CIDR ranges that are never throttled. */
  exempt: z._default(z.array(addressRange), []),
  unknownKeysPerMinute: z._default(wholeNumber(1, 1_000_000), 60),
  /** The `period` of the rate limiting binding, which the binding does not reveal. */
  periodSeconds: z._default(z.literal([10, 60], { error: "must be 10 or 60" }), 10),
  mode: z.optional(mode),
});

const origin = z.strictObject({
  /** For receipts, logs and the overview. Left out, it is its host and the names of its secrets. */
  name: z.optional(shortName),
  url: z.optional(httpUrl),
  /** A service binding, or a variable that holds the address. Where it is set, it wins over `url`. */
  binding: z.optional(variableName),
  routes,
  /** The only models that it serves, with `*` for any text. */
  models: z.optional(modelList.check(z.minLength(1, { error: "must list a model; leave it out for every model" }))),
  /** Starts of paths, and what it is sent in their place, such as `{ "/v1": "/v1beta/openai" }`. */
  rewrite: z.optional(z.record(pathStart, pathStart)),
  /** Headers filled from secrets, such as `{ Authorization: { secret: "OPENAI_API_KEY", prefix: "Bearer " } }`. */
  headers: z._default(
    z.record(headerName, z.strictObject({ secret: variableName, prefix: z.optional(z.string()) })),
    {},
  ),
  /** Whether this origin gets `ORIGIN_PROOF`. One with secret headers is taken for a third party, and does not. */
  proof: z.optional(z.boolean()),
  /** Headers that pass to and from a third party, beside those that its API needs. */
  forwardHeaders: z._default(z.array(headerName), []),
  /** Lets any customer refer to anything that the third party stores for your account. */
  sharedIds: z._default(z.boolean(), false),
  /** Whose list prices apply, if its URL does not tell. */
  provider: z.optional(shortName),
});

export const DEFAULT_MAX_KEYS = 20;

const portal = z.strictObject({
  /** The only hostname on which the page answers. */
  hostname: z.optional(hostname),
  /** An organization with this many keys that are not revoked can make no more by itself. */
  maxKeys: z._default(wholeNumber(0, 1000), DEFAULT_MAX_KEYS),
  /** Leads back to your site, or to buying credit. */
  link: z.optional(z.strictObject({ text: matching(/^\S.{0,59}$/, "text of 1 to 60 characters"), url: httpUrl })),
});

export const policySchema = z.strictObject({
  /** Goes into header names, as in `X-Acme-API-Key`, and starts every issued key. */
  brand: z._default(matching(/^[A-Za-z][A-Za-z0-9-]{0,31}$/, "up to 32 letters, digits and hyphens"), "Headgate"),
  docsUrl: z._default(httpUrl, "https://www.rfc-editor.org/rfc/rfc6585#section-4"),
  errorsUrl: z._default(httpUrl, "urn:headgate:errors"),
  onRefusal: z.optional(
    z.custom<RefusalFunction>((value) => typeof value === "function", { error: "must be a function" }),
  ),
  mode: z._default(mode, "enforce"),
  auth: z._default(
    z.custom<"managed" | "passthrough" | AuthLookup>(
      (value) => value === "managed" || value === "passthrough" || typeof value === "function",
      { error: 'must be "managed", "passthrough" or a function' },
    ),
    "managed",
  ),
  credentialHeaders: z.optional(z.array(headerName).check(z.minLength(1, { error: "must name at least one header" }))),
  /** A query parameter that may carry the key, or several. */
  credentialQuery: z.optional(
    z.union([parameterName, z.array(parameterName)], { error: 'must be a parameter\'s name, such as "api_key"' }),
  ),
  /** Sends a managed key on to an origin that still checks it. */
  forwardCredential: z._default(z.boolean(), false),
  /** Accepts keys that were imported, in whatever format. Without it, junk is refused with no look-up. */
  importedKeys: z._default(z.boolean(), false),
  /** Routes that need no key. */
  public: z._default(routes, []),
  /** Routes that answer 503, as during an incident. */
  closed: z._default(routes.check(z.maxLength(MOST_CLOSED, { error: `must have at most ${MOST_CLOSED} routes` })), []),
  /** The routes that each scope lets a key call. A key without scopes may call all. */
  scopes: z.optional(z.record(scopeName, routes.check(z.minLength(1, { error: "must list a route" })))),
  health: z._default(z.union([path, z.literal(false)], { error: "must be a path, or false" }), "/v1/health"),
  /** The largest body that a metered, idempotent or webhook request may have. */
  maxRequestBytes: z._default(wholeNumber(1, 16 * 2 ** 20), 16 * 2 ** 20),
  /** An origin that is silent for this long, on a call that holds anything, is dropped. */
  originTimeoutSeconds: z._default(wholeNumber(1, 86_400), 600),
  address: z.prefault(address, {}),
  families: z.optional(z.record(shortName, family)),
  streams: z.optional(streams),
  webhooks: z.optional(webhooks),
  hourly: z.optional(hourly),
  budget: z.optional(budget),
  units: z.optional(z.record(shortName, unitKind)),
  quotas: z._default(z.record(shortName, quota), {}),
  prices: z.optional(prices),
  /** The models that may be asked for, with `*` for any text. Left out or `null`, any may. */
  models: z.nullish(modelList),
  receipts: z.prefault(z.strictObject({ days: z._default(wholeNumber(1, USAGE_DAYS), DEFAULT_RECEIPT_DAYS) }), {}),
  idempotency: z.optional(idempotency),
  tiers: z._default(z.record(shortName, tier), {}),
  origins: z.optional(z.array(origin)),
  /** Where the Durable Objects live. */
  objects: z.prefault(
    z.strictObject({
      /** Keeps them within it. Objects of another jurisdiction, or of none, are other objects. */
      jurisdiction: z.optional(oneOf(["eu", "us", "fedramp", "fedramp-high"])),
      /** Where new ones are made. Left out, each is made near its first caller. */
      locationHint: z.optional(
        oneOf(["wnam", "enam", "sam", "weur", "eeur", "apac", "apac-ne", "apac-se", "oc", "afr", "me"]),
      ),
    }),
    {},
  ),
  outage: z.prefault(
    z.strictObject({
      /** How long a request waits for an object. */
      deadlineMs: z._default(wholeNumber(50, 10_000), 1000),
    }),
    {},
  ),
  admin: z.prefault(
    z.strictObject({
      /** The only hostname on which `/_headgate` answers. Browsers get no other page there, so give it one of its own. */
      hostname: z.optional(hostname),
    }),
    {},
  ),
  /** Gives each organization a page of its own. */
  portal: z.optional(portal),
});

/** A policy as its author writes it. */
export type Policy = z.input<typeof policySchema>;

/** A policy with its defaults filled in. */
export type Settings = z.output<typeof policySchema>;

export function credentialHeadersOf({ credentialHeaders, brand, budget, origins }: Settings): string[] {
  // Google's and Azure's SDKs send these by themselves.
  const ofSdks = budget || origins?.some(isThirdParty) ? ["X-Goog-API-Key", "API-Key"] : [];
  return credentialHeaders ?? [`X-${brand}-API-Key`, "X-API-Key", "Authorization", ...ofSdks];
}

export type OriginSettings = z.output<typeof origin>;

/** An origin that is sent the operator's secrets is the operator's account at a third party, shared by all customers. */
export function isThirdParty({ headers }: OriginSettings): boolean {
  return Object.keys(headers).length > 0;
}

/** Where Headgate answers health checks, if it does. */
export function healthPathOf({ health, hourly, budget, quotas }: Settings): string | undefined {
  return health && (hourly || budget || Object.keys(quotas).length > 0) ? health : undefined;
}
