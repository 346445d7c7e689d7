import { expect, inspect, open, row, state, test, together } from "../support/fixtures";
import { apply, field, kubectl } from "../support/lab";

test("an empty list says how to fill it, and a wrong address says so", async ({ page }) => {
  await open(page, "/kept-copies");
  await expect(page.locator("main")).toContainText("Each finished move leaves one");
  await open(page, "/workloads");
  await expect(page.locator("main")).toContainText("Create a StatefulSet");
  await inspect(page, "empty");
  expect((await page.goto("/nodes/nowhere"))?.status()).toBe(404);
  await expect(page.locator("main")).toContainText('There is no node named "nowhere"');
  await inspect(page, "missing");
});

test("search, order and dialogs are in the address, and work by keyboard", async ({ page }) => {
  const names = page.locator("tbody td:first-child a");
  await open(page, "/nodes?sort=-name");
  await page.keyboard.press("/");
  await page.keyboard.type("WORKER");
  await expect(names).toHaveText(["worker-2", "worker-1"]);
  await expect(page).toHaveURL(/q=WORKER&sort=-name/);
  await open(page, page.url());
  await expect(names).toHaveText(["worker-2", "worker-1"]);

  const drain = page.getByRole("link", { name: "Drain worker-1" });
  await drain.focus();
  await page.keyboard.press("Enter");
  await expect(page.getByRole("dialog")).toBeFocused();
  await page.keyboard.press("Tab");
  await expect(page.getByRole("link", { name: "Close" })).toBeFocused();
  await page.keyboard.press("Escape");
  await expect(drain).toBeFocused();

  await page.getByRole("link", { name: "Offline" }).click();
  await page.getByRole("link", { name: "Show all" }).click();
  await expect(names).toHaveCount(3);
  await expect(page.getByRole("searchbox")).toHaveValue("");
  await page.goBack();
  await expect(page.locator("main")).toContainText("No nodes match");
});

test("a lost connection is shown, and mends itself", async ({ page, server }) => {
  await open(page, "/nodes/worker-1");
  expect(await server.stop()).toBe(0);
  try {
    await expect(page.getByText("Connection lost")).toBeVisible();
    await inspect(page, "offline");
    await kubectl("cordon", "worker-1");
  } finally {
    await server.start();
  }
  await expect(state(page)).toHaveText("Cordoned");
  await expect(page.getByText("Connection lost")).toBeHidden();
  await kubectl("uncordon", "worker-1");
  await expect(state(page)).toHaveText("Ready");
});

test("markup from the cluster and from the address is shown as text", together, async ({ page, request }) => {
  const markup = `</script><b id="made">"bold" & \\u003c</b><!--`;
  const metadata = { name: "marked", annotations: { "drover.internal/requested-by": markup } };
  const spec = { workload: { kind: "StatefulSet", name: "absent" }, targetNode: "worker-2" };
  await apply({ apiVersion: "drover.internal/v1", kind: "Migration", metadata, spec });
  await expect.poll(async () => (await request.get("/migrations/default/marked")).status()).toBe(200);
  await open(page, "/migrations/default/marked");
  await expect(page.locator("main header")).toContainText(markup);
  await expect(page.locator("#made")).toHaveCount(0);
  await kubectl("delete", "migration/marked");

  await open(page, `/nodes?q=${encodeURIComponent(markup)}`);
  await expect(page.getByRole("searchbox")).toHaveValue(markup);
  await open(page, `/nodes/${encodeURIComponent("<b id=made>")}`);
  await expect(page.locator("main")).toContainText("<b id=made>");
  await expect(page.locator("#made")).toHaveCount(0);
});

test.describe("without the bundle", () => {
  test.use({ javaScriptEnabled: false, contextOptions: { reducedMotion: "reduce" } });

  test("pages are whole and their buttons work", async ({ page, writer }) => {
    await writer("plain");
    await page.goto("/nodes/server-1");
    await page.getByRole("button", { name: "Cordon" }).click();
    await expect(page.locator(".toast")).toContainText("server-1 is cordoned");
    expect(await field(".spec.unschedulable", "node/server-1")).toBe("true");
    await page.getByRole("button", { name: "Uncordon" }).click();
    await expect(state(page)).toHaveText("Ready");

    await page.goto("/workloads");
    await page.getByRole("searchbox").fill("plain");
    await page.keyboard.press("Enter");
    await row(page, "plain").getByRole("link", { name: "Move" }).click();
    await expect(page.getByRole("dialog")).toContainText("Expected outage");
    await page.getByLabel("Rate limit").fill("fast");
    await page.getByRole("button", { name: /^Move to/ }).click();
    await expect(page.getByRole("alert")).toContainText('"fast" is not a rate');
    await expect(page.getByLabel("Rate limit")).toHaveValue("fast");
    await page.getByLabel("Rate limit").clear();
    await page.getByLabel("Hold").check();
    await page.getByRole("button", { name: /^Move to/ }).click();
    await expect(page).toHaveURL(/\/migrations\/default\/data-plain/);
    const migration = `migration/${page.url().split("/").at(-1)}`;
    expect(await field(".spec.hold", migration)).toBe("true");
    await kubectl("delete", migration);
  });
});
