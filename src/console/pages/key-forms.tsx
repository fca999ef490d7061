import type { FC } from "hono/jsx";
import { createKey, keyRevoked, notManaged, rotateKey, updateKey } from "../../admin/accounts/keys.ts";
import { listKeys } from "../../admin/accounts/lists.ts";
import { showOrg } from "../../admin/accounts/orgs.ts";
import { invalidField } from "../../admin/problems.ts";
import type { IssuedKey, KeySummary } from "../../admin/resources.ts";
import { newKeyWarnings, secretWarnings, tierWarnings } from "../../admin/wording/warnings.ts";
import { DAY_MS, HOUR_MS, SECOND_MS } from "../../core/time.ts";
import { termsOfTier } from "../../policy/allowances.ts";
import { healthPathOf } from "../../policy/schema.ts";
import type { Problem } from "../../wire/problem.ts";
import { Copyable, Fold, Notice } from "../components/blocks.tsx";
import { Hidden, Input, Select, useForm } from "../components/forms.tsx";
import { SecretPage } from "../components/layout.tsx";
import { SettingInputs, TierSelect } from "../components/limit-fields.tsx";
import { Anchor } from "../components/links.tsx";
import { namesNear } from "../components/org-names.tsx";
import { Form } from "../form.ts";
import { editing, formPage, SAVED } from "../form-page.tsx";
import type { PageHandler, PageRequest, PageResult } from "../page-request.ts";
import { keyPath, PATHS } from "../paths.ts";
import { pageNotFound } from "../problems.ts";
import { doubtAboutBoxes, editsIn, inputNames, settingFields, textField } from "../setting-fields.ts";
import { keyRoute, TO_KEYS } from "./accounts.tsx";

/** The forms that only a key has. */

/** Holds the name that was asked about, so that sending it again is the answer. */
const DOUBTED = "doubtedOrg";

const OWN_FIELDS = [
  textField("name", (form) => form.text("name") ?? ""),
  textField("tier"),
  textField("expiresAt", (form) => form.time("expiresAt")),
];

const GRACES = [
  [DAY_MS, "In 24 hours"],
  [HOUR_MS, "In an hour"],
  [7 * DAY_MS, "In 7 days"],
  [30 * DAY_MS, "In 30 days"],
  [0, "At once: it has leaked"],
] as const;

export const newKeyPage: PageHandler = async (request) => {
  const { policy, query } = request;
  if (policy.settings.auth !== "managed") return pageNotFound;
  // What an empty field comes to depends on the organization and the tier, which are yet to be chosen.
  const usable = settingFields(policy, "newKey", termsOfTier(policy, undefined));
  const fields = usable.map(({ placeholder: _, ...field }) => field);
  const typed = request.typed ?? new Form({ org: query.text("org") });
  const [name, org] = [typed.text("name"), typed.text("org")];
  const known = org && (await request.tryRead(showOrg, {}, org));
  const twin = name && org && (await twinOf(request, name, org));
  const own = { tier: typed.text("tier"), ...editsIn(typed, fields) };
  const ofTwin = `A key named “${name}” was issued to this organization in the last hour. If its secret is lost, rotate it.`;
  const hasMore = [...fields.flatMap(inputNames), "expiresAt"].some((field) => typed.text(field));
  return formPage(request, {
    title: "Create a key",
    back: TO_KEYS,
    submit: "Create the key",
    issuesSecret: true,
    fresh: typed,
    warnings: [...(known ? newKeyWarnings(known, own) : []), ...(twin ? [ofTwin] : [])],
    async act(sent) {
      const doubt = doubtAboutBoxes(sent, fields) ?? (await doubtAboutOrg(request, sent));
      const input = { name, org, ...own, expiresAt: sent.time("expiresAt") };
      return doubt ?? issuedPage(request, "Key created", await request.need(createKey, input));
    },
    fields: [
      twin && <a href={keyPath(twin.id)}>Open the key that was issued</a>,
      <NameInput />,
      <OrgInput />,
      <TierSelect unset="None of its own" />,
      <Fold summary="Its own limits and expiry" isOpen={hasMore}>
        <p class="muted">An empty field follows the organization, the tier or the policy.</p>
        <SettingInputs fields={fields}>
          <ExpiryInput />
        </SettingInputs>
      </Fold>,
    ],
  });
};

export const NameInput: FC = () => (
  <Input name="name" label="Name" hint="For you to find it by, such as “Production”." required autofocus />
);

const ExpiryInput: FC = () => (
  <Input name="expiresAt" type="datetime-local" label="Expiry" hint="In UTC. Empty is never." />
);

export const editKeyPage = keyRoute("/edit", updateKey, (request, key) => {
  const fields = settingFields(request.policy, "keyPatch", key.inherited);
  const own = { ...key.overrides, name: key.name, expiresAt: key.expiresAt?.slice(0, "2027-01-31T00:00".length) };
  return formPage(request, {
    title: "Edit limits",
    back: key.back,
    about: "An empty field follows the organization, the tier or the policy, whose number it shows in grey.",
    submit: "Save",
    ...editing(request, key, [...OWN_FIELDS, ...fields], own, async (patch, sent) => {
      if (sent.isChanged("expiresAt") && Date.parse(sent.time("expiresAt") ?? "") <= Date.now())
        return invalidField("expiresAt", "must be in the future, in UTC. To stop the key now, revoke it");
      await key.update(patch);
      return request.confirmAt(key.back[1], SAVED);
    }),
    fields: [
      key.temporary.length > 0 && <Notice tone="info">Changing a number also ends a temporary limit on it.</Notice>,
      <div class="pair">
        <Input name="name" label="Name" />
        <TierSelect unset="None of its own" />
      </div>,
      <SettingInputs fields={fields}>
        <ExpiryInput />
      </SettingInputs>,
    ],
  });
});

export const movePage = keyRoute("/move", updateKey, async (request, key) => {
  const name = request.input.sent?.text("org");
  const org = name && name !== key.org && (await request.tryRead(showOrg, {}, name));
  return formPage(request, {
    title: "Move the key",
    back: key.back,
    about:
      "It keeps its secret and its own limits and counts. What it has used of its organization's quotas stays there.",
    warnings: org ? tierWarnings(org, key.overrides.tier) : [],
    ...editing(request, key, [textField("org", () => name ?? "")], { org: key.org }, async (patch, sent) => {
      const doubt = await doubtAboutOrg(request, sent);
      if (doubt) return doubt;
      await key.update(patch);
      return request.confirmAt(key.back[1], "The key is moved.");
    }),
    fields: [<OrgInput autofocus />],
  });
});

export const rotatePage = keyRoute("/rotate", rotateKey, (request, key) => {
  if (request.settings.auth !== "managed") return notManaged;
  if (key.status === "revoked") return keyRevoked;
  const graces = GRACES.map(([graceMs, label]) => [String(graceMs / SECOND_MS), label] as const);
  return formPage(request, {
    title: "Rotate the key",
    back: key.back,
    about: "It gets a new secret, and keeps its id, its limits and every count.",
    issuesSecret: true,
    warnings: secretWarnings(key),
    act: async (sent) =>
      issuedPage(request, "Key rotated", await request.need(rotateKey, { graceSeconds: sent.count("graceSeconds") })),
    fields: [<Select name="graceSeconds" label="The old secret stops working" options={graces} />],
  });
});

/** After a lost reply, a form that is opened anew has a new mark. */
async function twinOf(request: PageRequest, name: string, org: string): Promise<KeySummary | undefined> {
  const found = await request.tryRead(listKeys, { org, q: name });
  const isNew = ({ createdAt }: KeySummary): boolean => Date.parse(createdAt ?? "") > Date.now() - HOUR_MS;
  return found?.keys.find((key) => key.name === name && !key.revokedAt && isNew(key));
}

export function issuedPage(request: PageRequest, title: string, { id, name, key }: IssuedKey): PageResult {
  const isOnApiHost = request.url.hostname !== request.settings.portal?.hostname;
  const onward = [
    <Anchor class="button primary" href={keyPath(id)} label="Open the key's page" />,
    <Anchor class="button quiet" href={PATHS.keys} label="All keys" />,
  ];
  return (
    <SecretPage title={title} about={<bdi>{name || id}</bdi>} noun="key" onward={onward}>
      <Copyable id="secret" title="The key" label="Copy key" text={key} />
      {isOnApiHost && <Copyable id="curl" title="Try it" label="Copy command" text={curlLine(request, key)} />}
    </SecretPage>
  );
}

function curlLine({ settings, url }: PageRequest, key: string): string {
  const header = settings.credentialHeaders?.[0] ?? "Authorization";
  const value = header.toLowerCase() === "authorization" ? `Bearer ${key}` : key;
  const path = healthPathOf(settings) ?? "/";
  return `curl -i -H '${header}: ${value}' '${(url.origin + path).replaceAll("'", "%27")}'`;
}

/** Where a key is given its organization. */
const OrgInput: FC<{ autofocus?: boolean }> = (props) => (
  <>
    <Hidden values={{ [DOUBTED]: useForm().text(useForm().fault("org") ? "org" : DOUBTED) }} />
    <Input
      {...props}
      name="org"
      label="Organization"
      hint="The customer. A new name starts a new organization."
      required
    />
  </>
);

/** A slip would put the key outside its customer's quotas and invoice, so a new name that is like a known one is questioned. */
async function doubtAboutOrg(request: PageRequest, sent: Form): Promise<Problem | undefined> {
  const org = sent.text("org");
  const [near] = org && org !== sent.text(DOUBTED) ? await namesNear(request, org) : [];
  const message = `is not known. Did you mean “${near}”? To start a new one, send the form again`;
  return near === undefined ? undefined : invalidField("org", message);
}
