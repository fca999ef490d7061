import { updateKey } from "../../admin/keys.ts";
import { showOrg } from "../../admin/orgs.ts";
import { tierWarnings } from "../../admin/warnings.ts";
import { isProblem } from "../../wire/problem.ts";
import { unreadWarning, Warnings } from "../components/warnings.tsx";
import { textField } from "../setting-fields.ts";
import { keyRoute } from "./for-key.ts";
import { saveEdits } from "./managed-account.ts";
import { doubtAboutOrg, OrgInput } from "./org-field.tsx";

export const movePage = keyRoute("/move", updateKey, async (request, key) => {
  const name = request.sent?.text("org");
  const org = name && (await request.perform(showOrg, {}, name));
  const warnings = org && !isProblem(org) ? tierWarnings(org, key.overrides.tier) : [];
  const form = await saveEdits(request, key, {
    fields: [textField("org", (sent) => sent.text("org") ?? "")],
    own: { org: key.org },
    doubt: (sent) => unreadWarning(sent, warnings) ?? doubtAboutOrg(request, sent),
    onSaved: () => request.confirmAt(key.back[1], "The key is moved."),
  });
  if (form instanceof Response) return form;
  return request.showForm(
    {
      title: "Move the key",
      form,
      back: key.back,
      about:
        "It keeps its secret and its own limits and counts. What it has used of its organization's quotas stays there.",
    },
    <>
      <Warnings of={warnings} />
      <OrgInput form={form} autofocus />
    </>,
  );
});
