import { wasHeard } from "./charges.ts";
import { DAY_MS } from "./clock.ts";
import { mayBeOpen, openSpans } from "./leases.ts";
import type { Judged, Model } from "./model.ts";

/** Each request with an `Idempotency-Key` is held against the others that its API key sent with the same one. */
export function checkIdempotency(model: Model): void {
  for (const requests of model.groups(({ key, idempotencyKey }) => idempotencyKey && `${key.id} ${idempotencyKey}`)) {
    if (!requests[0].idempotencyKey) continue;
    for (const request of requests) {
      const others = requests.filter((other) => other !== request && other.startedAt <= request.answeredAt);
      if (request.origin) checkRun(model, request, others);
      else
        checkRepeat(
          model,
          request,
          others.filter((other) => mayBeRemembered(model, other, request)),
        );
    }
  }
}

function checkRun(model: Model, request: Judged, others: Judged[]): void {
  const earlier = others.find(
    (other) =>
      other.origin &&
      other.decidedAt <= request.decidedAt &&
      !(mayRunAgain(other) && (other.origin.answeredAt as number) <= request.decidedAt) &&
      model.clock.mostElapsed(other.startedAt, request.decidedAt) < DAY_MS,
  );
  model.expect(
    "idempotency: a call runs at most once",
    !earlier,
    request,
    () => `request ${earlier?.id} ran before it`,
  );
}

function checkRepeat(model: Model, request: Judged, others: Judged[]): void {
  const { response } = request;
  const same = others.filter(({ body }) => body === request.body);
  const mayBeInFlight = (other: Judged) => mayBeOpen(openSpans(model, other, "Replay"), request);

  if (response?.headers.has("idempotent-replayed")) {
    const isFirstAnswer = ({ origin, script }: Judged) =>
      origin?.body && script.status === response.status && (response.text ?? origin.body) === origin.body;
    model.expect("idempotency: a replay is the first call's answer", same.some(isFirstAnswer), request);
    model.expect("idempotency: a replay holds no tokens", !request.leases.Key, request);
  } else if (response?.code === "idempotency_key_in_flight") {
    model.expect("idempotency: in flight only while another call is", same.some(mayBeInFlight), request);
  } else if (response?.code === "idempotency_key_reused") {
    const holdsKey = (other: Judged) => mayBeInFlight(other) || mayStayClaimed(model, other);
    const isReused = others.some((other) => other.body !== request.body && holdsKey(other));
    model.expect("idempotency: reused only if another body has the key", isReused, request);
  } else if (response?.code === "idempotency_result_unavailable") {
    const isLost = same.some((other) => mayBeUnknown(model, other));
    model.expect("idempotency: unavailable only if the outcome was lost", isLost, request);
  }
}

function mayBeRemembered({ clock }: Model, first: Judged, repeat: Judged): boolean {
  const claimedAt = first.leases.Replay?.rows.find(({ state }) => state === "open")?.at;
  return claimedAt !== undefined && clock.leastElapsed(claimedAt, repeat.startedAt, repeat.answeredAt) <= DAY_MS;
}

function mayRunAgain({ origin, script }: Judged): boolean {
  return origin?.answeredAt !== undefined && (script.status === 429 || script.status >= 500);
}

function mayStayClaimed(model: Model, request: Judged): boolean {
  return (request.origin !== undefined && !mayRunAgain(request)) || mayBeUnknown(model, request);
}

function mayBeUnknown(model: Model, request: Judged): boolean {
  if (model.wasDisturbed(request, "Replay") || model.clock.hasStepped(request.startedAt, request.endedAt)) return true;
  const { origin } = request;
  if (!origin) return false;
  return !wasHeard(request, mayRunAgain(request) ? origin.answeredAt : origin.completedAt);
}
