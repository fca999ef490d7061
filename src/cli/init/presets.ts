import { readOwnFile } from "./own-package.ts";

interface Preset {
  /** The variables that `--origin` sets. */
  readonly originVariables: readonly string[];
  /** Whether the policy has nowhere to send a request without them. */
  readonly needsOrigin: boolean;
  /** The secrets that the policy names. */
  readonly secrets: readonly string[];
}

export const PRESETS = {
  rest: { originVariables: ["ORIGIN_URL"], needsOrigin: true, secrets: [] },
  metered: { originVariables: ["ORIGIN_URL"], needsOrigin: true, secrets: [] },
  llm: {
    originVariables: ["OPENAI_URL", "ANTHROPIC_URL"],
    needsOrigin: false,
    secrets: ["OPENAI_API_KEY", "ANTHROPIC_API_KEY"],
  },
} satisfies Record<string, Preset>;

export type PresetName = keyof typeof PRESETS;

export function starterPolicy(preset: PresetName): string {
  return readOwnFile(`examples/${preset}/headgate.config.ts`);
}
