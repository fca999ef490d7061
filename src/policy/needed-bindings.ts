import type { CompiledPolicy } from "./compile.ts";

type NeededBinding = `HEADGATE_${"BUCKET" | "KEY" | "ORGANIZATION" | "REPLAY"}`;

/** The Durable Objects without which a policy cannot be enforced. */
export function neededBindings({ settings, rules }: CompiledPolicy): NeededBinding[] {
  const { auth, families, streams, webhooks, idempotency, scopes, units } = settings;
  const isNeeded = {
    HEADGATE_BUCKET: families,
    HEADGATE_KEY: auth === "managed" || scopes || units || rules.limits.length > 0,
    HEADGATE_ORGANIZATION: streams || webhooks || rules.limits.some(({ scope }) => scope === "org"),
    HEADGATE_REPLAY: idempotency,
  };
  return (Object.keys(isNeeded) as NeededBinding[]).filter((binding) => isNeeded[binding]);
}
