import * as z from "zod/mini";
import { MAX_NAME_CHARS } from "../core/names.ts";
import { check } from "../policy/faults.ts";
import { asFailure } from "../rpc/failure.ts";
import { sha256Hex } from "../wire/digest.ts";
import { isProblem, type Problem } from "../wire/problem.ts";
import type { Role } from "../wire/roles.ts";
import { type NeededOrg, orgNameProblem } from "./accounts/org-names.ts";
import type { Admin } from "./admin.ts";
import { type Confinement, confine } from "./confinement.ts";
import { adminRefusal, adminUnavailable, invalidField, invalidInput, unlessDown } from "./problems.ts";

/**
 * One call of the admin API. Its route, its OpenAPI entry, and its use by the console and the CLI all come from this.
 * The CLI loads it in plain Node, so its file may reach the objects only through the `Admin` that `run` is given.
 */
interface Definition<Input extends z.ZodMiniType, Output extends z.ZodMiniType> {
  /** With at most one parameter, whose value is the `subject`. */
  readonly route: `${"GET" | "POST" | "PUT" | "PATCH" | "DELETE"} /${string}`;
  readonly summary: string;
  /** The least role that may run it. */
  readonly role: Role;
  /** Without it, whoever is confined to an organization is refused. */
  readonly confined?: Confinement;
  readonly status?: 201;
  /** A repeat would issue a second secret, unless it comes with the same mark. */
  readonly issuesSecret?: true;
  /** Any other call takes a new name as a new organization's. */
  readonly needsOrg?: NeededOrg;
  /** The actions that it writes in the audit log, each with what the console calls it. */
  readonly logs?: Readonly<Record<string, string>>;
  /** For one that takes a larger body than the others. */
  readonly bodyBytes?: number;
  /** The query of a GET, and otherwise the body. Without it, neither may have any field. */
  readonly input?: Input;
  readonly output: Output;
  run(admin: Admin, input: z.output<Input>, subject: string): Promise<z.output<Output> | Problem>;
}

export interface Operation<Input extends z.ZodMiniType = z.ZodMiniType, Output extends z.ZodMiniType = z.ZodMiniType>
  extends Definition<Input, Output> {
  readonly method: string;
  readonly path: string;
  readonly input: Input;
}

const noFields = z.strictObject({});

export function defineOperation<Output extends z.ZodMiniType, Input extends z.ZodMiniType = typeof noFields>(
  definition: Definition<Input, Output>,
): Operation<Input, Output> {
  const [method = "", path = ""] = definition.route.split(" ");
  return { input: noFields as z.ZodMiniType as Input, ...definition, method, path };
}

/**
 * Checks the role and `input`, and runs an operation. A refusal and an outage both come back as a problem. A customer
 * gets only those members of the output that `confined.shows`.
 */
export async function perform<Input extends z.ZodMiniType, Output extends z.ZodMiniType>(
  operation: Operation<Input, Output>,
  admin: Admin,
  input: unknown,
  subject = "",
  issueMark?: string,
): Promise<z.output<Output> | Problem> {
  const denial = admin.denialOf(operation);
  if (denial) return denial;
  if (subject.length > MAX_NAME_CHARS) {
    return invalidField("The name in the path", `must be at most ${MAX_NAME_CHARS} characters`);
  }
  const checkAndRun = async (given: unknown): Promise<unknown> => {
    const checked = check(operation.input, given);
    if (checked.faults) return invalidInput(checked.faults);
    const { path, needsOrg, issuesSecret } = operation;
    const run = async (): Promise<unknown> => {
      const misnamed = path.startsWith("/orgs/:") && (await orgNameProblem(admin, subject, needsOrg));
      return misnamed || operation.run(admin, checked.value, subject);
    };
    return issuesSecret && issueMark ? issueOnce(admin, `${path} ${subject} ${issueMark}`, run) : run();
  };
  const running = confine(admin, operation, subject, input, checkAndRun);
  // A change that touches two objects must not stop between them because its client left.
  admin.waitUntil(Promise.allSettled([running]));
  const result = await unlessDown(operation.route, running as Promise<z.output<Output> | Problem>);
  if (result !== adminUnavailable || !operation.issuesSecret) return result;
  const suggestedAction = "See in the audit log whether a secret was issued, before you ask for another.";
  return { ...adminUnavailable, suggestedAction };
}

/** A secret is stored nowhere, so a repeat cannot be given the first answer. It is told that there was one. */
async function issueOnce(admin: Admin, mark: string, issue: () => Promise<unknown>): Promise<unknown> {
  const { confinedTo } = admin;
  const digest = sha256Hex(confinedTo === undefined ? mark : JSON.stringify([confinedTo, mark]));
  const earlier = await admin.registry((registry) => registry.claimIssue(digest, confinedTo));
  if (earlier) {
    // It has no id if the first call has not ended well.
    const outcome = earlier.id ? `issued a secret for ${earlier.id}` : "may have issued a secret";
    const detail = `This was sent before, and ${outcome}. This time none was issued.`;
    return { ...adminRefusal("already_issued", detail), members: { id: earlier.id } };
  }
  const result = await issue();
  const id = isProblem(result) ? undefined : (result as { id: string }).id;
  // The secret must be shown, whatever fails now.
  await admin.registry((registry) => registry.endIssue(digest, id)).catch(asFailure);
  return result;
}
