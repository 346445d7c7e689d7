// No page is a dead end.
import { confirm, expect, inspect, open, row, state, test, together } from "../support/fixtures";
import { apply, kubectl } from "../support/lab";
import { move, reaches } from "../support/moves";

test("every one of eight visible windows loads and stays live", async ({ page, context }) => {
  const pages = [page];
  while (pages.length < 8) pages.push(await context.newPage());
  for (const each of pages) await open(each, "/nodes/worker-2");
  await kubectl("cordon", "worker-2");
  try {
    for (const each of pages) await expect(state(each)).toHaveText("Cordoned");
  } finally {
    await kubectl("uncordon", "worker-2");
  }
});

test("a change sends and redraws only its own row", async ({ page }) => {
  const client = await page.context().newCDPSession(page);
  const updates: string[] = [];
  await client.send("Network.enable");
  client.on("Network.eventSourceMessageReceived", ({ data }) => updates.push(data));
  await open(page, "/nodes");
  await expect(row(page, "Disk not measured")).toHaveCount(0);
  await expect.poll(() => updates.join()).toContain("worker-1");
  const drain = page.getByRole("link", { name: "Drain worker-1" });
  await drain.focus();
  updates.length = 0;
  await kubectl("cordon", "worker-2");
  try {
    await expect(row(page, "worker-2")).toContainText("Cordoned");
    await expect(drain).toBeFocused();
    const change = updates.find((update) => update.includes(String.raw`\"cordoned\":true`));
    expect(change).not.toContain("worker-1");
  } finally {
    await kubectl("uncordon", "worker-2");
  }
});

test("a failed move leads to another node, and its copy outlives it", together, async ({ page, writer }) => {
  await writer("roamer");
  const spec = { workload: { kind: "StatefulSet", name: "roamer" }, targetNode: "absent" };
  await apply({ apiVersion: "drover.internal/v1", kind: "Migration", metadata: { name: "astray" }, spec });
  await open(page, "/migrations?q=roamer");
  await row(page, "astray").getByRole("link", { name: "roamer" }).click();
  await reaches(page, "Failed");
  await page.getByRole("link", { name: "Choose another node" }).click();
  await page.getByRole("button", { name: "Cancel, and choose a node" }).click();
  await expect(page.getByRole("dialog").getByRole("button", { name: /^Move to/ })).toBeEnabled();

  await move(page, "roamer", { to: "worker-2" });
  await reaches(page, "Succeeded");
  await kubectl("delete", `migration/${page.url().split("/").at(-1)}`, "migration/astray");
  await page.getByRole("link", { name: "Migrations" }).first().click();
  await page.getByRole("link", { name: "Kept copies", exact: true }).click();
  const copy = row(page, "data-roamer-0");
  await expect(copy).toContainText(/\d{4}-\d\d-\d\d \d\d:\d\d:\d\d UTC/);
  await expect(copy.getByRole("link", { name: "data-roamer-0", exact: true })).toHaveAttribute(
    "href",
    "/nodes/worker-1",
  );

  await open(page, "/workloads/default/statefulset/roamer");
  await page.getByRole("link", { name: "Discard several" }).click();
  await page.getByRole("link", { name: "Over a week" }).click();
  await expect(page.getByRole("dialog")).toContainText("No kept copy matches");
  await page.getByRole("link", { name: "Any age" }).click();
  const tick = page.getByLabel("default/data-roamer-0 on worker-1");
  await expect(tick).toBeChecked();
  await tick.uncheck();
  await page.getByRole("link", { name: "Over a day" }).click();
  await expect(tick).toBeHidden();
  await page.getByRole("link", { name: "Any age" }).click();
  await expect(tick).not.toBeChecked();
  await tick.check();
  await inspect(page, "discard-several");
  await confirm(page, "Delete the ticked copies");
  await expect(page.getByRole("region", { name: "Kept copies" })).toBeHidden();
});
