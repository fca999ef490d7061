import type { FC } from "hono/jsx";
import { creditKey, creditOrg } from "../../admin/billing/balances.ts";
import { invalidField } from "../../admin/problems.ts";
import { listAudit } from "../../admin/reports/audit.ts";
import type { LimitResource } from "../../admin/resources.ts";
import { timeText } from "../../admin/wording/audit-phrases.ts";
import { creditOutcome } from "../../admin/wording/outcomes.ts";
import { isPrepaid, named } from "../../core/limit.ts";
import { countedAmount } from "../../core/limit-text.ts";
import { MEASURES } from "../../core/measures.ts";
import { HOUR_MS } from "../../core/time.ts";
import { parseAmount } from "../../core/typed-count.ts";
import { randomHex } from "../../wire/digest.ts";
import { Checkbox, Input, Select } from "../components/forms.tsx";
import { Form } from "../form.ts";
import { formPage } from "../form-page.tsx";
import type { PageHandler, PageRequest } from "../page-request.ts";
import { pageNotFound, unusualAmount } from "../problems.ts";
import { accountRoutes, type ManagedAccount } from "./accounts.tsx";

/** Any payment of a dollar or more comes to this if its decimal point is lost. */
const UNUSUAL_USD = 100;
const UNUSUAL_MULTIPLE = 10;

const CREDITS = { key: creditKey, org: creditOrg };
const REFERENCE_HINT = "Each reference applies once. Keep this one, or type the id of a payment or a ticket.";

export const ReferenceInput: FC = () => <Input name="reference" label="Reference" hint={REFERENCE_HINT} required />;

/** Made when the form is shown, so that sending the form twice applies it once. */
export function newReference(): string {
  return `console-${randomHex(8)}`;
}

const showCredit: PageHandler<ManagedAccount> = async (request, { scope, limits, back }) => {
  const { sent } = request.input;
  const balances = limits.filter((limit) => limit.scope === scope && isPrepaid(limit));
  if (balances.length === 0) return pageNotFound;
  const amount = sent?.number("amount", parseSigned) ?? Number.NaN;
  const balance = named(balances, sent?.text("quota") ?? "");
  const verb = amount < 0 ? "take back" : "add";
  const unusual = balance && isUnusual(balance, amount) && `${verb} ${phraseOf(balance, Math.abs(amount))}`;
  // The box is named for what it confirms, so its tick does not carry over to another amount.
  const confirmation = `confirm ${balance?.name} ${amount}`;
  return formPage(request, {
    title: "Add credit",
    back,
    about: "It can be spent at once, and does not expire.",
    submit: amount < 0 ? "Take the credit back" : "Add the credit",
    fresh: new Form({ quota: request.query.text("limit")?.replace("quota:", ""), reference: newReference() }),
    warnings: sent && (await repeatWarnings(request, sent, amount)),
    async act(form) {
      if (unusual && !form.text(confirmation)) return unusualAmount(unusual);
      if (Number.isNaN(amount))
        return invalidField("amount", "must be a number such as 20.00, or -20.00 to take credit back");
      const credit = await request.need(CREDITS[scope], { ...form.only("quota", "reference"), amount });
      return request.confirmAt(back[1], creditOutcome(credit, amount));
    },
    fields: [
      <div class="pair">
        <Select name="quota" label="Balance" options={balances.map((limit) => [limit.name, balanceText(limit)])} />
        {/* A phone's pad for decimals has no minus. */}
        <Input name="amount" label="Amount" hint="Below 0 reverses a payment." required autofocus />
      </div>,
      unusual && <Checkbox name={confirmation} label={`Yes, ${unusual}`} />,
      <ReferenceInput />,
    ],
  });
};

export const creditPage = accountRoutes("/credit", showCredit, CREDITS);

/** After a lost reply, a form that is opened anew has a new reference. One that the operator typed is meant. */
async function repeatWarnings(request: PageRequest, sent: Form, amount: number): Promise<string[]> {
  const found = await request.tryRead(listAudit, { subject: request.subject, limit: "10" });
  const { quota, reference = "" } = sent.only("quota", "reference");
  const latest = found?.entries.find(({ action }) => action.endsWith(".credit"));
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
  const usual = typeof limit === "number" ? limit - usedAtTopUp : idleCredit;
  return Math.abs(amount) > UNUSUAL_MULTIPLE * Math.max(0, usual);
}

function balanceText(limit: LimitResource): string {
  const left = limit.standing?.remaining ?? limit.standing?.idleCredit;
  return `${limit.name}: ${left === undefined ? "no limit" : `${phraseOf(limit, left)} left`}`;
}

function phraseOf({ measure }: LimitResource, stated: number): string {
  return MEASURES[measure].phrase(countedAmount(measure, stated));
}
