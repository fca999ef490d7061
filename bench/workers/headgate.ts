import type { Hono } from "hono";
import shipped from "../../headgate.config.ts";
import { createGateway, definePolicy, headgate, type Policy } from "../../src/index.ts";
import { CALM, type Load } from "../loads.ts";
import { appBehind } from "./app.ts";

export { Bucket, Key, Organization, Registry, Replay } from "../../src/index.ts";

// Opening 200 databases at once can take longer than the usual deadline, and a run that fails open is void.
const outage = { deadlineMs: 10_000 };

export function bucketApp({ burst, perMinute, headStart }: Load): Hono {
  const { brand, docsUrl, errorsUrl } = shipped;
  const routes = headStart ? [{ route: "POST /v1/things", cost: headStart }] : [];
  const families = { default: { burst, perMinute, routes } };
  return appBehind(headgate({ brand, docsUrl, errorsUrl, auth: "passthrough", families, outage }));
}

/** The shipped policy, with limits that the benchmark cannot reach. */
const everyControl = definePolicy({
  ...shipped,
  families: {
    ...shipped.families,
    reads: { burst: CALM.burst, perMinute: CALM.perMinute, routes: ["GET /*"] },
    default: { burst: CALM.burst, perMinute: CALM.perMinute },
  },
  hourly: { limit: 1_000_000 },
  tiers: {},
  outage,
});

export function everyControlApp(): Hono {
  return appBehind(headgate(everyControl));
}

export function everyControlGateway(scopes?: Policy["scopes"]): ReturnType<typeof createGateway> {
  return createGateway({ ...everyControl, scopes });
}
