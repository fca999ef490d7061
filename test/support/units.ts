import { openKey } from "./keys.ts";
import { storedObject } from "./storage.ts";

export const UNITS = {
  search: { each: 5, routes: ["POST /v1/search"] },
  rows: { most: 100, routes: ["POST /v1/exports"] },
  free: { each: 0, routes: ["GET /v1/me"] },
  default: { each: 1 },
};

export const credits = (units, more) => ({ credits: { per: "org", units, every: "month", ...more } });

/** Answers with the `status` of the query, and states its `units`. */
export function askedOrigin(request) {
  const query = new URL(request.url).searchParams;
  const headers = query.has("units") ? { "x-headgate-units": query.get("units") } : {};
  return Response.json({}, { status: Number(query.get("status") ?? 200), headers });
}

/** A key of a REST API that is sold by `UNITS`. */
export async function openUnits(quotas, { policy, origin = askedOrigin, ...fields } = {}) {
  const bare = { hourly: undefined, budget: undefined, idempotency: undefined };
  const key = await openKey({ policy: { ...bare, units: UNITS, quotas, ...policy }, origin, ...fields });
  const orgObject = storedObject("HEADGATE_ORGANIZATION", key.org);
  const keyObject = storedObject("HEADGATE_KEY", key.id);
  return {
    ...key,
    orgObject,
    keyObject,
    search: (query = "", init) => key.fetch(`/v1/search${query}`, { method: "POST", ...init }),
    export: (query = "", init) => key.fetch(`/v1/exports${query}`, { method: "POST", ...init }),
    quota: async (name = "credits") => (await key.inspect()).quotas[name],
    today: async () => (await keyObject.stub().usage(0)).at(-1)?.[1],
    receiptOf: (response) => key.admin("GET", `/receipts/${response.headers.get("x-acme-receipt")}`),
  };
}

/** What is left of a quota by a reply's headers. */
export const leftOf = (response, name = "credits") =>
  Number(new RegExp(`"${name}";r=(\\d+)`).exec(response.headers.get("ratelimit"))?.[1]);
