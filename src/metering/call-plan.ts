import { AUDIO_TOKENS_PER_SECOND, type Billing } from "../core/usage.ts";
import { sha256Hex } from "../wire/digest.ts";
import type { Dialect } from "./apis/definition.ts";
import { apiImpliedBy, apiNamed, fromAllApis, hasOutput, type LlmApi, modelInPath, purposeAt } from "./apis/list.ts";
import { traitsOf } from "./models/model-traits.ts";
import { type OutputLimits, outputLimitsOf } from "./models/output-limits.ts";
import { RequestFindings, type WholeItem } from "./request/findings.ts";
import { outlineRequest, type RequestOutline } from "./request/outline.ts";
import {
  addWhereMissing,
  type BodyEdit,
  type BodyField,
  type BodySetting,
  fieldsAt,
  isGiven,
  namesIn,
  replace,
  settingAt,
  valuesAt,
} from "./request/settings.ts";
import { type MediaWork, mediaWorkAt, SIZE_SETTINGS, sizeOf } from "./request/size.ts";
import type { ScanAllowance } from "./scan/json.ts";
import { isTokenCount, MAX_CALL_TOKENS } from "./token-count.ts";

/** A request to a metered route, and what the route says about its origin. */
export interface CallToPlan {
  readonly api: LlmApi | undefined;
  /** Decoded, and in lower case. */
  readonly path: string;
  /** Decoded, in the client's own case: it can name the model. */
  readonly spelledPath?: string | undefined;
  readonly body: Uint8Array;
  readonly contentType?: string | null | undefined;
  /** The one field that the route says is obeyed as a cap, such as `max_tokens` or `options.num_predict`. */
  readonly capField?: string | undefined;
  /** False keeps `stream_options` out of the body. */
  readonly askUsage?: boolean | undefined;
  /** A body with more values than this allows is not readable. */
  readonly allowance?: ScanAllowance | undefined;
}

/** What a metered call may cost, as far as its request tells. It does not keep the body alive. */
export interface CallPlan {
  /** The route's API, else the one that a provider's own path implies. */
  readonly api: LlmApi | undefined;
  /** The body was a JSON object, a multipart form, or empty. */
  readonly isReadable: boolean;
  readonly isStreaming: boolean;
  /** The origin would answer at once, and run the call where its usage cannot be read. */
  readonly isBackground: boolean;
  /** Errs high, and includes what the provider adds. */
  readonly promptTokens: number;
  /** What the provider is likeliest to count for the prompt. */
  readonly likelyPromptTokens: number;
  /** The model will read input whose size the request does not tell, apart from that of `previousResponseId`. */
  readonly hasOutsideInput: boolean;
  /** The most that a long uploaded recording could be billed, else 0. `promptTokens` has only its flat amount. */
  readonly recordingTokens: number;
  readonly previousResponseId: string | undefined;
  /** The ids of the things stored at the provider that the body names. The list stops at 1,001. */
  readonly references: readonly string[];
  /** The ids of items that are whole in the body, and that the provider might look up all the same. */
  readonly itemIds: readonly string[];
  /** The customer's own user, if the body names one. */
  readonly user: string | undefined;
  /** Every model that the request names, the main one first. */
  readonly models: readonly string[];
  readonly outputLimits: OutputLimits;
  /** It is one web search, and calls no model. */
  readonly isSearch: boolean;
  /** A short digest of the name under which the provider's cache keeps this prompt for the next turn. */
  readonly conversation: string | undefined;
  readonly billing: Billing;
  /** A cap that the origin obeys can be written into this body. */
  readonly takesCap: boolean;
  /** The output cap per choice, if the client named one that the origin is sure to obey. 0 if there is no output. */
  readonly capTokens: number | undefined;
  /** The largest cap under any known name, obeyed or not, else 0. It can only raise a hold. */
  readonly claimedCapTokens: number;
  readonly choices: number;
  /** The least cap that is worth writing in: the API refuses a smaller one, or generates nothing. */
  readonly smallestCapTokens: number;
  /** `edits` asks for streamed usage that the client did not ask for. */
  readonly hidesUsageEvent: boolean;
  /** What `applyEdits` must change in the body to ask for usage, write in a cap, and remove some of `itemIds`. */
  edits(capTokens?: number, unknownIds?: ReadonlySet<string>): BodyEdit[];
  /** What differs at an origin that obeys only `capField`, which must be some API's name for a cap. */
  obeying(capField: string | undefined): Pick<CallPlan, "capTokens" | "edits">;
}

/** Every name that a cap or a number of choices goes under, in any API. */
const CAP_SETTINGS = fromAllApis(({ dialect, variants = [] }) =>
  [dialect, ...variants].flatMap(({ caps = [] }) => caps),
);
const CHOICE_SETTINGS = fromAllApis(({ dialect }) => dialect.choices);
const NO_OUTPUT: Dialect = { caps: [], choices: [], smallestCapTokens: 0 };
const STREAM = settingAt("stream");
const INCLUDE_USAGE = settingAt("stream_options.include_usage");
const BACKGROUND = settingAt("background");
const THINKING_BUDGET = settingAt("thinking.budget_tokens");
const SETTINGS = [
  ...CAP_SETTINGS,
  ...CHOICE_SETTINGS,
  STREAM,
  INCLUDE_USAGE,
  BACKGROUND,
  ...fromAllApis(({ toolCallLimit }) => toolCallLimit && [toolCallLimit]),
  THINKING_BUDGET,
];
const NAMES = namesIn(SETTINGS);
const SIZED_NAMES = namesIn([...SETTINGS, ...SIZE_SETTINGS]);

/** Keeps a cap times the choices an exact integer. */
const MAX_CHOICES = 1_000_000;
/** OpenAI's own limit, assumed for a number of choices that only the origin might make sense of. */
const UNREADABLE_CHOICES = 128;
/** Speech takes no cap, but its text bounds it. Digits and a slow voice take this much longer than prose. */
const SLOWEST_SPEECH_FACTOR = 8;
/** What lenient servers take for true. The image APIs have a `background` too, which is a word such as `opaque`. */
const TRUE = /^(?:true|t|yes|y|on|1)$/i;

/** Plans a call in one scan of its body. Never throws. */
export function planCall(call: CallToPlan): CallPlan {
  const { path, body } = call;
  const api = call.api ?? apiImpliedBy(path);
  const routeCaps = call.capField === undefined ? [] : [settingAt(call.capField)];
  const work = mediaWorkAt(path);
  const definition = apiNamed(api);
  const isSized = work !== undefined || api === undefined || definition.takesBareMedia;
  const found = new RequestFindings(body, definition);
  found.addModel(modelInPath(call.spelledPath ?? path) ?? null, "main");
  const usualNames = isSized ? SIZED_NAMES : NAMES;
  const names = routeCaps.length > 0 ? new Set([...usualNames, ...namesIn(routeCaps)]) : usualNames;
  const outline = outlineRequest(found, call.contentType ?? "", names, call.allowance);
  const { format, root } = outline;
  const size = isSized ? sizeOf(work, outline) : undefined;
  const { models } = found;
  const traits = traitsOf(models, definition.usualModel);
  const generates = hasOutput(path);
  const variant = definition.variants?.find((each) => each.applies(path, traits));
  const routeDialect = routeCaps.length > 0 ? { caps: routeCaps } : undefined;
  const dialect = generates ? { ...definition.dialect, ...variant, ...routeDialect } : NO_OUTPUT;
  // Only JSON can be edited, and no API takes a cap in a form.
  const capping = format === "json" ? dialect : { caps: [] };
  const { choices = api ? [] : CHOICE_SETTINGS, smallestCapTokens = 1 } = dialect;
  const isStreaming = dialect.streams === "always" || (format !== undefined && asksForStream(root, dialect));
  const asksUsage =
    format === "json" && isStreaming && dialect.reportsStreamedUsageOnRequest && call.askUsage !== false;
  const usageEdits = asksUsage ? askForUsage(root) : [];
  if (generates && (api !== undefined || models.length > 0)) found.prompt.addTokens(traits.preambleTokens);
  if (found.hasToolPreamble) found.prompt.addTokens(traits.toolPreambleTokens);
  const isSearch = purposeAt(path) === "searches";
  if (isSearch) found.addToolFee(1, "web_search");
  const prompt = found.prompt.finish(traits);
  const items = format === "json" ? found.wholeItems : [];
  const heardTokens = work === "transcribes" && size?.seconds ? size.seconds * AUDIO_TOKENS_PER_SECOND : undefined;
  const spokenTokens = work === "speaks" && size?.output ? size.output.tokens * SLOWEST_SPEECH_FACTOR : undefined;
  const obeying = cappingOf(root, capping, generates ? spokenTokens : 0, usageEdits, items);
  const { capTokens, edits } = obeying(undefined);
  return {
    capTokens,
    edits,
    obeying,
    api,
    isReadable: format !== undefined || body.length === 0,
    isStreaming,
    isBackground: valuesAt(root, BACKGROUND).some((value) => TRUE.test(String(value))),
    promptTokens: prompt.mostTokens,
    likelyPromptTokens: heardTokens ?? prompt.likelyTokens,
    hasOutsideInput: found.hasOutsideInput,
    recordingTokens: found.recordingTokens,
    previousResponseId: found.previousResponseId,
    references: [...found.references],
    itemIds: items.map(({ id }) => id),
    user: found.user,
    models,
    outputLimits: outputLimitsOf(models, prompt.mostTokens),
    isSearch,
    conversation: found.cacheKey ? sha256Hex(found.cacheKey).slice(0, 8) : undefined,
    billing: billingOf(work, outline, size),
    takesCap: capping.caps.length > 0,
    claimedCapTokens: generates ? largestCount(valuesAt(root, ...CAP_SETTINGS, ...routeCaps)) : 0,
    choices: Math.min(choicesPerPrompt(root, choices) * Math.max(found.batchedPrompts, 1), MAX_CHOICES),
    // Anthropic refuses a cap that leaves no room beyond the thinking.
    smallestCapTokens: smallestCapTokens + largestCount(valuesAt(root, THINKING_BUDGET)),
    hidesUsageEvent: usageEdits.length > 0,
  };
}

/** A function of its own, so that the closure shares no scope with the body. `fixedTokens` bounds a call that takes no cap. */
function cappingOf(
  root: BodyField,
  usual: Dialect,
  fixedTokens: number | undefined,
  usageEdits: readonly BodyEdit[],
  items: readonly WholeItem[],
): CallPlan["obeying"] {
  return (capField) => {
    const dialect = capField && usual.caps.length > 0 ? { ...usual, caps: [settingAt(capField)] } : usual;
    const edits: CallPlan["edits"] = (capTokens, unknownIds) => [
      ...usageEdits,
      ...(capTokens === undefined ? [] : imposeCap(root, dialect, capTokens)),
      ...items.filter(({ id }) => unknownIds?.has(id)).map(({ idMember }) => ({ ...idMember, text: "" })),
    ];
    return { capTokens: fixedTokens ?? namedCap(root, dialect), edits };
  };
}

function asksForStream(root: BodyField, { streams }: Dialect): boolean {
  if (streams === "by-default" && !isGiven(root, STREAM)) return true;
  // Lenient servers also stream for 1, "true" or an array.
  return valuesAt(root, STREAM).some((value) => value === undefined || value);
}

function askForUsage(root: BodyField): BodyEdit[] {
  const refusals = fieldsAt(root, INCLUDE_USAGE).filter(({ value }) => value !== true);
  return [...refusals.map((field) => replace(field, "true")), ...addWhereMissing(root, INCLUDE_USAGE, true)];
}

function namedCap(root: BodyField, { caps, obeysZeroCap }: Dialect): number | undefined {
  const [obeyed] = caps;
  if (!obeyed || !isGiven(root, obeyed)) return undefined;
  const named = valuesAt(root, ...caps).filter((value) => value !== null);
  return named.every((value) => isCap(value, obeysZeroCap)) ? largestCount(named) : undefined;
}

function imposeCap(root: BodyField, { caps, obeysZeroCap }: Dialect, capTokens: number): BodyEdit[] {
  const [obeyed] = caps;
  if (!obeyed) return [];
  const loose = fieldsAt(root, ...caps).filter(({ value }) => !isCap(value, obeysZeroCap) || value > capTokens);
  return [...loose.map((field) => replace(field, String(capTokens))), ...addWhereMissing(root, obeyed, capTokens)];
}

function isCap(value: unknown, obeysZeroCap = false): value is number {
  return typeof value === "number" && isTokenCount(Math.min(value, MAX_CALL_TOKENS)) && (value > 0 || obeysZeroCap);
}

function choicesPerPrompt(root: BodyField, choices: readonly BodySetting[]): number {
  const counts = valuesAt(root, ...choices).map((value) => Math.ceil(Number(value)));
  return Math.max(1, ...counts.map((count) => (Number.isNaN(count) ? UNREADABLE_CHOICES : count)));
}

function billingOf(work: MediaWork | undefined, { root, found }: RequestOutline, size: Billing["size"]): Billing {
  const { toolCallLimit } = found.api;
  const limits = toolCallLimit && isGiven(root, toolCallLimit) ? valuesAt(root, toolCallLimit) : [];
  return {
    size,
    hasAudioInput: found.hasAudioInput || work === "transcribes",
    hasAudioOutput: found.hasAudioOutput || work === "speaks",
    toolCalls: found.toolCalls > 0 ? largestCount(limits) || found.toolCalls : 0,
    tools: [...found.tools],
    containerGb: found.containerGb,
    fallbacks: found.fallbacks,
    sideModels: found.sideModels,
    ...found.terms,
  };
}

/** Lenient servers read "5" as 5. */
function largestCount(values: readonly unknown[]): number {
  return Math.min(Math.max(0, ...values.map((value) => Math.ceil(Number(value)) || 0)), MAX_CALL_TOKENS);
}
