import type { FC } from "hono/jsx";
import type { CompiledPolicy } from "../../policy/compile.ts";
import { type Explanation, explain } from "../../policy/explain.ts";
import { parseTarget } from "../../policy/target.ts";
import { thousands } from "../../wire/text.ts";
import type { Form } from "../form.ts";
import { budgetText, counted } from "../format.ts";
import { Card, Facts, ModeBadge, Notice } from "./blocks.tsx";
import { Input, Select } from "./fields.tsx";
import { TierSelect } from "./limit-fields.tsx";

const METHODS = ["GET", "POST", "PUT", "PATCH", "DELETE", "HEAD", "OPTIONS"];

const ANSWERERS = {
  headgate: "Headgate itself",
  origin: "Your origin",
  nobody: "Nobody: no origin lists it, so it gets 404",
};

/** Shows which family and limits a method and path get. */
export const RouteChecker: FC<{ policy: CompiledPolicy; form: Form }> = ({ policy, form }) => {
  // People paste a whole request line, or leave out the first slash.
  const [, typedMethod, path] = /^(?:([a-z]+)\s+)?(\S+)/i.exec(form.text("path") ?? "") ?? [];
  const method = (typedMethod ?? form.text("method") ?? "GET").toUpperCase();
  const target = path && parseTarget(method, /^(?:\/|\w+:\/\/)/.test(path) ? path : `/${path}`);
  return (
    <Card title="Which limits does a request meet?">
      <form class="filters checker">
        <Select form={form} name="method" label="Method" options={METHODS.map((name) => [name, name])} />
        <Input form={form} name="path" label="Path" placeholder="/v1/items/42" required />
        <TierSelect form={form} settings={policy.settings} unset="None" />
        <button type="submit" class="primary">
          Check
        </button>
      </form>
      {target &&
        (target.isUnsafe ? (
          <Notice tone="bad">This path has a dot segment or a NUL, so it gets 400 before any limit.</Notice>
        ) : (
          <div class="answer">
            <Answer {...explain(policy, target, form.text("tier"))} request={`${method} ${target.path}`} />
          </div>
        ))}
    </Card>
  );
};

const Answer: FC<Explanation & { request: string }> = (props) => {
  const { request, isPublic, family, hourly, budget, cap, isIdempotent, answeredBy } = props;
  return (
    <Facts
      facts={{
        Request: <code>{request}</code>,
        Public: isPublic && "It needs no key, and charges none.",
        Family: family && (
          <>
            <b>{family.name}</b>,{" "}
            {family.route ? (
              <>
                by <code>{family.route}</code>
              </>
            ) : (
              "as no route matches"
            )}
          </>
        ),
        Bucket: family && (
          <>
            A burst of {thousands(family.burst)}, then {thousands(family.perMinute)} a minute.
            {family.cost > 1 && ` This request takes ${thousands(family.cost)}.`} <ModeBadge mode={family.mode} />
          </>
        ),
        "Hourly limit": hourly && (
          <>
            {counted(hourly.limit, "request")}, in a {hourly.window} window <ModeBadge mode={hourly.mode} />
          </>
        ),
        "Token budget": budget && (
          <>
            Metered, with {budgetText(budget.limitTokens)}. A call that names no cap holds{" "}
            {thousands(budget.outputTokens)} for its output. <ModeBadge mode={budget.mode} />
          </>
        ),
        Cap: cap && (
          <>
            {counted(cap.perOrg, cap.name === "streams" ? "stream" : "endpoint")} per organization{" "}
            <ModeBadge mode={cap.mode} />
          </>
        ),
        Idempotency: isIdempotent && "It runs once for each Idempotency-Key.",
        "Answered by": typeof answeredBy === "string" ? ANSWERERS[answeredBy] : <code>{answeredBy.origin}</code>,
      }}
    />
  );
};
