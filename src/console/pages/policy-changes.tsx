import type { Child, FC } from "hono/jsx";
import {
  endText,
  outcomeText,
  settingChangeText,
  settingLabel,
  settingText,
  stillClosedText,
} from "../../admin/settings/phrases.ts";
import { type ChangedValue, layersAt, type SettingsResource } from "../../admin/settings/resources.ts";
import { changeSettings, closeRoute } from "../../admin/settings/settings.ts";
import { timeText } from "../../admin/wording/audit-phrases.ts";
import { DAY_MS, HOUR_MS, isoTime, MINUTE_MS } from "../../core/time.ts";
import { changesAt } from "../../policy/live-values.ts";
import { allRoutes } from "../../policy/routes.ts";
import { Badge, Card, Codes, Time } from "../components/blocks.tsx";
import { Input, PostForm, Select, Submit, SubmitButton } from "../components/forms.tsx";
import { PageLink } from "../components/links.tsx";
import { type ColumnsOf, TableCard } from "../components/table.tsx";
import type { Form } from "../form.ts";
import { type PageRequest, useRequest } from "../page-request.ts";
import { PATHS } from "../paths.ts";
import { inheritPage, keepPage, undoPage } from "./policy-review.tsx";

/** The live settings on the policy's page: what differs from the file, who changed it, and the routes that are closed. */

type Live = FC<{ of: SettingsResource }>;

const SPANS = new Map([
  [String(15 * MINUTE_MS), "15 minutes"],
  [String(HOUR_MS), "1 hour"],
  [String(DAY_MS), "24 hours"],
]);

/** Every value that differs from the file, and the changes that do not hold. */
export const LiveChanges: Live = ({ of: { changes } }) => {
  const request = useRequest();
  const { limits } = request.policy.rules;
  const rows = changes.map((change) => ({
    ...change,
    field: change.path.join("."),
    isInForce: !change.leftOut && changesAt(changes, change.path).findLast(({ leftOut }) => !leftOut) === change,
  }));
  const columns: ColumnsOf<(typeof rows)[number]> = {
    Setting: ({ field }) => <b>{settingLabel(field)}</b>,
    "Changed to": ({ field, value, leftOut }) => (
      <>
        {settingText(field, value, limits)} {leftOut && <Badge tone="warn">Left out</Badge>}
        {leftOut && <p class="muted">It does not hold, because {leftOut}.</p>}
      </>
    ),
    "In the file": ({ field, file }) => settingText(field, file, limits),
    Until: ({ field, until, isInForce }) =>
      until && [<Time at={until} />, " ", <PageLink to={isInForce && keepPage} of={field} label="Make it last" />],
    Action: ({ field, leftOut }) =>
      request.may(changeSettings) && (
        <PageLink to={inheritPage} of={field} label={leftOut ? "Clear" : "Back to the file"} />
      ),
  };
  return <TableCard title="Different from the file" rows={rows} columns={columns} />;
};

export const RecentEdits: Live = ({ of: { history } }) => {
  const request = useRequest();
  const phraseOf = ({ path, from, to, until }: ChangedValue): string =>
    settingChangeText(path.join("."), from, to, request.policy.rules.limits) + endText(until, timeText);
  const columns: ColumnsOf<(typeof history)[number]> = {
    When: ({ at }) => <Time at={at} />,
    By: ({ actor }) => <bdi>{actor}</bdi>,
    Details: ({ changed }) => <Codes items={changed.map(phraseOf)} />,
    Action: ({ id, canUndo }) =>
      canUndo && request.may(changeSettings) && <PageLink to={undoPage} of={`${id}`} label="Undo" />,
  };
  return <TableCard title="Recent edits" rows={history} columns={columns} />;
};

/** It skips the review, since in an incident seconds count, and the way back is one button. */
export async function closeOrOpen(request: PageRequest, sent: Form): Promise<Response> {
  const [{ open }, span = ""] = [sent.values, sent.text("span")];
  const until = SPANS.has(span) ? isoTime(Date.now() + Number(span)) : undefined;
  const edited = await request.need(closeRoute, { route: open ?? sent.text("route") ?? "", closed: !open, until });
  const stillClosed = open && stillClosedText(edited, open);
  if (stillClosed) return request.confirmAt(PATHS.policy, `The route is off this list. ${stillClosed}`);
  return request.confirmAt(PATHS.policy, outcomeText(edited, `The route is ${open ? "open" : "closed"}.`));
}

export const ClosedRoutes: FC<{ of: SettingsResource; form: Form }> = ({ of: live, form }) => {
  const [{ file }, mayClose] = [useRequest(), useRequest().may(closeRoute)];
  const layers = [{ value: file.settings.closed, until: null }, ...layersAt(live, ["closed"])];
  /** The end of the last of the lists that have it, one under the other. */
  const endOf = (route: string): Child => {
    const over = layers.slice(layers.findLastIndex(({ value }) => !(value as string[]).includes(route)) + 1);
    const until = over.every((layer) => layer.until) && over[0]?.until;
    return until ? <Time at={until} /> : "it is opened";
  };
  return (
    <Card title="Closed routes">
      {live.closed.length === 0 && <p class="muted">Every route is open. One that is closed answers 503.</p>}
      {live.closed.map((route) => (
        <div class="finding bad">
          <p>
            <code>{route}</code> answers 503 until {endOf(route)}
          </p>
          {mayClose && (
            <PostForm>
              <SubmitButton name="open" value={route} label="Open" aria-label={`Open ${route}`} />
            </PostForm>
          )}
        </div>
      ))}
      {mayClose && (
        <PostForm form={form}>
          <div class="filters">
            <Input name="route" label="Route" placeholder="POST /v1/exports" list="routes" required />
            <Select name="span" label="Duration" unset="Until opened" options={SPANS} />
            <Submit label="Close it now" isDangerous />
          </div>
          <datalist id="routes">
            {allRoutes(file.routes).entries.map(({ route }) => (
              <option value={route} />
            ))}
          </datalist>
        </PostForm>
      )}
    </Card>
  );
};
