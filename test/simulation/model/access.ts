import { CHANGE_MS, type Judged, type Model, TRUST_MS } from "./model.ts";

/** Who gets in: no unknown key, a dead one only briefly, and a live one always, unless it cannot be verified. */
export function checkAccess(model: Model): void {
  for (const exchange of model.history.exchanges) {
    if (exchange.credential.key) continue;
    const isRefused = !exchange.origin && (exchange.response?.limitedBy ?? "auth") === "auth";
    model.expect("access: an unknown key never gets in", isRefused, exchange);
  }

  for (const requests of model.groups(({ credential }) => credential)) {
    for (const request of requests) {
      const sameIsolate = () => requests.filter((other) => other.isolate === request.isolate && other !== request);
      checkRevocation(model, request, sameIsolate);
      checkEnding(model, request);
      if (request.response?.code === "auth_unavailable") checkUnavailable(model, request, sameIsolate());
    }
  }
}

function checkRevocation(model: Model, request: Judged, sameIsolate: () => Judged[]): void {
  const revokedAt = request.key.revoked?.to;
  if (revokedAt === undefined || request.startedAt <= revokedAt) return;
  const { hourly, budget } = request.isolate.rules;
  const isWithin = (at: number, spanMs: number) => at >= model.clock.ago(request, spanMs);

  const isTooSoon = !hourly && !budget && isWithin(revokedAt, CHANGE_MS);
  const isTrusted = () =>
    request.keyFaults.length > 0 &&
    sameIsolate().some(
      ({ startedAt, decidedAt }) => startedAt <= revokedAt && isWithin(Math.min(decidedAt, revokedAt), TRUST_MS),
    );
  const gotIn = request.passedKey || request.origin;
  model.expect(
    "access: a revoked key gets in only in an outage, within its minute",
    !gotIn || isTooSoon || isTrusted(),
    request,
  );
}

function checkEnding(model: Model, request: Judged): void {
  const { ending } = request.credential;
  if (request.response?.code === "invalid_api_key") {
    const mayBeRevoked = request.key.revoked && request.key.revoked.from <= request.decidedAt;
    const mayHaveEnded = ending && request.highestWallMs >= ending.earliestWallMs;
    model.expect("access: only a dead key is told that it is invalid", mayBeRevoked || mayHaveEnded, request);
  }
  if (ending && request.lowestWallMs >= ending.latestWallMs) {
    const lagMs = request.keyFaults.length > 0 ? TRUST_MS : CHANGE_MS;
    const mayNotKnow = ending.toldAt >= model.clock.ago(request, lagMs);
    model.expect("access: an expired or rotated key stays out", !request.passedKey || mayNotKnow, request);
  }
}

function checkUnavailable(model: Model, request: Judged, sameIsolate: Judged[]): void {
  // A request that passed shows that its isolate had verified the key, at most one refresh before.
  const wasVerified = sameIsolate.some(
    (other) =>
      other.passedKey &&
      other.keyFaults.length === 0 &&
      other.decidedAt < request.startedAt &&
      request.decidedAt - other.startedAt < TRUST_MS - CHANGE_MS &&
      !model.clock.hasStepped(other.startedAt - CHANGE_MS, request.decidedAt),
  );
  const isJustified = request.keyFaults.length > 0 && !wasVerified;
  model.expect("access: only an outage, for a key not verified of late, closes the look-up", isJustified, request);
}
