import { confirm, expect, inspect, open, row, state, test, together } from "../support/fixtures";
import { field, kubectl, lab } from "../support/lab";
import { copied, end, move, plan, reaches } from "../support/moves";

test("an admin approves a worker and watches a workload move to it", async ({ page, writer }) => {
  await kubectl("taint", "node", "worker-2", "drover.internal/unapproved:NoSchedule", "--overwrite");
  const ledger = await writer("ledger", { mebibytes: 96 });

  await open(page, "/");
  await expect(page.getByRole("region", { name: "Needs attention" })).toContainText("worker-2 is waiting");
  await inspect(page, "overview");
  await plan(page, "ledger", { to: "worker-2" });
  await expect(page.getByRole("link", { name: "worker-2" })).toContainText("Ruled out");
  await expect(page.getByRole("button", { name: "Move to worker-2" })).toBeDisabled();
  await inspect(page, "plan-blocked");

  await open(page, "/nodes");
  await expect(page.getByRole("row").nth(1)).toContainText("worker-2");
  await inspect(page, "nodes");
  await page.getByRole("button", { name: "Approve worker-2" }).click({ timeout: 60_000 });
  await expect(row(page, "worker-2")).toContainText("Ready", { timeout: 60_000 });
  expect(await field(".spec.taints", "node/worker-2")).not.toContain("unapproved");

  await plan(page, "ledger", { to: "worker-2", limit: "12MiB" });
  await expect(page.getByRole("dialog")).toContainText(/96\.\d MiB/);
  await inspect(page, "plan");
  let loads = 0;
  page.on("load", () => loads++);
  const witnessed = await ledger.witnessed();
  await confirm(page, "Move to worker-2");
  await expect.poll(() => copied(page)).toBeGreaterThan(0);
  const earlier = await copied(page);
  await expect(end(page, "Source")).toContainText("True copy");
  await expect.poll(() => copied(page), { intervals: [200] }).toBeGreaterThan(earlier + 2 ** 24);
  await inspect(page, "copying");

  await reaches(page, "Succeeded");
  await expect(end(page, "Target")).toContainText("True copy");
  await expect(page.getByRole("region", { name: "Timeline" })).toContainText(/Outage: [\d.]+ s/);
  expect(loads).toBe(0);
  await ledger.expectOn("worker-2", witnessed);
  await inspect(page, "succeeded");
  for (const path of [
    "migrations",
    "workloads",
    "workloads/default/statefulset/ledger",
    "nodes/worker-1",
    "activity",
  ]) {
    await open(page, `/${path}`);
    await inspect(page, `page-${path.replaceAll("/", "-")}`);
  }
  await expect(row(page, "worker-2").first()).toContainText("admin");
  await open(page, "/migrations");
  await expect(row(page, "ledger").first()).toContainText("data-ledger-0-move-1 in default");
  await open(page, "/");
  await expect(page.getByRole("link", { name: /^\d kept cop.*, \d{2,3}(\.\d)? MiB/ })).toHaveAttribute(
    "href",
    /worker-1/,
  );
  await inspect(page, "overview-kept");
});

test("a move whose target dies says why, and succeeds on Retry @slow", async ({ page, writer }) => {
  const orders = await writer("orders", { mebibytes: 24 });
  const pod = await orders.uid();
  await move(page, "orders", { to: "worker-2", limit: "6MiB" });
  await expect.poll(() => copied(page), { intervals: [100] }).toBeGreaterThan(0);
  await lab("stop", "worker-2");
  try {
    await reaches(page, "Failed");
    const failure = page.getByRole("region", { name: "Failure" });
    await expect(failure).toContainText("Failed while copying");
    await expect(failure).toContainText("worker-2");
    await expect(failure).toContainText("It is on worker-1");
    await expect(failure).toContainText("The workload is running on worker-1");
    expect(await orders.uid()).toBe(pod);
    await inspect(page, "failed");
  } finally {
    await lab("start", "worker-2");
  }
  await kubectl("wait", "node/worker-2", "--for=condition=Ready");
  const witnessed = await orders.witnessed();
  await page.getByRole("button", { name: "Retry" }).click();
  await reaches(page, "Succeeded");
  await orders.expectOn("worker-2", witnessed);
});

test("a cancelled move leaves the workload untouched", together, async ({ page, writer }) => {
  const cache = await writer("cache", { mebibytes: 16 });
  const pod = await cache.uid();
  await plan(page, "cache", { to: "worker-2", limit: "fast" });
  await page.getByRole("button", { name: "Move to worker-2" }).press("Enter");
  await expect(page.getByRole("alert")).toContainText('"fast" is not a rate');
  await expect(page.getByLabel("Rate limit")).toBeFocused();
  await inspect(page, "mistake");
  await page.getByLabel("Rate limit").fill("256KiB");
  await expect(page.locator("dt:text-is('Copy time') + dd")).toContainText(/1 min.*at 256.* KiB\/s/);
  await confirm(page, "Move to worker-2");
  await reaches(page, "Copying");

  await page.getByRole("link", { name: "Cancel move" }).click();
  await expect(page.getByRole("dialog")).toContainText("stays as it is on worker-1");
  await inspect(page, "cancel");
  await confirm(page, "Cancel the move");
  await reaches(page, "Cancelled");
  await expect(end(page, "Source")).toContainText("True copy");
  expect(await cache.uid()).toBe(pod);
  await inspect(page, "cancelled");
  await open(page, "/migrations?q=cache");
  await expect(row(page, "Cancelled")).not.toContainText(/16\.\d MiB/);
});

test(
  "a held move cuts over unwatched, moves back, and its kept copy is discarded",
  together,
  async ({ page, writer }) => {
    const notes = await writer("notes");
    const pod = await notes.uid();
    await move(page, "notes", { to: "worker-2", hold: true });
    await reaches(page, "Synced");
    expect(await notes.uid()).toBe(pod);
    await inspect(page, "synced");

    const address = page.url();
    await page.getByRole("link", { name: "Cut over" }).click();
    await expect(page.getByRole("dialog")).toContainText("Expect an outage of about");
    await confirm(page, "Stop and cut over");
    await page.goto("about:blank");
    const migration = `migration/${address.split("/").at(-1)}`;
    await kubectl("wait", migration, "--for=jsonpath={.status.phase}=Succeeded", "--timeout=60s");
    await open(page, address);
    expect(await state(page).innerText()).toBe("Succeeded");

    const writtenThere = await notes.witnessed();
    await page.getByRole("link", { name: "Move back" }).click();
    await confirm(page, "Move to worker-1");
    await expect(page).not.toHaveURL(address);
    await reaches(page, "Succeeded");
    await notes.expectOn("worker-1", writtenThere);

    await open(page, address);
    await expect(page.locator("main")).toContainText("Its data is now on worker-1");
    await expect(page.locator("main")).not.toContainText("True copy");
    await page.getByRole("link", { name: "Discard data-notes-0 on worker-1" }).click();
    await expect(page.getByRole("dialog")).toContainText("cannot be undone");
    await inspect(page, "discard");
    const folder = await page.locator("dt:text-is('Folder') + dd").innerText();
    await lab("node", "worker-1", "--", "test", "-e", `${folder}/lines`);
    await confirm(page, "Delete this copy");
    await expect(page.getByRole("region", { name: "Kept copies" })).toBeHidden();
    await lab("node", "worker-1", "--", "test", "!", "-e", `${folder}/lines`);
    await notes.expectOn("worker-1", writtenThere);
  },
);

test("a workload that crashes on the target is reported, and moves back @slow", async ({ page, writer }) => {
  const picky = await writer("picky", { crashesOn: "worker-2" });
  const witnessed = await picky.witnessed();
  await move(page, "picky", { to: "worker-2" });
  await reaches(page, "Failed");
  await expect(page.getByRole("region", { name: "Failure" })).toContainText("crashing on worker-2");
  await expect(end(page, "Target")).toContainText("True copy");
  await inspect(page, "crashed");

  await page.getByRole("link", { name: "Move back" }).click();
  await confirm(page, "Move to worker-1");
  await reaches(page, "Succeeded");
  await picky.expectOn("worker-1", witnessed);
});

test("selected workloads move together, and a drain empties their node @slow", async ({ page, writer }) => {
  const both = await Promise.all([writer("left"), writer("right")]);
  await open(page, "/workloads");
  for (const { name } of both) {
    await page.getByRole("checkbox", { name: `Select ${name}` }).click();
    await expect(page.getByRole("checkbox", { name: `Select ${name}` })).toBeChecked();
  }
  await page.getByRole("link", { name: "Move 2 workloads" }).click();
  await page.getByRole("dialog").getByRole("link", { name: "worker-2" }).click();
  await expect(page.getByRole("button", { name: "Move to worker-2" })).toBeEnabled();
  await confirm(page, "Move to worker-2");
  for (const { name } of both)
    await expect(row(page, name).first()).toContainText("Succeeded", { timeout: 60_000 });

  await open(page, "/nodes");
  await page.getByRole("link", { name: "Drain worker-2" }).click();
  await expect(page.getByRole("dialog")).toContainText(/2 workloads.*left.*right/s);
  await inspect(page, "drain");
  await confirm(page, "Cordon and drain");
  try {
    await expect(state(page)).toHaveText("Draining");
    await expect(state(page)).toHaveText("Cordoned", { timeout: 90_000 });
    await expect(page.locator("main")).toContainText("No stateful workloads");
    for (const { name } of both) expect(await field(".spec.nodeName", `pod/${name}-0`)).not.toBe("worker-2");
    await page.getByRole("button", { name: "Uncordon" }).click();
    await expect(state(page)).toHaveText("Ready");
  } finally {
    await kubectl("uncordon", "worker-2");
  }
});

test("a claim gets another size on its own node @slow", async ({ page, writer }) => {
  const grown = await writer("grown");
  await plan(page, "grown", { to: "worker-2" });
  const dialog = page.getByRole("dialog");
  await dialog.getByText("Change its class or size").click();
  await dialog.getByLabel("New size").fill("3 GiB");
  await dialog.getByRole("link", { name: /^worker-1/ }).click();
  await expect(dialog).toContainText("The StatefulSet grown will disagree");
  await inspect(page, "plan-resize");
  await confirm(page, "Move to worker-1");
  await reaches(page, "Succeeded");
  await expect(page.locator("dt:text-is('New size') + dd")).toHaveText("3Gi");
  await grown.expectOn("worker-1");
});

test("a tracked move says so, and a difference in its kept copy is loud @slow", async ({ page, writer }) => {
  const tracked = await writer("tracked", { mebibytes: 8 });
  await plan(page, "tracked", { to: "worker-2" });
  await page.getByRole("dialog").getByLabel("Track writes").check();
  await inspect(page, "plan-tracked");
  await confirm(page, "Move to worker-2");
  await reaches(page, "Succeeded");
  await tracked.expectOn("worker-2");
  const name = "migration/data-tracked-0-move-1";
  await expect.poll(() => field(".status.cleanup", name)).toBe("Done");
  await expect(page.locator("dt:text-is('Write tracking') + dd")).toContainText(/^On/);

  const warning = { reason: "CopiesDiffer", message: "The kept copy differs.", remedy: "Check the data." };
  await kubectl(
    "patch",
    name,
    "--subresource=status",
    "--type=merge",
    "-p",
    JSON.stringify({ status: { tracking: "Differs", warnings: [warning] } }),
  );
  await expect(page.locator("main")).toContainText("differs from what was delivered");
  await inspect(page, "differs");
  await open(page, "/");
  await expect(page.getByRole("region", { name: "Needs attention" })).toContainText("tracked");
  await inspect(page, "overview-differs");
});
