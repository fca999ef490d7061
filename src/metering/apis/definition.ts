import type { Problem, SdkError } from "../../wire/problem.ts";
import type { ModelTraits } from "../models/model-traits.ts";
import type { ReplyMembers, UsageLayout } from "../reply/usage-report.ts";
import type { BodySetting } from "../request/settings.ts";
import type { Watch } from "../request/watchers.ts";

/** All that Headgate knows of one provider's API. */
export interface ApiDefinition {
  /** Whose prices apply, unless the origin says otherwise. */
  readonly seller?: string;
  /** In lower case. The first match decides. Each may have a prefix, as at Groq and Vertex, and some have no `/v1`. */
  readonly paths: readonly (readonly [RegExp, Purpose?])[];
  /** Captures the model, where a path names it. */
  readonly modelInPath?: RegExp;
  /** Where its models are listed, the member that holds them, and the member that names each. */
  readonly modelList?: { readonly path: RegExp; readonly list: string; readonly name: string };
  /** For paths that APIs have in common: a route that shows that an origin serves it, and a header that its clients send. */
  readonly signs?: { readonly route: RegExp; readonly header?: string };
  /** The headers that pass to a third party and back, and those in which it names the operator's account. */
  readonly sentHeaders?: readonly (string | RegExp)[];
  readonly returnedHeaders?: readonly string[];
  readonly accountHeaders?: readonly string[];

  readonly dialect: Dialect;
  /** Where it departs from its dialect. The first that applies counts. */
  readonly variants?: readonly (Partial<Dialect> & { applies(path: string, traits: ModelTraits): boolean })[];
  /** The one cap that the origin at an address obeys, if that is not the dialect's. */
  capFieldAt?(address: unknown): string | undefined;
  /** What bears on the cost at a request's root, besides the members that APIs share. */
  readonly requestMembers?: Readonly<Record<string, Watch>>;
  /** What a model of an unknown name is taken for. */
  readonly usualModel?: string;
  /** The setting that bounds all uses of the provider's tools, and the member of one tool that bounds its own. */
  readonly toolCallLimit?: BodySetting;
  readonly toolUseLimit?: string;
  readonly ignoresItemIds?: true;
  /** A body may be a bare recording or image, and any call may be billed by its size. */
  readonly takesBareMedia?: true;

  /** Its names in a usage object. No name may mean two things, since one table serves every reply. */
  readonly usage?: UsageLayout;
  /** Its own members of a reply or an event. All is found by position, so what a model wrote is never usage. */
  replyMembers(fit: ApiFit): ReplyMembers;
  /** The members of each event, if a reply can be one array of them. */
  readonly arrayEvent?: ReplyMembers;
  /** By an event's `type`. */
  readonly eventRoles?: Readonly<Record<string, EventRole>>;
  /** The shape that an event's `type` gives away. Only such an event can wrap the reply. */
  shapeOfType?(type: string): ReplyShape | undefined;
  /** The values of `object` in a reply that a later call can continue. */
  readonly storedObjects?: readonly string[];
  readonly shape: ReplyShape;
  /** Adds what its clients must find in a refusal, to wait as long as they should and to show its message. */
  reword?(refusal: Problem): Problem;
}

/** What a call does, if not to generate text. Counting is free, a search is Codex's, and no reply reports a batch's usage. */
export type Purpose = "embeds" | "searches" | "counts-tokens" | "creates-batch";

/** How one kind of call bounds its output. */
export interface Dialect {
  /**
   * The first is the cap that the origin is sure to obey. Some servers prefer the others to it, so they can raise a
   * cap but never set one. Empty if the call takes no cap.
   */
  readonly caps: readonly BodySetting[];
  readonly choices?: readonly BodySetting[];
  /** 1 if it is missing. */
  readonly smallestCapTokens?: number;
  /** It generates nothing at a cap of 0, which other servers take for no cap at all. */
  readonly obeysZeroCap?: true;
  /** Streaming is asked for by the `stream` member, unless the URL or the API's default says otherwise. */
  readonly streams?: "always" | "by-default";
  readonly reportsStreamedUsageOnRequest?: true;
}

/** Whether a call's route is of this API, of no known one, or of another. Only on its `own` may it reuse a member's name. */
export type ApiFit = "own" | "unknown" | "other";

/** An opening's output figure is only a placeholder. An item of the output is `begun`, and later comes as a `piece`. */
export type EventRole = "opening" | "begun" | "piece" | "closing" | "failing";

/** One form of reply, by how Headgate ends it with an error. */
export interface ReplyShape {
  /** In the form that the API's own SDKs look for in a stream. */
  errorEvent(error: StreamError, sequenceNumber: number): object;
  /** Google's SDK skips an event that has a name, and Anthropic's skips one that has none. */
  readonly namesErrorEvent: boolean;
  /** It streams lines of JSON, even under the type of a single document. */
  readonly isLines?: true;
}

export type StreamError = SdkError & Pick<Problem, "status">;
