import { ERASURE_EFFECTS, eraseOrg } from "../../admin/erase.ts";
import { listKeys } from "../../admin/lists.ts";
import { invalidInput } from "../../admin/problems.ts";
import { erasureWarnings } from "../../admin/warnings.ts";
import { isProblem } from "../../wire/problem.ts";
import { Input } from "../components/fields.tsx";
import { unreadWarning, Warnings } from "../components/warnings.tsx";
import { PATHS } from "../paths.ts";
import { orgRoute } from "./for-org.tsx";

const UNDER_WAY =
  "The organization's keys no longer work. The erasure goes on by itself, and the audit log will show its end.";

const notTheName = invalidInput([{ field: "org", message: "must be typed exactly as it is shown" }]);

export const eraseOrgPage = orgRoute("/erase", eraseOrg, async (request, org) => {
  const { sent, subject } = request;
  const keys = await request.perform(listKeys, { org: subject, limit: "100" });
  if (isProblem(keys)) return request.fail(keys);
  const warnings = erasureWarnings(org, keys);
  // An earlier release took names with characters that nobody can type.
  const name = subject.replace(/\p{Cc}/gu, "").trim() || undefined;
  const result =
    sent &&
    (sent.text("org") === name ? (unreadWarning(sent, warnings) ?? (await request.perform(eraseOrg))) : notTheName);
  if (result && !isProblem(result))
    return request.confirmAt(PATHS.orgs, result.isDone ? "The organization is erased." : UNDER_WAY);

  const form = request.form(result);
  return request.showForm(
    { title: "Erase the organization", form, back: org.back, isQuestion: true, isDangerous: true },
    <>
      <p>
        <bdi class="name">{subject}</bdi>
      </p>
      <Warnings of={warnings} />
      {ERASURE_EFFECTS.map((effect) => (
        <p>{effect}</p>
      ))}
      <Input
        form={form}
        name="org"
        label="Its name"
        hint="Type it to confirm. This cannot be undone."
        required={name !== undefined}
        autofocus
      />
    </>,
  );
});
