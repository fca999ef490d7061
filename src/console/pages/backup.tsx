import { type ExportPage, exportBackup } from "../../admin/backup/export.ts";
import { batchesOf, Checksum, checkBackup } from "../../admin/backup/file.ts";
import { restoreBackup } from "../../admin/backup/restore.ts";
import { thousands } from "../../core/text.ts";
import { isProblem, type Problem } from "../../wire/problem.ts";
import { Card } from "../components/blocks.tsx";
import { Hidden, Input, PostForm, Submit } from "../components/forms.tsx";
import { Page } from "../components/layout.tsx";
import { Form } from "../form.ts";
import { submit } from "../form-page.tsx";
import type { PageHandler, PageRequest, PageResult } from "../page-request.ts";
import { PATHS } from "../paths.ts";
import { daysAgo } from "../periods.ts";
import { pageRefusal } from "../problems.ts";
import { fileResponse } from "../serve-page.tsx";

/** The console does it all in one request, which on the free plan may make 1,000 calls. The CLI has no such limit. */
const MOST_OBJECTS = 800;
const MOST_MIB = 8;

/** With room for the rest of the form. */
export const UPLOAD_BYTES = (MOST_MIB + 1) * 2 ** 20;

export const tooLargeToRestore = tooLarge("restore");

const ABOUT = "One file with the keys, organizations, settings, balances, usage, admins and audit log.";

export const backupsPage: PageHandler = async (request) => {
  const isExport = request.input.sent?.text("do") === "export";
  const form = await submit(request, { act: () => (isExport ? download(request) : restore(request)) });
  if (!(form instanceof Form)) return form;
  return (
    <Page title="Backup" about={ABOUT} problem={form.problem} isNarrow>
      <Card title="Export">
        <PostForm form={isExport ? form : undefined}>
          <Hidden values={{ do: "export" }} />
          <p>The file names your customers, so keep it private. Keys and admin tokens are in it only as digests.</p>
          <p class="muted">
            Above {thousands(MOST_OBJECTS)} keys and organizations, or {MOST_MIB} MiB, run{" "}
            <code>headgate export FILE</code>.
          </p>
          <Submit label="Download a backup" />
        </PostForm>
      </Card>
      <Card title="Restore">
        <PostForm form={isExport ? undefined : form} hasFile>
          <p>Only an empty deployment takes a backup. If a restore stops half-way, send the same file again.</p>
          <Input name="file" type="file" label="Backup file" required />
          <p class="muted">
            Above the same limits, run <code>headgate restore FILE</code>.
          </p>
          <Submit label="Restore" />
        </PostForm>
      </Card>
    </Page>
  );
};

/** The whole file is made before any of it is sent, so that a failure is a page and never a download that is cut. */
async function download(request: PageRequest): Promise<PageResult> {
  const checksum = new Checksum();
  let [text, cursor]: [string, string | undefined] = ["", undefined];
  do {
    const page: ExportPage = await request.need(exportBackup, { cursor });
    text += page.lines.map((line) => checksum.add(line)).join("");
    if ((page.totalObjects ?? 0) > MOST_OBJECTS || text.length > MOST_MIB * 2 ** 20) return tooLarge("export");
    cursor = page.nextCursor ?? undefined;
  } while (cursor !== undefined);
  return fileResponse(`headgate-${daysAgo(0)}.jsonl`, "application/jsonl", text + checksum.lastLine);
}

async function restore(request: PageRequest): Promise<PageResult> {
  const { file } = await request.context.req.parseBody();
  const lines = (file instanceof File ? await file.text() : "").split(/\r\n?|\n/);
  const summary = await checkBackup(lines);
  if (typeof summary === "string") return pageRefusal("invalid_backup", `The file ${summary}. Nothing was changed.`);
  const objects = lines.filter((line) => /^\s*\{"type":"(?:org|caller|key|erased-key)"/.test(line)).length;
  if (objects > MOST_OBJECTS) return tooLargeToRestore;

  const start = await request.need(restoreBackup, { ...summary, from: 0, lines: [] });
  for await (const batch of batchesOf(lines, summary, start.done)) {
    const result = await request.perform(restoreBackup, batch);
    if (isProblem(result)) return { ...result, suggestedAction: "Send the same file again, and the restore resumes." };
  }
  return request.confirmAt(PATHS.backup, "The backup is restored.");
}

function tooLarge(command: string): Problem {
  const detail = "This backup is too large for the console. Nothing was changed.";
  return pageRefusal("too_large", detail, `Use the command headgate ${command} FILE.`);
}
