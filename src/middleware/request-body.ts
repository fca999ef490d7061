import { MINUTE_MS } from "../core/time.ts";
import { type CallPlan, planCall } from "../metering/call-plan.ts";
import { hasOutput } from "../metering/dialects.ts";
import type { Routes } from "../policy/routes.ts";
import type { Reading, Target } from "../policy/target.ts";
import { isProblem, type Problem } from "../wire/problem.ts";
import { busy, requestTooLarge, unreadableBody } from "../wire/problems.ts";
import type { Call } from "./call.ts";
import { collect } from "./collect.ts";

/** A stalled upload must not keep its share of the isolate's memory. */
const UPLOAD_DEADLINE_MS = 2 * MINUTE_MS;

/** Earlier middleware or the auth function may have read the body, and then Hono has kept it. */
export async function bodyStream({ request, context }: Call): Promise<ReadableStream<Uint8Array> | null> {
  return request.bodyUsed ? new Response(await context.req.arrayBuffer()).body : request.body;
}

/** Reads the request's body, once for all the controls that need it. */
export async function readBody(call: Call): Promise<Uint8Array | Problem> {
  if (call.body) return call.body;
  const { request } = call;
  const body = await bodyStream(call);
  if (!body) return new Uint8Array();

  const maxBytes = call.gate.policy.settings.maxRequestBytes;
  const expectedBytes = Number(request.headers.get("content-length")) || 0;
  const deadline = new AbortController();
  const timer = setTimeout(() => deadline.abort(), UPLOAD_DEADLINE_MS);
  const collected = await collect(body, {
    purpose: "request",
    maxBytes,
    expectedBytes,
    share: call.shareBuffers(),
    stop: deadline.signal,
  });
  clearTimeout(timer);

  if (collected.failure === "too-large") return requestTooLarge(maxBytes);
  if (collected.failure === "busy") return busy;
  if (collected.failure) return unreadableBody("The request's body broke off, or took more than two minutes.");
  call.body = collected.bytes;
  return call.body;
}

/** Reads the request's body as a call to a model. */
export async function readPlan(call: Call): Promise<CallPlan | Problem> {
  const body = await readBody(call);
  if (isProblem(body)) return body;
  const { metered } = call.gate.policy.routes;
  call.plan ??= planCall({ api: metered.match(call.target)?.value.api, path: plannedPath(metered, call.target), body });
  return call.plan;
}

/** The reading that the origin would run as a metered call. Having no output is a privilege, so one with output wins. */
function plannedPath(metered: Routes["metered"], target: Target): string {
  const isMetered = (reading: Reading): boolean =>
    metered.match({ ...target, readings: [reading], suffixless: [] }) !== undefined;
  const matching = [target.readings.filter(isMetered), target.suffixless.filter(isMetered)].find(
    ({ length }) => length > 0,
  );
  const paths = (matching ?? target.readings).map(({ path }) => path);
  return paths.findLast(hasOutput) ?? paths.at(-1) ?? "";
}
