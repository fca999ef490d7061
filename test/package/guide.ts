import { readFileSync } from "node:fs";
import { join } from "node:path";
import { folderWith } from "../cli/run.ts";
import { ROOT } from "../e2e/harness/bundle.ts";
import { installFromCheckout, run } from "./user-project.ts";

/** `npm` does nothing, since the folder has this checkout's packages already. */
const TOOLS = `node() { "${process.execPath}" "$@"; }; npx() { shift; node "${ROOT}/src/cli/main.ts" "$@"; }; npm() { :; }`;

/** A reader's folder, with the scripts that a guide says to save. */
export function followGuide(name: string, ...packages: string[]) {
  const guide = readFileSync(join(ROOT, "docs/guides", name), "utf8");
  const scripts = Array.from(guide.matchAll(/Save this as `(.+?)`:\n\n```js\n(.*?)```/gs), ([, ...file]) => file);
  const folder = folderWith(Object.fromEntries(scripts));
  installFromCheckout(folder, "wrangler", ...packages);
  const read = (file: string) => readFileSync(join(folder, file), "utf8");
  return {
    folder,
    read,
    blocks: (language: string) =>
      Array.from(guide.matchAll(new RegExp(`\`\`\`${language}\n(.*?)\`\`\``, "gs")), ([, text]) => text),
    shell: (commands: string) => run(folder, "sh", "-ec", `${TOOLS}\n${commands}`),
  };
}
