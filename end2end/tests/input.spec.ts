// An action keeps its input and shows its result.
import { confirm, expect, inspect, open, row, test, together } from "../support/fixtures";
import { field, kubectl } from "../support/lab";
import { move, reaches } from "../support/moves";

test("quick ticks all count, and each of several moves has its result @slow", async ({ page, writer }) => {
  const names = ["pick-free", "pick-tied", "pick-busy", "pick-gone"];
  const writers = await Promise.all(names.map((name) => writer(name)));
  await kubectl("create", "pdb", "pick-tied", "--selector=app=pick-tied", "--max-unavailable=0");
  await move(page, "pick-busy", { to: "worker-2", hold: true });
  await open(page, "/workloads?q=pick-");
  await page.setViewportSize({ width: 390, height: 844 });
  for (const name of names) await page.getByRole("checkbox", { name: `Select ${name}` }).click();
  await expect(page.getByRole("checkbox", { checked: true })).toHaveCount(4);
  expect((await page.getByRole("checkbox").first().boundingBox())?.width).toBeGreaterThanOrEqual(24);
  const several = page.getByRole("link", { name: "Move 4 workloads" });
  await expect(several).toBeInViewport({ ratio: 1 });
  await page.setViewportSize({ width: 1280, height: 720 });
  await inspect(page, "selection");

  await writers[3]?.remove();
  await expect(row(page, "pick-gone")).toHaveCount(0);
  await several.click();
  const dialog = page.getByRole("dialog");
  await expect(dialog).toContainText(/pick-busy is left out.*these options do not apply/);
  await expect(dialog).toContainText("pick-gone is left out");
  await dialog.getByLabel("Hold").check();
  await dialog.getByRole("link", { name: "worker-2" }).click();
  await inspect(page, "several");
  await confirm(page, "Move to worker-2");
  const toast = page.locator(".toast");
  await expect(toast).toContainText(
    /Asked for 1 of 2 moves.*pick-free in default: Its move.*pick-tied in default/,
  );
  await expect(toast).toHaveClass(/tone-warn/);
  await inspect(page, "several-results");
  await row(page, "pick-free").getByRole("link", { name: "pick-free" }).click();
  await reaches(page, "Synced");
  await kubectl("delete", "pdb/pick-tied");
  await kubectl("delete", "migration", "data-pick-free-0-move-1", "data-pick-busy-0-move-1");
});

test("an open dialog keeps its target and what was typed", async ({ page, writer }) => {
  await writer("steady");
  await open(page, "/workloads?do=move&on=default/statefulset/steady");
  const dialog = page.getByRole("dialog");
  const button = dialog.getByRole("button", { name: /^Move to/ });
  const target = (await button.innerText()).replace("Move to ", "");
  await dialog.getByLabel("Rate limit").fill("3MiB");
  await kubectl("cordon", target);
  try {
    await expect(dialog.getByRole("link", { name: target })).toContainText("Ruled out");
    await expect(button).toHaveText(`Move to ${target}`);
    await expect(button).toBeDisabled();
    await expect(dialog.getByLabel("Rate limit")).toHaveValue("3MiB");
    await expect(dialog.getByLabel("Rate limit")).toBeFocused();
  } finally {
    await kubectl("uncordon", target);
  }
});

test("a field is checked where it stands, and ports are read as typed", together, async ({ page }) => {
  const dialog = page.getByRole("dialog");
  await open(page, "/nfsvolumes?do=declare&on=nfsvolumes");
  await dialog.getByLabel("Server").fill("nas example");
  await page.keyboard.press("Tab");
  await expect(dialog.getByLabel("Server")).toHaveAccessibleErrorMessage(/"nas example"/);

  await kubectl("create", "namespace", "ports");
  await open(page, "/microservices?do=declare&on=microservices");
  const exclusive = dialog.getByLabel("Exclusive ports");
  await exclusive.fill("8080:80");
  await dialog.getByLabel("Name", { exact: true }).fill("ports");
  await expect(exclusive).toHaveAccessibleErrorMessage(/8080:80/);
  await exclusive.fill("tcp/9092, :9094 9096-9097");
  await dialog.getByLabel("Namespace").fill("ports");
  await dialog.getByLabel("Image").fill("busybox:1.37");
  await dialog.getByLabel("Replicas").fill("0");
  await confirm(page, "Declare");
  const stored = await field(".spec.placement.exclusive", "-n", "ports", "microservice/ports");
  await kubectl("delete", "-n", "ports", "microservice/ports");
  expect(JSON.parse(stored)).toEqual(["9092", "9094", "9096", "9097"]);
});
