import { endGrace, resetKey, revokeKey, updateKey } from "../../admin/accounts/keys.ts";
import { updateOrg } from "../../admin/accounts/orgs.ts";
import type { Operation } from "../../admin/operation.ts";
import { raisesText } from "../../admin/wording/audit-phrases.ts";
import { limitPhrases } from "../../admin/wording/summaries.ts";
import { BUDGET, named } from "../../core/limit.ts";
import { recordOf } from "../../core/measures.ts";
import { editForm } from "../form.ts";
import { formPage } from "../form-page.tsx";
import type { PageHandler, PageRoute } from "../page-request.ts";
import { outOfDate } from "../problems.ts";
import { keyRoute, type ManagedAccount, orgRoute } from "./accounts.tsx";

/** A change to a key or an organization that needs no more than a yes. */
interface Action {
  readonly title: string;
  readonly consequence: string;
  readonly isDangerous?: boolean;
  /** What the next page says. */
  readonly done: string;
  /** What the change would undo, in words. If that differs from what the form showed, it is asked about again. */
  undoes?(account: ManagedAccount): string;
  /** What makes the change. Without one, the `input` is a patch. */
  readonly operation?: Operation;
  readonly input?: object;
}

const FOR_KEYS = {
  revoke: {
    operation: revokeKey,
    title: "Revoke the key",
    consequence: "Every request with it will get 401. This cannot be undone. Its usage stays on record.",
    isDangerous: true,
    done: "The key is revoked.",
  },
  "remove-budget": {
    title: "Remove the budget",
    consequence:
      "Nothing will limit how many model tokens it spends. Its use is still recorded, and you can set a budget again.",
    isDangerous: true,
    done: "The budget is removed. Token use is still recorded.",
    undoes: ({ limits }) => limitPhrases({ tokenBudget: named(limits, BUDGET)?.amount ?? null }, limits).join(),
    input: { tokenBudget: null },
  },
  reset: {
    operation: resetKey,
    title: "Reset the key",
    consequence:
      "Its buckets refill, and its own limits of a minute or an hour start again from nothing. Longer ones, and those of its organization, keep their counts.",
    done: "The key starts afresh. Its token use is unchanged.",
  },
  "drop-holds": {
    operation: resetKey,
    title: "Drop the holds",
    consequence:
      "The tokens held for its calls in flight become free for new calls, so together they may go past the budget.",
    done: "The holds are dropped.",
    input: { holds: true },
  },
  "end-grace": {
    operation: endGrace,
    title: "End the old secret",
    consequence: "Requests with any secret but the newest will get 401. This cannot be undone.",
    isDangerous: true,
    done: "The old secret no longer works.",
  },
} satisfies Record<string, Action>;

const FOR_BOTH = {
  "end-raise": {
    title: "End the temporary limits",
    consequence: "It goes back to its usual limits at once.",
    done: "The temporary limits have ended.",
    undoes: ({ temporary, limits }) => raisesText(temporary, limits) || "none",
    input: { until: null },
  },
  suspend: {
    title: "Suspend it",
    consequence: "Every request will get 403 until you lift the suspension. Its limits, usage and credit are kept.",
    isDangerous: true,
    done: "The suspension is in force.",
    input: { suspended: true },
  },
  lift: {
    title: "Lift the suspension",
    consequence: "Its requests will be admitted again, unless something else refuses them.",
    done: "The suspension is lifted.",
    input: { suspended: false },
  },
} satisfies Record<string, Action>;

/** The page of each action, by the last part of its path. */
export const ACTIONS = {
  key: pagesOf({ ...FOR_KEYS, ...FOR_BOTH }, keyRoute, updateKey),
  org: pagesOf(FOR_BOTH, orgRoute, updateOrg),
};

function pagesOf<Name extends string>(
  actions: Record<Name, Action>,
  route: typeof keyRoute | typeof orgRoute,
  update: Operation,
): Record<Name, PageRoute> {
  return recordOf(Object.keys(actions) as Name[], (name) => {
    const { operation = update, isDangerous } = actions[name];
    return { ...route(`/${name}`, operation, question(actions[name])), isDangerous };
  });
}

function question({ operation, input = {}, ...action }: Action): PageHandler<ManagedAccount> {
  return (request, account) => {
    const { back, scope, id, org } = account;
    const present = action.undoes?.(account);
    const fresh = editForm({ undoes: present });
    return formPage(request, {
      ...action,
      back,
      fresh,
      isQuestion: true,
      async act(sent) {
        if (sent.original("undoes") !== present) return fresh.refused(outOfDate([]));
        await (operation ? request.need(operation, input) : account.update(input));
        return request.confirmAt(back[1], action.done);
      },
      fields: [
        <p>
          <bdi class="name">{back[0]}</bdi>
          {scope === "key" ? [" of ", <bdi>{org}</bdi>, <small class="id">{id}</small>] : ", with all of its keys"}
        </p>,
        present && <p>It has now: {present}.</p>,
        <p>{action.consequence}</p>,
      ],
    });
  };
}
