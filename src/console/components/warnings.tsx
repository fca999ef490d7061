import type { FC } from "hono/jsx";
import { conflict } from "../../admin/problems.ts";
import { sha256Hex } from "../../wire/digest.ts";
import type { Problem } from "../../wire/problem.ts";
import type { Form } from "../form.ts";
import { Notice } from "./blocks.tsx";

const SHOWN = "warningsShown";

const unread = conflict("Nothing was changed yet.", "Read the warning. To go ahead, send the form again.");

/** A form says which warnings it showed, so sending it is the answer to those and to no later one. */
export const Warnings: FC<{ of: readonly string[] }> = ({ of: warnings }) => (
  <>
    {warnings.length > 0 && <input type="hidden" name={SHOWN} value={warnings.map(markOf).join()} />}
    {warnings.map((warning) => (
      <Notice tone="warn">{warning}</Notice>
    ))}
  </>
);

export function unreadWarning(sent: Form, warnings: readonly string[]): Problem | undefined {
  return warnings.every((warning) => sent.text(SHOWN)?.includes(markOf(warning))) ? undefined : unread;
}

/** A balance that is in use changes between the form and its sending, and that is no new warning. */
function markOf(warning: string): string {
  return sha256Hex(warning.replace(/[\d,.]/g, ""));
}
