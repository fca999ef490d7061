import { mayBeCapped } from "../../../admin/wording/output-hold.ts";
import { take } from "../../../core/bucket.ts";
import { BUDGET, HOURLY, isMetered, isQuota, isRouted, named } from "../../../core/limit.ts";
import { MEASURES } from "../../../core/measures.ts";
import { HOUR_MS } from "../../../core/time.ts";
import { bucketLimit, familyMode } from "../../../policy/allowances.ts";
import { partitionKey } from "../../../wire/api-key.ts";
import {
  BUCKET_HEADERS,
  budgetHeaderNames,
  type HeaderChanges,
  HOURLY_HEADERS,
  IDEMPOTENCY_HEADERS,
  REQUEST_ID_HEADER,
  RETRY_HEADERS,
  writeBucketHeaders,
  writeLimitHeaders,
} from "../../../wire/limit-headers.ts";
import { linesOf, type Text } from "../../output/text.ts";
import { type Audience, exampleStanding, limitsWithAmounts, refusingLimits } from "./audience.ts";
import { code, markdownTable } from "./markdown.ts";

const QUOTA_UNITS = new Intl.ListFormat("en-GB", { type: "disjunction" })
  .format(Object.values(MEASURES).flatMap(({ headerUnit }) => (headerUnit ? code(headerUnit) : [])))
  .replace("`micro-usd`", "$& (millionths of a dollar)");

/** Fixed, so that the same policy always gives the same page. */
const EXAMPLE_TIME_MS = Date.UTC(2027, 0, 1);

export function headerSection(audience: Audience): Text[] {
  const example = Object.entries(firstResponse(audience)).filter(([, value]) => value !== null);
  const rows = Object.entries(meanings(audience)).flatMap(([name, meaning]) =>
    meaning ? [[code(name), meaning]] : [],
  );
  return [
    "## Headers",
    example.length > 0 && "Responses say where you stand. After a first request:",
    example.length > 0 && ["```http", ...example.map(([name, value]) => `${name}: ${value}`), "```"],
    markdownTable(["Header", "Meaning"], rows),
  ];
}

/** Written by the gateway's own code. */
function firstResponse({ policy, terms }: Audience): HeaderChanges {
  const headers: HeaderChanges = {};
  const [family] = policy.families.values();
  if (family && familyMode(family, terms) === "enforce") {
    const { bucket } = take(undefined, bucketLimit(family, terms), 1, EXAMPLE_TIME_MS);
    writeBucketHeaders(headers, bucket, 1, partitionKey("example"), EXAMPLE_TIME_MS);
  }
  for (const limit of terms.limits) {
    const isOnEveryRoute = !isMetered(limit) && limit.scope !== "user" && !policy.settings.quotas[limit.name]?.routes;
    if (limit.name !== BUDGET && !isOnEveryRoute) continue;
    const standing = exampleStanding(limit, isRouted(limit) || isMetered(limit) ? 0 : 1, EXAMPLE_TIME_MS);
    const resetAtMs = limit.name === HOURLY ? EXAMPLE_TIME_MS + HOUR_MS : standing.resetAtMs;
    writeLimitHeaders(headers, { ...standing, resetAtMs }, policy.settings.brand);
  }
  return headers;
}

/** Those of the headers that the policy sends. */
function meanings(audience: Audience): Record<string, string | false | undefined> {
  const { settings, routes } = audience.policy;
  const { families, hourly, budget, units, idempotency } = settings;
  const names = budgetHeaderNames(settings.brand);
  const hasQuotas = refusingLimits(audience).some(isQuota);
  const hasCosts = routes.families.entries.some(({ value }) => value.cost !== 1);
  const hasReceipts = budget || Object.values(units ?? {}).some(({ most, receipts }) => most || receipts);
  const ofBoth = (ofFamily: string, ofQuotas: string): string =>
    linesOf([families && ofFamily, hasQuotas && ofQuotas]).join(" ");
  return {
    [BUCKET_HEADERS.state]: ofBoth(
      "For the family of this request, `r` is the requests left and `t` the seconds until its burst is whole again (not, as in the IETF draft, until more are available). Its name is always `default`.",
      "Each quota that applies is a member under its own name. `r` is what is left, and `t` the seconds until more is available.",
    ),
    [BUCKET_HEADERS.policy]: ofBoth(
      "`q` is that family's requests per `w` seconds. `pk` identifies you without revealing your key: quote it when you ask for help.",
      `For each quota, \`q\` is its amount per \`w\` seconds. \`qu\` is its unit if that is not requests: ${QUOTA_UNITS}.`,
    ),
    [BUCKET_HEADERS.cost]: hasCosts && "How many requests this one counted as, if more than 1.",
    [HOURLY_HEADERS.limit]: hourly && "Your requests per hour.",
    [HOURLY_HEADERS.remaining]: hourly && "How many of them are left.",
    [HOURLY_HEADERS.reset]: hourly && "When the next one comes free, in Unix seconds.",
    [names.used]: budget && "The model tokens that you have used in this cycle.",
    [names.limit]: named(limitsWithAmounts(audience), BUDGET) && "Your budget for the cycle, if you have one.",
    [names.outputCap]:
      routes.metered.entries.some(({ route, value }) => mayBeCapped(value, route)) &&
      "The output cap that a call was given, because it named none or what is left cannot pay for its own.",
    [names.units]: units && "The units that this call cost.",
    [names.receipt]:
      hasReceipts &&
      "The id of this call's receipt, if it has one: quote it when you ask what the call was charged for.",
    [IDEMPOTENCY_HEADERS.replayed]: idempotency && "`true` on the stored reply to an earlier request.",
    [RETRY_HEADERS.after]: "On a refusal that a wait will clear, the seconds to wait.",
    [RETRY_HEADERS.shouldRetry]: "`false` on a refusal that no wait under a minute will clear.",
    [REQUEST_ID_HEADER]: "On a refusal, its `requestId`: quote it when you ask why.",
  };
}
