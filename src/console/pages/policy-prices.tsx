import type { Child, FC } from "hono/jsx";
import { invalidField } from "../../admin/problems.ts";
import { rateText } from "../../admin/settings/phrases.ts";
import { usdText } from "../../admin/wording/trace-text.ts";
import { parsePrice } from "../../core/typed-count.ts";
import { INHERIT, valueAt } from "../../policy/live-values.ts";
import { RATE_LABELS } from "../../policy/price-schema.ts";
import type { UnitPrices } from "../../pricing/price-list.ts";
import { Facts, Fold } from "../components/blocks.tsx";
import { Input } from "../components/forms.tsx";
import { editForm, Form } from "../form.ts";
import { useRequest } from "../page-request.ts";
import { reviewedFormPage, settingsRoute } from "./policy-review.tsx";

const RATES = Object.keys(RATE_LABELS);
const PARTS = ["like", ...RATES];

const LIKE_HINT =
  "A listed model, whose rates apply with your markup. Check on the provider's page that the two cost the same.";

const SHOWN_UNITS = {
  input: "A million tokens of input",
  cacheRead: "A million read from the cache",
  output: "A million tokens of output",
  hour: "An hour of audio",
  millionCharacters: "A million characters",
} satisfies { [Unit in keyof UnitPrices]: string };

/** `?model=` names the model. One that has no price of its own is proposed the nearest that `?provider=` lists. */
export const pricePage = settingsRoute("/price", (request, live) => {
  const { policy, query, input } = request;
  const { model: known, provider } = query.only("model", "provider");
  const model = known ?? input.sent?.text("model") ?? "";
  const path = ["prices", "models", model];
  const price = valueAt(live, path) as Record<string, string | number> | undefined;
  const textOf = (part: string | number = ""): string => (typeof part === "number" ? rateText(part) : part);
  const present = editForm(Object.fromEntries(PARTS.map((name) => [name, known ? textOf(price?.[name]) : ""])));
  const like = known && !price && policy.pricer?.nearestModel(provider, known, Date.now());
  const form = request.typed ?? new Form({ ...present.values, ...(like && { like }) });
  const listed = <ListedPrices model={form.text("like")} provider={provider} />;

  return reviewedFormPage(request, {
    title: known ? `Price ${known}` : "Price a model",
    about: "Your own price wins over the list's.",
    present,
    fresh: form,
    linked: [PARTS],
    places: [...PARTS.map((name) => ({ name, path: [...path, name] })), { name: "model", path }],
    more: listed,
    patch(sent) {
      if (!known && price) return invalidField("model", "has a price already");
      const parts = PARTS.filter((name) => sent.text(name));
      const typed = parts.map((name) => [name, name === "like" ? sent.text(name) : sent.number(name, parsePrice)]);
      return { prices: { models: { [model]: price && parts.length === 0 ? INHERIT : Object.fromEntries(typed) } } };
    },
    fields: [
      !known && <Input name="model" label="Model" hint="As a call names it." required autofocus />,
      policy.settings.prices?.list && <Input name="like" label="Priced like" hint={LIKE_HINT} />,
      listed,
      <Fold summary="Your own rates" isOpen={!form.text("like") || RATES.some((name) => form.text(name))}>
        <div class="pair">{Object.entries(RATE_LABELS).map(rateInput)}</div>
      </Fold>,
    ],
  });
});

function rateInput([name, label]: [string, string]): Child {
  const hint = name.startsWith("per") ? "In dollars." : "Dollars for a million tokens.";
  return <Input {...{ name, label, hint }} inputmode="decimal" />;
}

const ListedPrices: FC<{ model?: string; provider?: string }> = ({ model = "", provider }) => {
  const prices = useRequest().policy.pricer?.listedPrices({ provider, model, atMs: Date.now() });
  const facts = Object.entries(SHOWN_UNITS).map(([unit, label]) => {
    const usd = prices?.[unit as keyof UnitPrices];
    return [label, usd !== undefined && usdText(usd)];
  });
  return prices ? <Facts of={{ "On the list": model, ...Object.fromEntries(facts) }} /> : null;
};
