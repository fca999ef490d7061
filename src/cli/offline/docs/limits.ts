import { routeHoldText } from "../../../admin/wording/output-hold.ts";
import { type LimitRow, unitRows } from "../../../admin/wording/policy-rows.ts";
import { BUDGET, isMetered, isRouted, isSold } from "../../../core/limit.ts";
import { counted } from "../../../core/text.ts";
import { allowedModels } from "../../../policy/allowances.ts";
import { credentialHeadersOf, healthPathOf } from "../../../policy/schema.ts";
import { listText } from "../../../policy/setting.ts";
import { budgetHeaderNames, IDEMPOTENCY_HEADERS, userHeaderName } from "../../../wire/limit-headers.ts";
import type { Text } from "../../output/text.ts";
import { type Audience, limitsWithAmounts, type Reader } from "./audience.ts";
import { code, coveredList, markdownTable, routeList } from "./markdown.ts";

/** The sections that state a policy's numbers. Each is empty when its control is off. */
export const LIMIT_SECTIONS = [
  keySection,
  scopeSection,
  limitSection,
  limitNotes,
  unitSection,
  modelCallSection,
  tierSection,
  idempotencySection,
];

function keySection({ policy: { settings } }: Audience): Text[] {
  const names = credentialHeadersOf(settings);
  const spellings = names.map((name) =>
    code(/^authorization$/i.test(name) ? `${name}: Bearer <key>` : `${name}: <key>`),
  );
  const oneOf = new Intl.ListFormat("en", { type: "disjunction" }).format(spellings);
  return [
    settings.auth === "managed" && `Limits apply to each API key. Send yours as ${oneOf}.`,
    settings.auth === "passthrough" &&
      "Limits apply to each credential. A request without one is limited by its address.",
    typeof settings.auth === "function" && "Limits apply to each authenticated caller.",
    settings.public.length > 0 &&
      `These need no key, and are limited only by your address: ${routeList(settings.public)}.`,
  ];
}

function scopeSection({ policy: { settings } }: Audience): Text[] {
  const rows = Object.entries(settings.scopes ?? {}).map(([name, routes]) => [code(name), routeList(routes)]);
  if (rows.length === 0) return [];
  return [
    "## Scopes",
    "A key that has scopes may call only their routes, spelled as they are here. A key without scopes may call all.",
    markdownTable(["Scope", "Routes"], rows),
  ];
}

function limitSection({ terms, readers }: Audience): Text[] {
  const rows = terms.rows
    .filter((_, index) => readers.some(({ rows }) => !rows[index]?.isOff))
    .map((row) => [row.label, allowedText(row), row.forEach, coveredList(row), row.counting]);
  if (rows.length === 0) return [];
  return [
    "## Limits",
    "A request must fit every limit that applies to it. If one refuses it, it counts against none.",
    markdownTable(["Limit", "Allows", "For each", "Routes", "How it counts"], rows),
  ];
}

function limitNotes(audience: Audience): Text[] {
  const { settings, families } = audience.policy;
  const limits = limitsWithAmounts(audience);
  const health = healthPathOf(settings);
  const inBody = " A model call can name it in its body instead, as `safety_identifier`, `user` or `metadata.user_id`.";
  return [
    families.size > 1 &&
      "A request belongs to one family: where several routes match it, the most specific one counts. `HEAD` counts as `GET`.",
    limits.some(({ name }) => name === BUDGET)
      ? "The token budget counts prompt and completion together. Once it is spent, every request is refused until it restarts."
      : settings.budget && "Your use of model tokens is recorded by the month, prompt and completion together.",
    audience.terms.limits.some(({ window }) => window === "month") &&
      `Your reset day is day ${audience.terms.resetDay} of the month, unless you were given another.`,
    limits.some((limit) => isSold(limit) && !isRouted(limit)) &&
      "A reply of 500 or above does not count against your requests for a day or longer.",
    limits.some(({ overage }) => overage) &&
      "Where an amount is followed by a price, calls go on past that amount, and you pay the price for each further request or unit.",
    limits.some(({ scope }) => scope === "user") &&
      `Name the end user of a request in the ${code(userHeaderName(settings.brand))} header.${settings.budget ? inBody : ""}`,
    health &&
      `${code(`GET ${health}`)} returns your own limits and usage as JSON. It counts as a request, but against no quota of a day or longer.`,
  ];
}

function unitSection({ policy }: Audience): Text[] {
  const rows = unitRows(policy).map((kind) => [code(kind.name), kind.costs, coveredList(kind)]);
  if (rows.length === 0) return [];
  return [
    "## Units",
    "Calls cost units, and your usage lists them by these names. A reply of 500 or above costs none.",
    markdownTable(["Name", "A call costs", "Routes"], rows),
    Object.values(policy.settings.units ?? {}).some(({ most }) => most) &&
      "A call that costs what it uses runs only if you have room for the most that it can cost.",
  ];
}

function modelCallSection(audience: Audience): Text[] {
  const { policy, terms } = audience;
  const { budget, brand } = policy.settings;
  if (!budget) return [];
  const models = allowedModels(policy, terms);
  const waiting =
    budget.waitSeconds > 0 ? ` It waits up to ${counted(budget.waitSeconds, "second")} for those to end.` : "";
  const routes = policy.routes.metered.entries;
  const byHold = Map.groupBy(routes, ({ route, value }) => routeHoldText(value, route));
  const rows = [...byHold].map(([text, routes]) => [coveredList({ routes }), text]);
  return [
    "## Model calls",
    models && `You may ask for these models, where ${code("*")} is any text: ${listText(models.map(code))}.`,
    ...(limitsWithAmounts(audience).some(isMetered)
      ? [
          `A call first holds an estimate of its prompt and its output, and runs only if that fits beside what you have used and what your other calls hold.${waiting} It is then charged what it really used. A call whose input is not all in its body, such as one with links or file ids, holds up to ${counted(budget.openTokens, "token")} more.`,
          markdownTable(["Routes", "Held for its output"], rows),
          `When a call is given a cap, or its own is lowered, ${code(budgetHeaderNames(brand).outputCap)} says which. A stream that outruns its hold when nothing is left ends with an error event.`,
        ]
      : [`These routes use tokens: ${coveredList({ routes })}.`]),
  ];
}

function tierSection({ policy, terms, readers }: Audience): Text[] {
  const modelsOf = (reader: Reader): string => listText(allowedModels(policy, reader)?.map(code) ?? null);
  const columns = readers.map((reader) => [...reader.rows.map(allowedText), modelsOf(reader)]);
  const rows = [...terms.rows.map(({ label }) => label), "Models"]
    .map((label, index) => [label, ...columns.map((column) => column[index] ?? "")])
    .filter(([, ...figures]) => new Set(figures).size > 1);
  if (rows.length === 0) return [];
  return [
    "## Tiers",
    "The numbers above are the standard ones. A tier changes these, and leaves the rest as they are.",
    markdownTable(["Limit", "Standard", ...readers.slice(1).map(({ tier }) => code(tier ?? ""))], rows),
  ];
}

function idempotencySection({ policy }: Audience): Text[] {
  const { idempotency } = policy.settings;
  if (!idempotency) return [];
  return [
    "## Safe retries",
    `On ${routeList(idempotency.routes)}, a request with an ${code(IDEMPOTENCY_HEADERS.key)} header runs once in ${counted(idempotency.hours, "hour")}. Send it again with the same key and body, and you get the first reply, if that was at most ${counted(idempotency.maxReplyBytes, "byte")}. A request that a limit refused, or that was answered 429 or 5xx, runs again. If it is not known whether the first request ran, or its reply was not kept, a repeat gets 409 and never runs twice. Streaming requests ignore the header.`,
  ];
}

function allowedText({ allows, mode, isOff }: LimitRow): string {
  return mode === "observe" && !isOff ? `${allows} (not enforced yet)` : allows;
}
