import type { Scope } from "../core/limit.ts";
import type { Placement } from "../objects/bindings.ts";
import { Link } from "./link.ts";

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

/** The way to either class that has a ledger, for the methods that both have. */
export type LedgerLink = Link<"HEADGATE_KEY" | "HEADGATE_ORGANIZATION">;

export function ledgerLink({ key, organization }: Links, scope: Scope): LedgerLink {
  return scope === "org" ? organization : key;
}
