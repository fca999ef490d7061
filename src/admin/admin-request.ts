import type { Context } from "hono";
import { CUSTOMER_CALLS_A_MINUTE } from "../core/customer-calls.ts";
import { REGISTRY_NAME } from "../core/names.ts";
import { SECOND_MS } from "../core/time.ts";
import type { Bindings, Runtime } from "../objects/bindings.ts";
import { waitUntilOf } from "../rpc/execution.ts";
import type { Stub } from "../rpc/link.ts";
import { createLinks, type Links } from "../rpc/links.ts";
import type { LivePolicy } from "../rpc/live-policy.ts";
import { tooManyAttempts, tooManyCalls } from "./problems.ts";
import { Throttle, WRONG_GUESSES_A_MINUTE } from "./throttle.ts";

/** An operator would rather wait than wonder whether a change was made. */
const OBJECT_DEADLINE_MS = 15 * SECOND_MS;

/** What the admin API, the console and the customers' page share in one isolate. */
export class AdminServices {
  readonly live: LivePolicy;
  readonly links: Links;
  readonly wrongTokens = new Throttle(WRONG_GUESSES_A_MINUTE, tooManyAttempts);
  /** Counted before an object is asked whose a customer's credential is, so that refused calls cannot flood it either. */
  readonly lookUps = new Throttle(CUSTOMER_CALLS_A_MINUTE.reads + CUSTOMER_CALLS_A_MINUTE.changes, tooManyCalls);
  /** Once the Registry has heard from every key of an earlier release, it never waits for one again. */
  isUpgraded = false;

  constructor(live: LivePolicy) {
    this.live = live;
    this.links = createLinks(OBJECT_DEADLINE_MS, live.file.settings.objects);
  }
}

/** A request to any of those, whoever sent it, and its way to the objects. */
export class AdminRequest implements Runtime {
  readonly services: AdminServices;
  readonly context: Context;
  readonly live: LivePolicy;
  readonly url: URL;
  readonly env: Bindings;
  readonly waitUntil: Runtime["waitUntil"];

  constructor(services: AdminServices, context: Context) {
    this.services = services;
    this.context = context;
    this.live = services.live;
    this.url = new URL(context.req.url);
    this.env = context.env;
    this.waitUntil = waitUntilOf(context);
  }

  /** An operator sees at once a change that it made through another isolate. A customer sees what its requests meet. */
  async hearSettings({ org }: { readonly org?: string }): Promise<void> {
    const asker = { env: this.env, request: this.context.req.raw, waitUntil: this.waitUntil };
    await (org === undefined ? this.live.refresh(asker) : this.live.keepFresh(asker));
  }

  key<Result>(id: string, invoke: (key: Stub<"HEADGATE_KEY">) => Promise<Result>): Promise<Result> {
    return this.services.links.key.call(this, id, invoke);
  }

  bucket<Result>(name: string, invoke: (bucket: Stub<"HEADGATE_BUCKET">) => Promise<Result>): Promise<Result> {
    return this.services.links.bucket.call(this, name, invoke);
  }

  org<Result>(org: string, invoke: (organization: Stub<"HEADGATE_ORGANIZATION">) => Promise<Result>): Promise<Result> {
    return this.services.links.organization.call(this, org, invoke);
  }

  registry<Result>(invoke: (registry: Stub<"HEADGATE_REGISTRY">) => Promise<Result>): Promise<Result> {
    return this.services.links.registry.call(this, REGISTRY_NAME, invoke);
  }
}
