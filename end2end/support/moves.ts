import type { Page } from "@playwright/test";
import { confirm, expect, open, state } from "./fixtures";

export interface MoveOptions {
  to: string;
  limit?: string;
  hold?: boolean;
}

/** Opens the Move dialog from the list of workloads, and fills it in. */
export async function plan(page: Page, workload: string, { to, limit, hold }: MoveOptions): Promise<void> {
  await open(page, `/workloads?q=${workload}`);
  await page.getByRole("link", { name: `Move ${workload}`, exact: true }).click();
  const dialog = page.getByRole("dialog");
  await dialog.getByRole("link", { name: to }).click();
  await expect(dialog.getByRole("button", { name: `Move to ${to}` })).toBeVisible();
  if (limit) await dialog.getByLabel("Rate limit").fill(limit);
  if (hold) await dialog.getByLabel("Hold").check();
}

/** Starts a move, and ends on its page. */
export async function move(page: Page, workload: string, options: MoveOptions): Promise<void> {
  await plan(page, workload, options);
  await confirm(page, `Move to ${options.to}`);
  await expect(page).toHaveURL(/\/migrations\/.+/);
}

export const reaches = (page: Page, phase: string) =>
  expect(state(page)).toHaveText(phase, { timeout: 90_000 });

export const end = (page: Page, side: "Source" | "Target") => page.getByRole("region", { name: side });

/** The bytes copied so far, as the page shows them. */
export async function copied(page: Page): Promise<number> {
  const shown = await page.locator("dt:text-is('Data') + dd").innerText();
  const [, amount, unit] = /^([\d.]+) (\w+)/.exec(shown) ?? [];
  return Number(amount) * 1024 ** ["B", "KiB", "MiB", "GiB"].indexOf(unit ?? "");
}
