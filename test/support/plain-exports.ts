// Vite makes each export a getter, so that it can follow a `let`. The source exports none, and the calls slow its loops.
import { join } from "node:path";
import "../../src/worker.ts";

const SOURCE = join(import.meta.dirname, "../../src/");

for (const [id, { exports }] of globalThis.__vitest_mocker__.moduleRunner.evaluatedModules.idToModuleMap) {
  if (!id.startsWith(SOURCE)) continue;
  for (const [name, value] of Object.entries(exports)) Object.defineProperty(exports, name, { value });
}
