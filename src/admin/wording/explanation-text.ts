import type { Mode } from "../../core/controls.ts";
import { counted, thousands } from "../../core/text.ts";
import type { Explanation, TriedOrigin } from "../../policy/explain.ts";
import type { Settings } from "../../policy/schema.ts";
import { listText } from "../../policy/setting.ts";
import type { Target } from "../../policy/target.ts";
import { unitsText } from "../../policy/units.ts";
import { ADMIN_PATH } from "../../wire/admin-path.ts";
import { IDEMPOTENCY_HEADERS } from "../../wire/limit-headers.ts";
import { invalidPath, routeClosed, routeNotFound } from "../../wire/problems.ts";
import { isAdminPath } from "../mount.ts";
import { outputHoldText } from "./output-hold.ts";
import { SLOT_NOUNS } from "./policy-rows.ts";
import { limitLabel, metRuleText } from "./summaries.ts";

type Fact = readonly [label: string, text: string | undefined];

const IN_NO_SCOPE = "no scope allows it, so a key with scopes gets 403";

const ANSWERERS = {
  headgate: "Headgate itself",
  origin: "the origin",
  nobody: `nobody: no origin has this route and model, so it gets ${routeNotFound.status}`,
};

/** Why the policy has no say in a request, if it has none. */
export function outsidePolicyText(target: Target): string | undefined {
  if (target.isUnsafe) return `${invalidPath.detail} So it gets ${invalidPath.status} ${invalidPath.code}.`;
  if (isAdminPath(target)) return `${ADMIN_PATH} is the console and the admin API, to which the policy does not apply.`;
}

/** What a request meets, as the CLI and the console both say it. A fact that does not apply has no text. */
export function explanationFacts(explanation: Explanation, path: string, settings: Settings): Fact[] {
  const { isPublic, scopes, family, units, limits, metered, models, cap, isIdempotent, answeredBy } = explanation;
  const replay = `runs once per ${IDEMPOTENCY_HEADERS.key} in ${counted(settings.idempotency?.hours ?? 0, "hour")}`;
  const { closedBy } = explanation;
  return [
    ["Closed", closedBy && `by the route ${closedBy}, so it gets ${routeClosed.status} ${routeClosed.code}`],
    ["Public", isPublic ? "needs no key, and is limited only by its address" : undefined],
    ["Scopes", scopes && (scopes.length > 0 ? `a key with scopes needs ${scopes.join(" or ")}` : IN_NO_SCOPE)],
    [
      "Family",
      family && `${family.name}, ${family.route ? `by the route ${family.route}` : "because no route matches"}`,
    ],
    [
      "Bucket",
      family &&
        `burst ${thousands(family.burst)}, ${thousands(family.perMinute)} a minute${isPublic ? " for each address" : ""}${modeNote(family.mode)}`,
    ],
    ["Cost", family && costText(family.cost)],
    ["Units", units && `${unitsText(units)}, kept as ${units.name}`],
    ...limits.map(
      (limit) => [limitLabel(limit), metRuleText(limit, metered !== undefined) + modeNote(limit.mode)] as const,
    ),
    ["Read as", metered?.api],
    ["Models", models && listText(models)],
    ["Output held", metered && outputHoldText(metered, path)],
    ["Cap", cap && `${counted(cap.perOrg, SLOT_NOUNS[cap.name])} per organization${modeNote(cap.mode)}`],
    ["Idempotency", isIdempotent ? replay : undefined],
    ...(typeof answeredBy === "string" ? [ANSWERERS[answeredBy]] : answeredBy.tried.map(triedText)).map(
      (answerer, index) => [index === 0 ? "Answered by" : "Or else by", answerer] as const,
    ),
  ];
}

function triedText({ name, models, path }: TriedOrigin): string {
  return [name, models && `for ${models.join(", ")}`, path && `at ${path}`].filter(Boolean).join(" ");
}

function costText(cost: number | null): string | undefined {
  if (cost === null) return "what the policy's function says for each request";
  return cost > 1 ? counted(cost, "request") : undefined;
}

export function modeNote(mode: Mode): string {
  return mode === "observe" ? " (observed, not enforced)" : "";
}
