// Keeping a standby, and failing over to it.
import { confirm, expect, inspect, open, test } from "../support/fixtures";
import { kubectl, lab } from "../support/lab";
import { reaches } from "../support/moves";

test("a standby is kept from a workload's page, and Recover promotes it @slow", async ({ page, writer }) => {
  const [ledger] = await Promise.all([writer("ledger", { mebibytes: 8 }), writer("notes")]);
  const [dialog, standby] = [page.getByRole("dialog"), page.getByRole("region", { name: "Standby" })];
  await open(page, "/workloads/default/statefulset/ledger");
  await standby.getByRole("link", { name: "Keep a standby" }).click();
  await expect(dialog).toContainText(/Space\s*8\.\d MiB.*Pause in each round.*Lost with its node/);
  await dialog.getByRole("combobox", { name: "Node" }).selectOption("worker-2");
  await dialog.getByLabel("A round every").fill("2 days");
  await dialog.getByRole("button", { name: "Keep a standby" }).click();
  await expect(page.getByRole("alert")).toContainText("between 1 s and 1 h");
  await dialog.getByLabel("A round every").fill("2s");
  await inspect(page, "standby-dialog");
  const witnessed = await ledger.witnessed();
  await confirm(page, "Keep a standby");
  await expect(standby).toContainText(/On worker-2, and \d s old.*Ready/);
  await inspect(page, "standby");

  await open(page, "/");
  await expect(page.getByRole("region", { name: "Is my data safe?" })).toContainText(/Standby \d s old/);
  await inspect(page, "overview-standby");
  await lab("stop", "worker-1");
  try {
    const stranded = page.getByRole("region", { name: "Stranded on worker-1" });
    await expect(stranded).toContainText(/promotes the standby.*The writes up to .* survive/);
    await expect(page.getByRole("region", { name: "Is my data safe?" })).toContainText(/Standby .*min.* old/);
    await inspect(page, "stranded-standby");
    await stranded.getByRole("link", { name: "Recover worker-1" }).click();
    await dialog.getByLabel("Type worker-1").fill("worker-1");
    await inspect(page, "recover-standby");
    await confirm(page, "Recover");
    await open(page, "/migrations/default/data-ledger-0-recovery-1");
    await reaches(page, "Succeeded");
    await inspect(page, "promotion");
    await ledger.expectOn("worker-2", witnessed);

    await open(page, "/workloads/default/statefulset/ledger");
    await expect(standby).toContainText("has no standby now");
    await standby.getByRole("link", { name: "Delete" }).click();
    await confirm(page, "Delete the standby");
    await expect(standby).toContainText("No standby");
  } finally {
    await lab("start", "worker-1");
    await kubectl("wait", "node/worker-1", "--for=condition=Ready", "--timeout=90s");
    await kubectl("patch", "node/worker-1", "-p", '{"spec":{"taints":[]}}');
  }
});
