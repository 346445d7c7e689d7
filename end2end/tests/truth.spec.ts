// A page says only what is so.
import { readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Page } from "@playwright/test";
import { askForArchive, test } from "../support/archives";
import { confirm, expect, inspect, open, row, state, together } from "../support/fixtures";
import { apply, kubectl, required, run } from "../support/lab";
import { reaches } from "../support/moves";

const attention = (page: Page) => page.getByRole("region", { name: "Needs attention" });

test("a damaged archive and a failing schedule are not green", together, async ({ page, writer, folder }) => {
  await writer("diary");
  const [dialog, archives] = [page.getByRole("dialog"), page.getByRole("region", { name: "Archives" })];
  await askForArchive(page, "diary", `file://${folder}`);
  await confirm(page, "Take the archive");
  await reaches(page, "Succeeded");
  const files = readdirSync(folder, { recursive: true, encoding: "utf8" });
  writeFileSync(join(folder, files.find((file) => file.endsWith(".zst")) ?? ""), "rot");
  await page.getByRole("button", { name: "Verify" }).click();
  await reaches(page, "Damaged");
  await expect(page.locator("main .tone-good")).toHaveCount(0);
  await inspect(page, "archive-damaged");
  await page.getByRole("link", { name: "Delete" }).click();
  await confirm(page, "Delete the archive");
  await expect(page).toHaveURL("/archives");

  // A file stands where the store needs a folder.
  await run("rm", ["-rf", join(folder, "default")]);
  writeFileSync(join(folder, "default"), "");
  const [workload, store] = [{ kind: "StatefulSet", name: "diary" }, { url: `file://${folder}` }];
  const spec = { workload, store, everySeconds: 1800, keep: 1 };
  await apply({
    apiVersion: "drover.internal/v1",
    kind: "ArchiveSchedule",
    metadata: { name: "diary" },
    spec,
  });
  await open(page, "/workloads/default/statefulset/diary");
  await expect(archives.getByText("Failing")).toBeVisible({ timeout: 60_000 });
  await inspect(page, "schedule-failing");
  await archives.getByRole("link", { name: "Schedule", exact: true }).click();
  await expect(dialog.getByLabel("Every")).toHaveValue("30m");
  await open(page, "/");
  await expect(attention(page)).toContainText("diary missed its scheduled archive");
  await open(page, "/workloads/default/statefulset/diary");
  await page.getByRole("link", { name: "End the schedule" }).click();
  await confirm(page, "End the schedule");
  await expect(archives).toContainText("No schedule");
  await open(page, "/");
  await expect(attention(page)).not.toContainText("diary");
});

test("a declaration says that it crashes, and what deleting it removes @slow", async ({ page }) => {
  const template = { spec: { containers: [{ name: "main", image: "busybox:1.37", command: ["false"] }] } };
  const service = (name: string) => ({
    apiVersion: "drover.internal/v1",
    kind: "Microservice",
    metadata: { name },
    spec: { deployment: { template } },
  });
  await kubectl("create", "deployment", "taken", "--image=busybox:1.37", "--replicas=0");
  await apply(service("looping"), service("taken"));
  await open(page, "/microservices?show=trouble");
  await expect(row(page, "looping")).toContainText("Crashing", { timeout: 60_000 });
  await page.getByRole("link", { name: "taken" }).click();
  await page.getByRole("link", { name: "Delete" }).click();
  await expect(page.getByRole("dialog")).toContainText("The Deployment taken is not its own, and stays");
  await confirm(page, "Delete");
  await kubectl("delete", "deployment/taken", "microservice/looping");
});

test("a workload's page stays true all through its move", together, async ({ page, writer }) => {
  await writer("watched");
  await open(page, "/workloads/default/statefulset/watched");
  await page.evaluate(() => {
    const main = document.querySelector("main") as HTMLElement;
    const note = () => (main.dataset.titles += `${main.querySelector("h1")?.textContent}/`);
    new MutationObserver(note).observe(main, { subtree: true, childList: true, characterData: true });
    main.dataset.titles = "";
  });
  await run(required("DROVER"), ["migrate", "statefulset/watched", "--to", "worker-2"]);
  await expect(page.locator("main header")).toContainText("Its data is on worker-2");
  await expect(state(page)).toHaveText("Running");
  expect(await page.locator("main").getAttribute("data-titles")).toMatch(/^(watched\/)+$/);
});

test("a drain that a workload blocks needs the admin @slow", async ({ page, writer }) => {
  await writer("anchor", { pod: { nodeSelector: { "kubernetes.io/hostname": "worker-1" } } });
  await open(page, "/nodes/worker-1?do=drain&on=worker-1");
  try {
    await confirm(page, "Cordon and drain");
    await expect(page.getByRole("region", { name: "Drain" })).toContainText("Blocked");
    await inspect(page, "drain-blocked");
    await open(page, "/");
    await expect(attention(page)).toContainText(/worker-1 cannot finish its drain.*anchor/);
    await open(page, "/nodes/worker-1");
    await page.getByRole("button", { name: "Stop draining" }).click();
    await expect(state(page)).toHaveText("Cordoned");
    await open(page, "/activity");
    await expect(row(page, "Stopped")).toContainText("worker-1");
  } finally {
    await kubectl("uncordon", "worker-1");
  }
});
