import { uncompressed } from "../bodies/compression.ts";
import { isEncoded, isEventStream, jsonMembers, withBody } from "../bodies/reply-body.ts";
import { Source } from "../bodies/source.ts";
import { SECOND_MS } from "../core/time.ts";
import type { Incoming } from "../request/incoming.ts";
import { type Problem, sdkError } from "../wire/problem.ts";
import { accountProblem, type ProviderError } from "../wire/provider-problems.ts";
import type { Destination } from "./destination.ts";
import { rewritingErrorLines } from "./error-lines.ts";
import { withoutAccountIds, withoutSecrets } from "./redaction.ts";

const LOGGED_ERROR_CHARS = 1000;
const FAILED_RESPONSE = /^data:\s*\{\s*"type":\s*"response\.failed"/;

/** An origin's answer to a request, with all its headers. */
export interface Exchange {
  readonly incoming: Incoming;
  readonly destination: Destination;
  readonly headers: Headers;
}

/** A provider's event stream with nothing of the operator's account in its errors. Any other reply stays as it is. */
export function screenEvents(exchange: Exchange, answer: Response): Response {
  if (!exchange.destination.isProvider || !isEventStream(answer)) return answer;
  const plain = uncompressed(answer);
  if (!plain.body || isEncoded(plain.headers)) return plain;
  const source = new Source(plain.body, exchange.incoming.policy.settings.originTimeoutSeconds * SECOND_MS);
  const chunks = rewritingErrorLines(source, (line) => screenEvent(exchange, line));
  const rewritten = source.toStream(async () => (await chunks.next()).value);
  return withBody(plain, rewritten);
}

/** The operator is told what the customer is not. */
export function refusalFor({ incoming, destination, headers }: Exchange, error: ProviderError): Problem | undefined {
  const problem = destination.isProvider ? accountProblem(error) : undefined;
  if (!problem) return undefined;
  const said = withoutSecrets(fromLatin1(error.text), destination.secrets);
  incoming.journal.note("error", {
    event: problem.code,
    control: "gateway",
    origin: destination.thirdParty?.name,
    providerStatus: error.status,
    providerRequestId: headers.get("x-request-id") ?? headers.get("request-id") ?? undefined,
    detail: said.replace(/\s+/g, " ").slice(0, LOGGED_ERROR_CHARS),
  });
  return problem;
}

export function redacted({ destination, headers }: Exchange, text: string): string {
  const safe = withoutSecrets(text, destination.secrets);
  return destination.isProvider ? withoutAccountIds(safe, headers) : safe;
}

/** An event keeps its place and its other members, such as usage. Only its error changes. */
function screenEvent(exchange: Exchange, line: string): string {
  const event = jsonMembers(fromLatin1(line.slice("data:".length))) ?? {};
  const holder = event.type === "response.failed" ? Object(event.response) : event;
  const error = holder.error ?? (event.type === "error" ? event : undefined);
  // A failed response that was too long to hold comes as its start, where its error is.
  if (!error) return FAILED_RESPONSE.test(line) ? redacted(exchange, line) : line;
  const status = typeof error.code === "number" ? error.code : undefined;
  const problem = refusalFor(exchange, { status, text: toLatin1(JSON.stringify(error)) });
  if (!problem) return redacted(exchange, line);

  const { type, message } = sdkError(problem);
  // Clients decide by the provider's own code whether to wait and try again.
  const code = status ? problem.status : (problem.status === 429 && error.code) || problem.code;
  holder.error = { type, code, message };
  // OpenAI's event may have the error's members at its top level too.
  if ("message" in event) Object.assign(event, { code, message });
  return toLatin1(`data: ${JSON.stringify(event)}`);
}

/** Errors are handled as their bytes, one character to each. These turn such bytes into the text that they spell, and back. */
const fromLatin1 = (bytes: string): string => Buffer.from(bytes, "latin1").toString();
const toLatin1 = (text: string): string => Buffer.from(text).toString("latin1");
