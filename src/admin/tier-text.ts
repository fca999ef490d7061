import type { OrganizationResource } from "./resources.ts";

/** An organization's tier and where it comes from, for the console and the CLI. */
export function orgTierText(org: Pick<OrganizationResource, "tier" | "followsKeys" | "keyTiers">): string | null {
  const { tier, followsKeys, keyTiers } = org;
  if (tier === null || !followsKeys) return tier;
  return `${tier}, from its keys${keyTiers.length > 1 ? `, whose tiers differ: ${keyTiers.join(", ")}` : ""}`;
}
