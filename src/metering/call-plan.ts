import type { LlmApi } from "../core/llm-apis.ts";
import { apiImpliedBy, type Dialect, dialectOf, INCLUDE_USAGE, STREAM } from "./dialects.ts";
import { outlineRequest } from "./request-outline.ts";
import { addWhereMissing, applyEdits, type Edit, type Field, fieldsOf, isGiven, replace } from "./settings.ts";
import { isTokenCount, MAX_CALL_TOKENS } from "./token-count.ts";

/** What a metered call may cost, as far as its request tells. */
export interface CallPlan {
  /** The route's API, else the one that a provider's own path implies. */
  readonly api: LlmApi | undefined;
  /** The body was a JSON object, or empty. Any other is forwarded as it came, so no cap can be written into it. */
  readonly isReadable: boolean;
  readonly isStreaming: boolean;
  readonly promptTokens: number;
  /** The output cap per choice, if the client named one that the origin is sure to see. */
  readonly capTokens: number | undefined;
  readonly choices: number;
  /** The least cap that is worth writing in: the API refuses a smaller one, or generates nothing. */
  readonly smallestCapTokens: number;
  /** `rewrite` asks for streamed usage that the client did not ask for. */
  readonly hidesUsageEvent: boolean;
  /** The body to forward, with the usage opt-in and the given cap. Every other byte stays as the client sent it. */
  rewrite(capTokens?: number): Uint8Array[];
}

/** Keeps a cap times the choices an exact integer. */
const MAX_CHOICES = 1_000_000;
/** OpenAI's own limit, assumed for a number of choices that only the origin might make sense of. */
const UNREADABLE_CHOICES = 128;

/** Plans a call from its lower-cased, decoded path and its body. Never throws. */
export function planCall(call: { api: LlmApi | undefined; path: string; body: Uint8Array }): CallPlan {
  const { path, body } = call;
  const api = call.api ?? apiImpliedBy(path);
  const dialect = dialectOf(api, path);
  const settings = [...dialect.caps, ...dialect.choices, STREAM, INCLUDE_USAGE];
  const { root, promptTokens, batchedPrompts } = outlineRequest(body, settings);
  const isStreaming = asksForStream(root, dialect);
  const usageEdits = root && isStreaming && dialect.reportsStreamedUsageOnRequest ? askForUsage(root) : [];
  const choices = root ? choicesPerPrompt(root, dialect) * Math.max(batchedPrompts, 1) : 1;
  // Anthropic generates nothing at a cap of 0. Other servers take it for no cap at all.
  const isCap = (value: unknown): value is number =>
    typeof value === "number" && isTokenCount(Math.min(value, MAX_CALL_TOKENS)) && (value > 0 || api === "anthropic");
  return {
    api,
    isReadable: root !== undefined || body.length === 0,
    isStreaming,
    promptTokens,
    capTokens: dialect.caps.length === 0 ? 0 : root && namedCap(root, dialect, isCap),
    choices: Math.min(choices, MAX_CHOICES),
    smallestCapTokens: dialect.smallestCapTokens,
    hidesUsageEvent: usageEdits.length > 0,
    rewrite(capTokens) {
      const capEdits = root && capTokens !== undefined ? imposeCap(root, dialect, capTokens, isCap) : [];
      return applyEdits(body, [...usageEdits, ...capEdits]);
    },
  };
}

type IsCap = (value: unknown) => value is number;

function asksForStream(root: Field | undefined, { streams }: Dialect): boolean {
  if (streams === "always") return true;
  if (!root) return false;
  if (streams === "by-default" && !isGiven(root, STREAM)) return true;
  // Lenient servers also stream for 1, "true" or an array.
  return fieldsOf(root, STREAM).some(({ value }) => value === undefined || value);
}

function askForUsage(root: Field): Edit[] {
  const refusals = fieldsOf(root, INCLUDE_USAGE).filter(({ value }) => value !== true);
  return [...refusals.map((field) => replace(field, "true")), ...addWhereMissing(root, INCLUDE_USAGE, true)];
}

function namedCap(root: Field, { caps }: Dialect, isCap: IsCap): number | undefined {
  if (!caps.some((cap) => isGiven(root, cap))) return undefined;
  const values = caps.flatMap((cap) => fieldsOf(root, cap)).map(({ value }) => value);
  const named = values.filter((value) => value !== null);
  return named.every(isCap) ? Math.min(Math.max(...named), MAX_CALL_TOKENS) : undefined;
}

function imposeCap(root: Field, { caps }: Dialect, capTokens: number, isCap: IsCap): Edit[] {
  const [usual] = caps;
  if (!usual) return [];
  const fields = caps.flatMap((cap) => fieldsOf(root, cap));
  const loose = fields.filter(({ value }) => !isCap(value) || value > capTokens);
  const chosen = caps.find((cap) => fieldsOf(root, cap).length > 0) ?? usual;
  return [...loose.map((field) => replace(field, String(capTokens))), ...addWhereMissing(root, chosen, capTokens)];
}

function choicesPerPrompt(root: Field, { choices }: Dialect): number {
  // Lenient servers read "5" as 5.
  const counts = choices.flatMap((setting) => fieldsOf(root, setting)).map(({ value }) => Math.ceil(Number(value)));
  return Math.max(1, ...counts.map((count) => (Number.isNaN(count) ? UNREADABLE_CHOICES : count)));
}
