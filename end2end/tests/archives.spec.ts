import { readFileSync } from "node:fs";
import { askForArchive, test } from "../support/archives";
import { confirm, expect, inspect, open, row, together } from "../support/fixtures";
import { field, kubectl, lab } from "../support/lab";
import { reaches } from "../support/moves";

test(
  "a workload is archived, scheduled and restored",
  together,
  async ({ page, request, writer, folder }) => {
    const album = await writer("album");
    const [store, dialog] = [`file://${folder}`, page.getByRole("dialog")];
    await askForArchive(page, "album", "<b>srv</b>");
    await dialog.getByRole("button", { name: "Take the archive" }).click();
    await expect(page.getByRole("alert")).toContainText("not a URL");
    await dialog.getByLabel("Store").fill(store);
    await expect(dialog).toContainText("Pausing is off");
    await inspect(page, "archive-dialog");
    await dialog.getByLabel("Stop the workload").check();
    const witnessed = await album.witnessed();
    await confirm(page, "Take the archive");
    await reaches(page, "Succeeded");
    await expect(page.getByRole("region", { name: "Archive" })).toContainText("while stopped");
    await inspect(page, "archive");
    expect(await (await request.get("/metrics")).text()).toMatch(
      /newest_archive_timestamp_seconds\S*album\S* \d+/,
    );

    await open(page, "/archives?q=album");
    await page.getByRole("button", { name: "Verify album" }).click();
    await expect(page.getByText("is whole")).toBeVisible();
    await page.getByRole("link", { name: "Browse album" }).click();
    await dialog.getByRole("link", { name: "Open data-album-0" }).click();
    const link = dialog.getByRole("link", { name: "Download lines" });
    await expect(link).toBeVisible();
    await inspect(page, "browse-dialog");
    const [download] = await Promise.all([page.waitForEvent("download"), link.click()]);
    expect(download.suggestedFilename()).toBe("lines");
    expect(readFileSync(await download.path(), "utf8")).toMatch(/^1\b/);
    await dialog.getByRole("link", { name: "Close" }).click();
    await page.getByRole("link", { name: "Look in a store" }).click();
    await dialog.getByLabel("Store").fill(store);
    await confirm(page, "List its archives");
    await page
      .getByRole("region", { name: `In ${store}` })
      .getByRole("link", { name: "Restore album" })
      .click();
    await expect(dialog.getByLabel("Node for the new volume")).toHaveValue("worker-1");
    await dialog.getByLabel("Node for the new volume").selectOption("worker-2");
    await inspect(page, "restore-dialog");
    await confirm(page, "Restore this archive");
    await reaches(page, "Succeeded");
    await album.expectOn("worker-2", witnessed);

    await open(page, "/workloads/default/statefulset/album?do=schedule&on=default/statefulset/album");
    await expect(dialog.getByLabel("Store")).toHaveValue(store);
    await confirm(page, "Save the schedule");
    const archives = page.getByRole("region", { name: "Archives" });
    await expect(archives.getByText("Stored")).toHaveCount(2);
    await archives.getByRole("link", { name: "Schedule", exact: true }).click();
    await dialog.getByLabel("cron time").fill("30 3 1 1 *");
    await dialog.getByText("More options").click();
    await dialog.getByLabel("Also keep monthly").fill("6");
    await dialog.getByLabel("Name").fill("yearly");
    await inspect(page, "schedule-dialog");
    await confirm(page, "Save the schedule");
    await expect(archives).toContainText(/Every 1 d.*yearly.*keeping 7, 6 monthly/);
    await inspect(page, "workload-archives");
    await archives.getByRole("link", { name: "End the schedule" }).last().click();
    await confirm(page, "End the schedule");
    await expect(archives).not.toContainText("monthly");
    await open(page, "/archives?q=album");
    await inspect(page, "archives");
    await page.getByRole("link", { name: /^End .*album/ }).click();
    await confirm(page, "End the schedule");
    await page.getByRole("link", { name: "Delete album" }).first().click();
    await expect(dialog).toContainText("1 other good archive");
    await confirm(page, "Delete the archive");
    await expect(row(page, "album")).toHaveCount(1);
  },
);

test("a dead node's workloads are recovered from the overview @slow", async ({ page, writer, folder }) => {
  const [world] = await Promise.all([writer("world"), writer("scratch")]);
  const witnessed = await world.witnessed();
  await askForArchive(page, "world", `file://${folder}`);
  await confirm(page, "Take the archive");
  await reaches(page, "Succeeded");

  await open(page, "/");
  await lab("stop", "worker-1");
  try {
    const stranded = page.getByRole("region", { name: "Stranded on worker-1" });
    await expect(stranded).toContainText(/It has no archive.*takes the archive.*taken live/, {
      timeout: 90_000,
    });
    await inspect(page, "stranded");
    await stranded.getByRole("link", { name: "Recover worker-1" }).click();
    const dialog = page.getByRole("dialog");
    await dialog.getByLabel("Restore to").selectOption("worker-2");
    await dialog.getByLabel("Type worker-1").fill("worker-2");
    await dialog.getByRole("button", { name: "Recover" }).click();
    await expect(page.getByRole("alert")).toContainText("must really be off");
    await dialog.getByLabel("Type worker-1").fill("worker-1");
    await inspect(page, "recover-dialog");
    await confirm(page, "Recover");
    await open(page, "/migrations/default/data-world-0-recovery-1");
    await reaches(page, "Succeeded");
    await inspect(page, "recovery");
    await world.expectOn("worker-2", witnessed);
    expect(await field(".spec.taints[*].key", "node/worker-1")).toContain("out-of-service");
  } finally {
    await lab("start", "worker-1");
    await kubectl("wait", "node/worker-1", "--for=condition=Ready", "--timeout=90s");
    await kubectl("patch", "node/worker-1", "-p", '{"spec":{"taints":[]}}');
  }
});
