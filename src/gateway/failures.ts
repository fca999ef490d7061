import { uncompressed } from "../bodies/compression.ts";
import { isJson, withBody } from "../bodies/reply-body.ts";
import { Source } from "../bodies/source.ts";
import { SECOND_MS } from "../core/time.ts";
import { totalTokens } from "../core/usage.ts";
import { ReplyMeter } from "../metering/meter.ts";
import type { Failure, Outgoing, Reply } from "../pipeline/origin.ts";
import { STATED_HEADERS } from "../settlement/stated.ts";
import type { Destination } from "./destination.ts";
import { redacted, refusalFor } from "./third-party-errors.ts";

/** How much of an error is read before it is passed on. Only one that quotes its request is longer. */
const READ_ERROR_BYTES = 32 * 2 ** 10;

/** An error's body comes with its headers. One that does not must not hold up the next origin for long. */
const ERROR_SILENCE_MS = 5 * SECOND_MS;

/** A provider does not have the model, or the reasoning in the request was encrypted for another account. */
const NOT_FOR_IT =
  /"code":\s*"(?:model_not_found|invalid_encrypted_content)"|"not_found_error",\s*"message":\s*"model: /;

/**
 * The reply for an answer of 400 or above, with nothing of the operator's account in it. One that reports usage is
 * charged, and so is no failure.
 */
export async function errorReply(outgoing: Outgoing, destination: Destination, answer: Response): Promise<Reply> {
  const { incoming, stated, isOneOfSeveral } = outgoing;
  const { status, headers } = answer;
  // The errors of a third party that sells no models are its API's own words, and only these can quote a key.
  const isScreened = destination.isProvider || (destination.secrets.length > 0 && (status === 401 || status === 403));
  const statesCost = stated && (headers.has(STATED_HEADERS.tokens) || headers.has(STATED_HEADERS.usd));
  const mayFail = isOneOfSeveral && !statesCost;
  if (!isScreened && !(mayFail && failureOf(status, destination))) return { outcome: "answered", response: answer };

  const plain = uncompressed(answer);
  const silenceMs = isScreened ? incoming.policy.settings.originTimeoutSeconds * SECOND_MS : ERROR_SILENCE_MS;
  const source = plain.body && new Source(plain.body, silenceMs);
  const { text, isWhole } = await readStart(source);
  const exchange = { incoming, destination, headers };
  const problem = refusalFor(exchange, { status, headers, text });
  if (problem) {
    source?.stop(problem);
    // A provider that refuses the account does not run the call.
    return { outcome: "unreached", problem, withheld: answer, failure: problem.status === 429 ? "down" : "closed" };
  }

  const start = Buffer.from(isScreened ? redacted(exchange, text) : text, "latin1");
  source?.unread(start);
  const response = source ? withBody(plain, isWhole ? start : source.toStream()) : plain;
  const failure = mayFail ? failureOf(status, destination, text) : undefined;
  // Usage comes last, so the part that was not read may have it.
  const mayHaveUsage = failure && stated && (reportsUsage(start) || (isJson(plain) && text.length >= READ_ERROR_BYTES));
  return { outcome: "answered", response, failure: mayHaveUsage ? undefined : failure };
}

/** In Latin-1, so that it can be put back byte for byte. A body that breaks here breaks again for its next reader. */
async function readStart(source: Source | null): Promise<{ text: string; isWhole: boolean }> {
  let text = "";
  while (text.length < READ_ERROR_BYTES) {
    const chunk = await source?.read().catch(() => null);
    if (!chunk) return { text, isWhole: chunk !== null };
    text += Buffer.from(chunk).toString("latin1");
  }
  return { text, isWhole: false };
}

function failureOf(status: number, { secrets }: Destination, text = ""): Failure | undefined {
  // An origin that is sent no secret of the operator's can only be refusing the customer.
  if (status === 401 || status === 402) return secrets.length > 0 ? "closed" : "declined";
  if (status === 429 || status >= 500) return "down";
  return (status === 400 || status === 404) && NOT_FOR_IT.test(text) ? "declined" : undefined;
}

function reportsUsage(bytes: Uint8Array): boolean {
  const meter = new ReplyMeter({ contentType: null, api: undefined, hidesUsageEvent: false });
  meter.push(bytes);
  meter.end();
  return totalTokens(meter.reading().usage ?? []) > 0;
}
