import type { Scope } from "../core/limit.ts";
import type { Placement, Runtime } from "../objects/bindings.ts";
import { Link, type Stub } from "./link.ts";

export interface Links {
  readonly bucket: Link<"HEADGATE_BUCKET">;
  readonly key: Link<"HEADGATE_KEY">;
  readonly organization: Link<"HEADGATE_ORGANIZATION">;
  readonly registry: Link<"HEADGATE_REGISTRY">;
  readonly replay: Link<"HEADGATE_REPLAY">;
}

export function createLinks(deadlineMs: number, placement: Placement): Links {
  return {
    bucket: new Link("HEADGATE_BUCKET", deadlineMs, placement),
    key: new Link("HEADGATE_KEY", deadlineMs, placement),
    organization: new Link("HEADGATE_ORGANIZATION", deadlineMs, placement),
    registry: new Link("HEADGATE_REGISTRY", deadlineMs, placement),
    replay: new Link("HEADGATE_REPLAY", deadlineMs, placement),
  };
}

type LedgerStub = Pick<
  Stub<"HEADGATE_KEY">,
  "accept" | "awaitDemand" | "awaitRoom" | "extend" | "post" | "renew" | "standings" | "stopWaiting"
>;

/** The way to either class that has a ledger. */
export interface LedgerLink {
  call<Result>(runtime: Runtime, name: string, invoke: (ledger: LedgerStub) => Promise<Result>): Promise<Result>;
  listen: LedgerLink["call"];
}

export function ledgerLink({ key, organization }: Links, scope: Scope): LedgerLink {
  return scope === "org" ? organization : key;
}
