import type { FC } from "hono/jsx";
import type { KeySummary } from "../../admin/resources.ts";
import { limitNoun, nearOnly, partlyBlockedPhrases } from "../../admin/summaries.ts";
import { isListedAs, type State } from "../../core/states.ts";
import type { Tone } from "../diagnosis.ts";
import { Badge, ModeBadge } from "./blocks.tsx";

export const STATE_LABELS: Readonly<Record<State, string>> = {
  active: "Active",
  near: "Near a limit",
  blocked: "Blocked",
  suspended: "Suspended",
  expired: "Expired",
  revoked: "Revoked",
};

const TONES: Partial<Record<State, Tone>> = { active: "good", near: "warn", blocked: "bad", suspended: "warn" };

/** A key or an organization. `state` is `null` if it could not be read. */
type Subject = Partial<Pick<KeySummary, "blockedBy" | "partlyBlockedBy" | "nearLimits" | "limits">> & {
  readonly state: State | null;
};

export const Status: FC<{ of: Subject }> = ({ of: { state, limits = [] } }) => {
  if (state === null) return <Badge tone="warn">Could not be read</Badge>;
  const isObserved = state === "active" && limits.length > 0 && limits.every(({ mode }) => mode === "observe");
  return isObserved ? <ModeBadge mode="observe" /> : <Badge tone={TONES[state]}>{STATE_LABELS[state]}</Badge>;
};

/** With the limits that are the reason. */
export const RowStatus: FC<{ of: Subject }> = ({ of: subject }) => {
  const { state, blockedBy = [], partlyBlockedBy = [], nearLimits = [], limits = [] } = subject;
  const names = state === "blocked" ? blockedBy : state === "near" ? nearOnly({ nearLimits, partlyBlockedBy }) : [];
  const refused = state && isListedAs("active", state) ? partlyBlockedPhrases({ limits, partlyBlockedBy }) : [];
  return (
    <>
      <Status of={subject} />
      {[...names.map((name) => limitNoun({ name })), ...refused].map((reason) => (
        <small class="id">{reason}</small>
      ))}
    </>
  );
};
