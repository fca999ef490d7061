import type { FC } from "hono/jsx";
import { randomHex } from "../../wire/digest.ts";
import type { Form } from "../form.ts";
import { ISSUE_MARK } from "../page-request.tsx";

/** What the forms that issue a key or an admin token share. */

/** A secret is shown in the answer to the POST, which a reload sends again. After a refusal, sending the form is a new choice. */
export const IssueMark: FC<{ form: Form }> = ({ form }) => (
  <>
    <input type="hidden" name={ISSUE_MARK} value={(!form.problem && form.text(ISSUE_MARK)) || randomHex(16)} />
    {form.problem?.code === "already_issued" && <p>To issue another, send the form again.</p>}
  </>
);

/** The script reveals the button. Without it, one click selects the text. */
export const Copyable: FC<{ id: string; title: string; label: string; text: string }> = ({
  id,
  title,
  label,
  text,
}) => (
  <div class="copyable">
    <div class="card-top">
      <h2>{title}</h2>
      <button type="button" data-copies={id} aria-live="polite" hidden>
        {label}
      </button>
    </div>
    <pre id={id}>{text}</pre>
  </div>
);
