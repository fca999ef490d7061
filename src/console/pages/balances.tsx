import { creditKey, creditOrg } from "../../admin/balances.ts";
import { creditOutcome } from "../../admin/outcomes.ts";
import { invalidInput } from "../../admin/problems.ts";
import { listAudit } from "../../admin/reports.ts";
import type { LimitResource } from "../../admin/resources.ts";
import { isPrepaid, named } from "../../core/limit.ts";
import { countedAmount } from "../../core/limit-text.ts";
import { MEASURES } from "../../core/measures.ts";
import { HOUR_MS } from "../../core/time.ts";
import { parseAmount } from "../../core/typed-count.ts";
import { isProblem, type Problem } from "../../wire/problem.ts";
import { Checkbox, Input, Select } from "../components/fields.tsx";
import { newReference, ReferenceInput } from "../components/reference.tsx";
import { unreadWarning, Warnings } from "../components/warnings.tsx";
import { Form } from "../form.ts";
import { timeText } from "../format.ts";
import type { PageRequest } from "../page-request.tsx";
import type { Owner } from "../paths.ts";
import { pageNotFound, unusualAmount } from "../problems.ts";
import { type AccountPage, accountRoutes } from "./account.ts";

/** Any payment of a dollar or more comes to this if its decimal point is lost. */
const UNUSUAL_USD = 100;
const UNUSUAL_MULTIPLE = 10;

const notAnAmount = invalidInput([
  { field: "amount", message: "must be a number such as 20.00, or -20.00 to take credit back" },
]);

const showCredit: AccountPage = async (request, account) => {
  const { sent } = request;
  const balances = account.limits.filter((limit) => limit.scope === account.scope && isPrepaid(limit));
  if (balances.length === 0) return request.fail(pageNotFound);
  const amount = sent?.number("amount", parseSigned) ?? Number.NaN;
  const balance = named(balances, sent?.text("quota") ?? "");
  const unusual = balance && isUnusual(balance, amount) ? creditText(balance, amount) : undefined;
  // The box is named for what it confirms, so its tick does not carry over to another amount.
  const confirmation = `confirm ${balance?.name} ${amount}`;
  const warnings = sent ? await repeatWarnings(request, sent, amount) : [];
  const result =
    unusual && !sent?.text(confirmation)
      ? unusualAmount(unusual)
      : sent && (unreadWarning(sent, warnings) ?? (await credit(request, account, sent, amount)));
  if (result && !isProblem(result)) return request.confirmAt(account.back[1], creditOutcome(result, amount));

  const chosen = request.query.text("limit")?.replace("quota:", "");
  const form = request.form(result, new Form({ quota: chosen, reference: newReference() }));
  const options = balances.map((limit) => [limit.name, `${limit.name}: ${leftText(limit)}`] as const);
  return request.showForm(
    {
      title: "Add credit",
      form,
      back: account.back,
      about: "It can be spent at once, and does not expire.",
      submit: amount < 0 ? "Take the credit back" : "Add the credit",
    },
    <>
      <Warnings of={warnings} />
      <div class="pair">
        <Select form={form} name="quota" label="Balance" options={options} />
        {/* A phone's pad for decimals has no minus. */}
        <Input form={form} name="amount" label="Amount" hint="Below 0 reverses a payment." required autofocus />
      </div>
      {unusual && <Checkbox form={form} name={confirmation} label={`Yes, ${unusual}`} />}
      <ReferenceInput form={form} />
    </>,
  );
};

export const creditPage = accountRoutes("/credit", showCredit, { key: creditKey, org: creditOrg });

async function credit(
  request: PageRequest,
  { scope }: Owner,
  sent: Form,
  amount: number,
): Promise<{ isRepeat: boolean } | Problem> {
  if (Number.isNaN(amount)) return notAnAmount;
  const input = { quota: sent.text("quota"), amount, reference: sent.text("reference") };
  return scope === "key" ? request.perform(creditKey, input) : request.perform(creditOrg, input);
}

/** After a lost reply, a form that is opened anew has a new reference. One that the operator typed is meant. */
async function repeatWarnings(request: PageRequest, sent: Form, amount: number): Promise<string[]> {
  const found = await request.perform(listAudit, { subject: request.subject, limit: "10" });
  const [quota, reference = ""] = [sent.text("quota"), sent.text("reference")];
  const latest = isProblem(found) ? undefined : found.entries.find(({ action }) => action.endsWith(".credit"));
  if (!latest || !reference.startsWith("console-") || Date.parse(latest.at) < Date.now() - HOUR_MS) return [];
  const { details, actor, at } = latest;
  const isSame = details.quota === quota && details.amount === amount && details.reference !== reference;
  return isSame ? [`The same amount was credited on ${timeText(at)}, by ${actor}.`] : [];
}

function parseSigned(typed: string): number | string {
  const unsigned = typed.replace(/^(\$?) ?[-−–] ?/, "$1");
  const amount = parseAmount(unsigned);
  return typeof amount === "number" && unsigned !== typed ? -amount : amount;
}

/** No number of tokens or requests is large in itself, so those are compared with the balance after its last top-up. */
function isUnusual({ measure, standing }: LimitResource, amount: number): boolean {
  if (measure === "usd") return Math.abs(amount) >= UNUSUAL_USD;
  const { limit, idleCredit = 0, usedAtTopUp = 0 } = standing ?? {};
  return (
    Math.abs(amount) > UNUSUAL_MULTIPLE * Math.max(0, typeof limit === "number" ? limit - usedAtTopUp : idleCredit)
  );
}

function creditText(limit: LimitResource, amount: number): string {
  return `${amount < 0 ? "take back" : "add"} ${phraseOf(limit, Math.abs(amount))}`;
}

function leftText(limit: LimitResource): string {
  const left = limit.standing?.remaining ?? limit.standing?.idleCredit;
  return left === undefined ? "no limit" : `${phraseOf(limit, left)} left`;
}

function phraseOf({ measure }: LimitResource, stated: number): string {
  return MEASURES[measure].phrase(countedAmount(measure, stated));
}
