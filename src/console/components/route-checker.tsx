import type { Child, FC } from "hono/jsx";
import { explanationFacts, outsidePolicyText } from "../../admin/wording/explanation-text.ts";
import { parseRequest } from "../../core/typed-request.ts";
import type { CompiledPolicy } from "../../policy/compile.ts";
import { explain } from "../../policy/explain.ts";
import { parseTarget } from "../../policy/target.ts";
import type { Form } from "../form.ts";
import { useRequest } from "../page-request.ts";
import { Card, Facts, Notice } from "./blocks.tsx";
import { Filters, Input, Select } from "./forms.tsx";
import { TierSelect } from "./limit-fields.tsx";

const METHODS = new Set(["GET", "POST", "PUT", "PATCH", "DELETE", "HEAD", "OPTIONS"]);

/** Shows which family and limits a method and path get. */
export const RouteChecker: FC = () => {
  const { policy, query } = useRequest();
  return (
    <Card title="Which limits does a request meet?">
      <Filters submit="Check">
        <Select name="method" label="Method" options={METHODS.entries()} />
        <Input name="path" label="Path" placeholder="/v1/items/42" required />
        {policy.routes.origins.all.some(({ servesModels }) => servesModels) && <Input name="model" label="Model" />}
        <TierSelect unset="None" />
      </Filters>
      {query.text("path") && answerTo(query, policy)}
    </Card>
  );
};

function answerTo(query: Form, policy: CompiledPolicy): Child {
  const request = parseRequest(query.text("path") ?? "");
  const method = request?.method ?? query.text("method")?.toUpperCase() ?? "GET";
  const target = request && parseTarget(method, request.path);
  if (!target) return <Notice tone="bad">Give one path or one address, such as /v1/items.</Notice>;
  const outside = outsidePolicyText(target);
  if (outside) return <Notice tone="warn">{outside}</Notice>;
  const explanation = explain(policy, target, query.text("tier"), query.text("model"));
  const facts = explanationFacts(explanation, target.path, policy.settings);
  return <Facts class="answer" of={[["Request", <code>{`${method} ${target.path}`}</code>], ...facts]} />;
}
