import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { Page } from "@playwright/test";
import { test as base, open } from "./fixtures";

/** Adds an empty folder to keep archives in. */
export const test = base.extend<{ folder: string }>({
  folder: async ({}, use) => {
    const folder = mkdtempSync(join(tmpdir(), "drover-store-"));
    await use(folder);
    rmSync(folder, { recursive: true });
  },
});

export async function askForArchive(page: Page, workload: string, store: string): Promise<void> {
  await open(page, `/workloads/default/statefulset/${workload}`);
  await page.getByRole("link", { name: "Archive now" }).click();
  await page.getByRole("dialog").getByLabel("Store").fill(store);
}
