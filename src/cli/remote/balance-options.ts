import { randomUUID } from "node:crypto";
import { Option } from "commander";
import { type Adjustment, adjustKey } from "../../admin/adjustments.ts";
import { type Credit, creditKey } from "../../admin/balances.ts";
import { adjustmentOutcome, creditOutcome } from "../../admin/outcomes.ts";
import { SUMMED } from "../../core/figures.ts";
import { MEASURES } from "../../core/measures.ts";
import { amount } from "../input/amount.ts";
import { count, type JsonOption, valueOption } from "../input/options.ts";
import { report } from "../output/terminal.ts";
import { callAdmin } from "./admin-api.ts";
import { describeKey } from "./key-text.ts";

/** The options of a credit and of a correction, and the requests that they make. */

export type CreditOptions = JsonOption & Omit<Credit, "reference"> & { readonly reference?: string };
export type AdjustOptions = JsonOption & Partial<Adjustment>;

export function creditOptions(): Option[] {
  return [
    new Option("--quota <name>", "a prepaid quota of the policy").makeOptionMandatory(),
    valueOption(
      "--amount <amount>",
      "in its measure, such as 20, 12.50 or 5M; below 0 to take credit back",
      signed(amount),
    ).makeOptionMandatory(),
    referenceOption(),
  ];
}

export function adjustOptions(): Option[] {
  return [
    ...SUMMED.map((measure) => {
      const { words, notation } = MEASURES[measure];
      const noun = words.unit || words.label.toLowerCase();
      const help = `${noun} to charge; below 0, as in -${words.example}, to refund`;
      return valueOption(`--${measure} <${noun}>`, help, signed(notation.decimals > 0 ? amount : count));
    }),
    new Option("--quota <name>", 'the one limit that it reaches; "none" changes only the usage'),
    new Option("--org <org>", "for a key that has moved: the organization that it is for"),
    new Option("--note <text>", "why, for the audit log"),
    referenceOption(),
  ];
}

/** Without a reference of the operator's, a new one still makes the CLI's own retries safe. */
export function balanceChange<Options extends CreditOptions | AdjustOptions>(
  subject: string,
  { json: _, reference = `cli-${randomUUID()}`, ...fields }: Options,
): {
  subject: string;
  input: Omit<Options, "json" | "reference"> & { reference: string };
  optionOf: Record<string, string>;
} {
  const named = ["quota", "amount", ...SUMMED, "org", "reference", "note"].map((field) => [field, `--${field}`]);
  return { subject, input: { ...fields, reference }, optionOf: Object.fromEntries(named) };
}

export async function adjust(id: string, options: AdjustOptions): Promise<void> {
  const key = await callAdmin(
    adjustKey,
    balanceChange(id, { ...options, quota: options.quota === "none" ? null : options.quota }),
  );
  report(key, options, () => [adjustmentOutcome(key), "", ...describeKey(key)]);
}

export async function addKeyCredit(id: string, options: CreditOptions): Promise<void> {
  const key = await callAdmin(creditKey, balanceChange(id, options));
  report(key, options, () => [creditOutcome(key, options.amount), "", ...describeKey(key)]);
}

function referenceOption(): Option {
  return new Option("--reference <id>", "such as a payment's id; a repeat with the same one changes nothing");
}

function signed(read: (text: string) => number): (text: string) => number {
  return (text) => (text.startsWith("-") ? -1 : 1) * read(text.replace(/^[+-]/, ""));
}
