import { existsSync, readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { delimiter, join } from "node:path";
import type { RunOptions } from "axe-core";
import { type Browser, chromium, type Page } from "playwright-core";
import { expect } from "vitest";

const AXE = readFileSync(createRequire(import.meta.url).resolve("axe-core/axe.min.js"), "utf8");
const COLOR_RULES = ["color-contrast", "link-in-text-block"];
const BROWSER_NAMES = ["chromium", "chromium-browser", "google-chrome"];
/** Chromium reads only the last such list, so this one repeats what the tests need of Playwright's. */
const DISABLED_FEATURES = [
  ...["AvoidCorsURLLoaderRestartOnRedirect", "AvoidUnnecessaryBeforeUnloadCheckSync", "DestroyProfileOnBrowserClose"],
  ...["HttpsFirstBalancedModeAutoEnable", "HttpsUpgrades", "PaintHolding", "ThirdPartyStoragePartitioning"],
  // These look for a network.
  ...["AimEnabled", "LensOverlay", "MediaRouter", "NetworkTimeServiceQuerying", "OptimizationHints"],
  "PreconnectToSearch",
  // These start processes that no test uses, for each window, and a new frame for each page.
  ...["WebUIOmniboxPopup", "WebUIOmniboxAimPopup", "SpareRendererForSitePerProcess", "RenderDocument"],
];
const BROWSER_FLAGS = [
  `--disable-features=${DISABLED_FEATURES}`,
  // Even a headless window draws and animates its toolbar, unless it has none.
  "--kiosk",
  // No page lives long enough for optimized code to repay its compiling.
  "--js-flags=--no-turbofan --no-maglev",
  "--disable-gpu",
  "--disable-quic",
  "--disable-background-networking",
  "--disable-component-update",
  "--disable-sync",
];

export const executablePath =
  process.env.CHROMIUM_PATH ||
  (process.env.PATH ?? "")
    .split(delimiter)
    .flatMap((folder) => BROWSER_NAMES.map((name) => join(folder, name)))
    .find(existsSync);

if (!executablePath) {
  // Vitest hides what a file that passes writes through `console`.
  process.stderr.write(
    "Skipped the browser tests (a key's life, forms without JavaScript, accessibility): no chromium on PATH, and CHROMIUM_PATH is not set.\n",
  );
}

export function launchBrowser(): Promise<Browser> {
  return chromium.launch({ executablePath, args: BROWSER_FLAGS });
}

/** Gathers script errors, and whatever the content security policy blocks. */
export function complaintsOf(page: Page): string[] {
  const complaints: string[] = [];
  page.on("pageerror", (error) => complaints.push(error.message));
  page.on("console", (message) => /Content.Security.Policy/i.test(message.text()) && complaints.push(message.text()));
  return complaints;
}

export interface Look {
  colorScheme: "light" | "dark";
  width: number;
}

/** It passes axe, and does not scroll sideways. */
export async function expectAccessible(page: Page): Promise<void> {
  await page.evaluate(AXE);
  await audit(page, page.url());
}

/** The same in each look. The page starts in the first or the last, and is left in the other, which saves a resize. */
export async function expectAccessibleIn(page: Page, looks: Look[]): Promise<void> {
  const inOrder = page.viewportSize().width === looks[0].width ? looks : looks.toReversed();
  await expectAccessible(page);
  for (const look of inOrder.slice(1)) {
    const isOnlyColor = look.width === page.viewportSize().width;
    await show(page, look);
    await audit(page, `${page.url()} in ${JSON.stringify(look)}`, isOnlyColor ? { runOnly: COLOR_RULES } : {});
  }
}

async function show(page: Page, { colorScheme, width }: Look): Promise<void> {
  await Promise.all([page.emulateMedia({ colorScheme }), page.setViewportSize({ ...page.viewportSize(), width })]);
}

async function audit(page: Page, label: string, options: RunOptions = {}): Promise<void> {
  const { found, width } = await page.evaluate(async (options) => {
    const { violations } = await axe.run({ ...options, preload: false, resultTypes: ["violations"] });
    const found = violations.flatMap(({ id, nodes }) => nodes.map(({ html }) => `${id}: ${html}`));
    return { found, width: document.documentElement.scrollWidth };
  }, options);
  expect.soft(found, label).toEqual([]);
  expect.soft(width, label).toBeLessThanOrEqual(page.viewportSize().width);
}
