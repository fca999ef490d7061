import { replaceWebhooks } from "../../admin/orgs.ts";
import { invalidInput } from "../../admin/problems.ts";
import { doubtAboutIds, idText, parseItems } from "../../core/typed-list.ts";
import { isProblem } from "../../wire/problem.ts";
import { TextArea } from "../components/fields.tsx";
import { editForm, Form } from "../form.ts";
import { orgPath } from "../paths.ts";
import { outOfDate } from "../problems.ts";
import { orgRoute } from "./for-org.tsx";
import { SAVED } from "./managed-account.ts";

export const webhooksPage = orgRoute("/webhooks", replaceWebhooks, async (request, { webhookIds: present }) => {
  const { sent, subject } = request;
  const typed = sent?.text("ids") ?? "";
  const lists = sent && { ids: parseItems(typed), replaces: parseItems(sent.original("ids") ?? "") };
  const message = doubtAboutIds(typed);
  const result = message
    ? invalidInput([{ field: "ids", message }])
    : lists && (await request.perform(replaceWebhooks, lists));
  if (result && !isProblem(result)) return request.confirmAt(orgPath(subject), SAVED);

  const form =
    lists && result?.code === "conflict"
      ? merged(lists.ids, lists.replaces, present)
      : request.form(result, editForm({ ids: linesOf(present) }));
  return request.showForm(
    {
      title: "Webhook endpoints",
      form,
      back: [subject, orgPath(subject)],
      about:
        "Your origin owns the endpoints, and Headgate only counts them. Correct the list if some were made or removed elsewhere.",
      submit: "Replace the list",
    },
    <TextArea
      form={form}
      name="ids"
      label="The list"
      hint="The endpoints' ids, one on each line or with commas between them."
    />,
  );
});

function linesOf(ids: readonly string[]): string {
  return ids.map(idText).join("\n");
}

/** The present list, with the lines that the operator added to the one `shown` and without those that they took out. */
function merged(typed: readonly string[], shown: readonly string[], present: readonly string[]): Form {
  const [isTyped, isShown] = [new Set(typed), new Set(shown)];
  const kept = present.filter((id) => isTyped.has(id) || !isShown.has(id));
  const ids = new Set([...kept, ...typed.filter((id) => !isShown.has(id))]);
  const fault = { field: "ids", message: "now shows the present endpoints, with your edits" };
  return new Form({ ...editForm({ ids: linesOf(present) }).values, ids: linesOf([...ids]) }, outOfDate([fault]));
}
