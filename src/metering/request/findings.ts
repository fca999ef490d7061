import { createHash } from "node:crypto";
import { MAX_NAME_CHARS } from "../../core/names.ts";
import { ANY_REGION, type Fallback, STANDARD_TIERS } from "../../core/usage.ts";
import type { ApiDefinition } from "../apis/definition.ts";
import { isUnbounded, searchesUnasked } from "../models/model-traits.ts";
import type { ByteRange, JsonScalar } from "../scan/json.ts";
import { PromptEstimate } from "./prompt-estimate.ts";

const MAX_REFERENCES = 1000;
const MAX_WHOLE_ITEMS = 20_000;
const MAX_MODELS = 32;
/** Takes the place of an id or a model's name that cannot be kept, and is too long to pass for one. */
const UNKEPT_NAME = "?".repeat(MAX_NAME_CHARS + 1);

/** Held for a tool that is billed by the use, when the request sets no limit on its uses. */
export const UNLIMITED_TOOL_CALLS = 50;
const CHEAPEST_FIRST = {
  serviceTier: ["flex", ...STANDARD_TIERS, "priority", "fast", "ultrafast"],
  region: [ANY_REGION, "us"],
  cacheWrite: ["5m", "1h", "12h"],
};
type Term = keyof typeof CHEAPEST_FIRST;
/** More kinds than any provider has. */
const MAX_TOOLS = 32;
/** A tier, a region, a lifetime or a tool is named in refusals. */
const MAX_TERM_LENGTH = 64;
const OPENING_BYTES = MAX_NAME_CHARS + 1;
const utf8 = new TextDecoder();

/** Where a body can name the customer's own user. The earliest of them that it uses counts. */
const USER_PLACES = ["safety_identifier", "user", "metadata.user_id"] as const;
export type UserPlace = (typeof USER_PLACES)[number];

/** An item of a Responses call that has its content beside its id. */
export interface WholeItem {
  readonly id: string;
  /** The id's key and value, with one comma beside them. */
  readonly idMember: ByteRange;
}

/** What a scan of one request has come across. Findings only add up, so a repeated key cannot take one back. */
export class RequestFindings {
  readonly body: Uint8Array;
  readonly api: ApiDefinition;
  readonly references = new Set<string>();
  readonly wholeItems: WholeItem[] = [];
  prompt: PromptEstimate;
  hasOutsideInput = false;
  hasToolPreamble = false;
  cacheKey: string | undefined;
  hasAudioInput = false;
  hasAudioOutput = false;
  toolCalls = 0;
  containerGb = 0;
  readonly tools = new Set<string>();
  readonly fallbacks: Fallback[] = [];
  /** The files of a form, and the size of the recordings in JSON. */
  readonly uploads: (ByteRange & { readonly isImage: boolean })[] = [];
  inlineAudioBytes = 0;
  /** The most that the long recordings in a form could be billed. They are not part of `prompt`. */
  recordingTokens = 0;
  /** How many separate prompts an array in `prompt` holds. Each gets its own completions. */
  batchedPrompts = 0;
  previousResponseId: string | undefined;
  readonly terms: Record<Term, string | undefined> = {
    serviceTier: undefined,
    region: undefined,
    cacheWrite: undefined,
  };
  readonly #users = new Map<UserPlace, string | Uint8Array>();
  readonly #models = new Set<string>();
  readonly #mainModels = new Set<string>();

  constructor(body: Uint8Array, api: ApiDefinition) {
    this.body = body;
    this.api = api;
    this.prompt = new PromptEstimate(body);
  }

  get models(): string[] {
    return [...new Set([...[...this.#mainModels].slice(0, 1), ...this.#models])];
  }

  get sideModels(): string[] {
    return [...this.#models].filter((model) => !this.#mainModels.has(model));
  }

  /** A name too long to keep goes by its digest: a client such as a coding agent cannot be told to shorten it. */
  get user(): string | undefined {
    const name = USER_PLACES.map((place) => this.#users.get(place)).find(Boolean);
    if (name === undefined || (typeof name === "string" && name.length <= MAX_NAME_CHARS)) return name;
    return `sha256:${createHash("sha256").update(name).digest("hex")}`;
  }

  /** The start of the JSON string at a range: all of it, if it is short enough to be a name. */
  openingOf({ start, end }: ByteRange): string {
    const text = utf8.decode(this.body.subarray(start + 1, Math.min(end - 1, start + 1 + OPENING_BYTES)));
    // Some encoders escape every slash.
    return text.replaceAll("\\/", "/");
  }

  addModel(value: JsonScalar, role: "main" | "other"): void {
    if (isBlank(value)) return;
    const model = this.#models.size < MAX_MODELS ? nameOf(value).replace(/^models\//, "") : UNKEPT_NAME;
    if (role === "main") this.#mainModels.add(model);
    if (this.#models.has(model)) return;
    this.#models.add(model);
    if (searchesUnasked(model)) this.addProviderTool(UNLIMITED_TOOL_CALLS);
    if (isUnbounded(model)) this.hasOutsideInput = true;
  }

  /** A name that the scanner did not keep stands as its bytes. */
  addUser(place: UserPlace, name: JsonScalar, { start, end }: ByteRange): void {
    if (isBlank(name) || typeof name === "boolean") return;
    this.#users.set(place, name === undefined ? this.body.subarray(start, end) : String(name).toWellFormed());
  }

  /** A thing stored at the provider, which the model may read. */
  addStoredInput(id: JsonScalar): void {
    if (isBlank(id)) return;
    this.addReference(id);
    this.hasOutsideInput = true;
  }

  addReference(id: JsonScalar): void {
    if (!isBlank(id) && this.references.size <= MAX_REFERENCES) this.references.add(nameOf(id));
  }

  /** An id that could not be taken out again stays a reference. */
  addWholeItem(id: JsonScalar, idMember: ByteRange | undefined): void {
    if (isBlank(id)) return;
    if (idMember && this.wholeItems.length < MAX_WHOLE_ITEMS) this.wholeItems.push({ id: nameOf(id), idMember });
    else this.addStoredInput(id);
  }

  addPreviousResponse(value: JsonScalar): void {
    if (isBlank(value)) return;
    const id = nameOf(value);
    this.addReference(id);
    this.previousResponseId ??= id;
    if (id !== this.previousResponseId || id === UNKEPT_NAME) this.hasOutsideInput = true;
  }

  /** A tool that the provider runs, and whose results the model reads. */
  addProviderTool(billedCalls: number, nameWithFee?: string): void {
    this.hasOutsideInput = true;
    this.addToolFee(billedCalls, nameWithFee);
  }

  addToolFee(billedCalls: number, nameWithFee?: string): void {
    this.toolCalls += billedCalls;
    if (nameWithFee === undefined) return;
    this.tools.add(this.tools.size < MAX_TOOLS ? nameWithFee.slice(0, MAX_TERM_LENGTH) : "?");
  }

  addFallback(model: JsonScalar, capTokens?: number): void {
    this.hasOutsideInput = true;
    this.addModel(model, "other");
    if (this.fallbacks.length < MAX_MODELS)
      this.fallbacks.push({ model: isBlank(model) ? undefined : nameOf(model), capTokens });
  }

  /** Of several that a request names, the dearest stands, and an unknown one could be the dearest. */
  addTerm(term: Term, value: JsonScalar): void {
    if (isBlank(value)) return;
    const [known, names] = [this.terms[term], CHEAPEST_FIRST[term]];
    const name = nameOf(value).slice(0, MAX_TERM_LENGTH).toLowerCase();
    const rankOf = (each: string): number => (names.includes(each) ? names.indexOf(each) : names.length);
    if (known === undefined || rankOf(name) > rankOf(known)) this.terms[term] = name;
  }
}

function isBlank(value: JsonScalar): boolean {
  return value === null || value === "";
}

function nameOf(value: JsonScalar): string {
  return value === undefined || String(value).length > MAX_NAME_CHARS ? UNKEPT_NAME : String(value);
}
