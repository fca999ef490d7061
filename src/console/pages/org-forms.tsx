import { ERASURE_EFFECTS, eraseOrg } from "../../admin/accounts/erase.ts";
import { listKeys } from "../../admin/accounts/lists.ts";
import { replaceWebhooks } from "../../admin/accounts/orgs.ts";
import { createPortalLink, LINK_MINUTES } from "../../admin/accounts/portal-links.ts";
import { invalidField } from "../../admin/problems.ts";
import { erasureWarnings } from "../../admin/wording/warnings.ts";
import { doubtAboutIds, idText, parseItems } from "../../core/typed-list.ts";
import { isProblem } from "../../wire/problem.ts";
import { Copyable } from "../components/blocks.tsx";
import { Checkbox, Input, TextArea } from "../components/forms.tsx";
import { editForm, Form } from "../form.ts";
import { FormView, formPage, SAVED } from "../form-page.tsx";
import type { PageResult } from "../page-request.ts";
import { PATHS } from "../paths.ts";
import { outOfDate } from "../problems.ts";
import { orgRoute } from "./accounts.tsx";

/** The forms that only an organization has. */

const ERASURE_UNDER_WAY =
  "The organization's keys no longer work. The erasure goes on by itself, and the audit log will show its end.";

export const eraseOrgPage = orgRoute("/erase", eraseOrg, async (request, org) => {
  // An earlier release took names with characters that nobody can type.
  const name = org.id.replace(/\p{Cc}/gu, "").trim() || undefined;
  return formPage(request, {
    title: "Erase the organization",
    back: org.back,
    isQuestion: true,
    isDangerous: true,
    warnings: erasureWarnings(org, await request.need(listKeys, { org: org.id, limit: "100" })),
    async act(sent) {
      if (sent.text("org") !== name) return invalidField("org", "must be typed exactly as it is shown");
      const { isDone } = await request.need(eraseOrg);
      return request.confirmAt(PATHS.orgs, isDone ? "The organization is erased." : ERASURE_UNDER_WAY);
    },
    fields: [
      <bdi class="name">{org.id}</bdi>,
      ERASURE_EFFECTS.map((effect) => <p>{effect}</p>),
      <Input
        name="org"
        label="Its name"
        hint="Type it to confirm. This cannot be undone."
        required={!!name}
        autofocus
      />,
    ],
  });
});

export const portalLinkPage = orgRoute("/portal-link", createPortalLink, (request, { back }) => {
  const about = `See what the customer sees, or send them there. A link works once, within ${LINK_MINUTES} minutes.`;
  const look = { title: "Customer's page", back, about, submit: "Make a link" };
  const fields = [
    <Input name="name" label="Name" hint="Who it is for, as the audit log will call them." required />,
    <Checkbox name="canManageKeys" label="May make, rotate and revoke keys" />,
  ];
  const act = async (sent: Form): Promise<PageResult> => {
    const input = { name: sent.text("name"), canManageKeys: sent.text("canManageKeys") !== undefined };
    const { url } = await request.need(createPortalLink, input);
    return (
      <FormView {...look} form={sent}>
        <Copyable id="link" title="The link" label="Copy link" text={url} />
        <a href={url}>Open it</a>
        {fields}
      </FormView>
    );
  };
  return formPage(request, { ...look, fresh: new Form({ name: request.identity.name }), act, fields });
});

export const webhooksPage = orgRoute("/webhooks", replaceWebhooks, (request, { webhookIds: present, back }) => {
  const fresh = editForm({ ids: linesOf(present) });
  return formPage(request, {
    title: "Webhook endpoints",
    back,
    about:
      "Your origin owns the endpoints, and Headgate only counts them. Correct the list if some were made or removed elsewhere.",
    submit: "Replace the list",
    fresh,
    async act(sent) {
      const doubt = doubtAboutIds(sent.text("ids") ?? "");
      if (doubt) return invalidField("ids", doubt);
      const [ids, replaces] = [parseItems(sent.text("ids") ?? ""), parseItems(sent.original("ids") ?? "")];
      const result = await request.perform(replaceWebhooks, { ids, replaces });
      if (!isProblem(result)) return request.confirmAt(back[1], SAVED);
      if (result.code !== "conflict") return result;
      const fault = { field: "ids", message: "now shows the present endpoints, with your edits" };
      return new Form({ ...fresh.values, ids: linesOf(merged(ids, replaces, present)) }, outOfDate([fault]));
    },
    fields: [
      <TextArea name="ids" label="The list" hint="The endpoints' ids, one on each line or with commas between them." />,
    ],
  });
});

function linesOf(ids: readonly string[]): string {
  return ids.map(idText).join("\n");
}

/** The present list, with the lines that the operator added to the one `shown` and without those that they took out. */
function merged(typed: readonly string[], shown: readonly string[], present: readonly string[]): string[] {
  const [isTyped, isShown] = [new Set(typed), new Set(shown)];
  const kept = present.filter((id) => isTyped.has(id) || !isShown.has(id));
  return [...new Set([...kept, ...typed.filter((id) => !isShown.has(id))])];
}
