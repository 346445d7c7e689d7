// What an admin runs a cluster with: sizes, safety, maintenance and settings.
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { dirname } from "node:path";
import { text } from "node:stream/consumers";
import { askForArchive, test } from "../support/archives";
import { confirm, expect, inspect, open, row, state, together } from "../support/fixtures";
import { field, kubectl, lab, required, run } from "../support/lab";
import { reaches } from "../support/moves";

test(
  "a node says what fills its disk, and the overview what is at risk",
  together,
  async ({ page, writer, folder }) => {
    await writer("gallery", { mebibytes: 12 });
    await open(page, "/workloads/default/statefulset/gallery");
    const root = dirname(await row(page, "data-gallery-0").getByRole("cell").nth(3).innerText());
    await lab("node", "worker-1", "--", "mkdir", `${root}/forgotten`);
    await page.getByRole("link", { name: "worker-1" }).click();
    await page.getByRole("button", { name: "Measure now" }).click();
    await expect(row(page, "gallery")).toContainText(/12\.\d MiB\s*just now/, { timeout: 60_000 });
    await expect(page.getByRole("region", { name: "Disk" })).toContainText(
      /Workloads.*Kept copies.*The rest.*Free/,
    );
    await expect(page.getByRole("region", { name: "Folders that no volume owns" })).toContainText(
      "forgotten",
    );
    await inspect(page, "node-disk");
    await lab("node", "worker-1", "--", "rmdir", `${root}/forgotten`);

    const safety = page.getByRole("region", { name: "Is my data safe?" });
    await open(page, "/");
    await expect(safety).toContainText(/no recent archive.*gallery in default, on worker-1/);
    await inspect(page, "overview-safety");
    await askForArchive(page, "gallery", `file://${folder}`);
    await confirm(page, "Take the archive");
    await reaches(page, "Succeeded");
    await open(page, "/");
    await expect(safety).toContainText("gallery");
    await expect(safety.getByRole("link", { name: /Archive now.*gallery/ })).toHaveCount(0);
  },
);

test("a webhook is set and tested, and a session is ended", together, async ({ page, browser, server }) => {
  const received: string[] = [];
  const receiver = createServer((request, response) => {
    void text(request).then((body) => response.end(void received.push(body)));
  });
  await once(receiver.listen(0, "127.0.0.1"), "listening");
  const origin = `http://127.0.0.1:${(receiver.address() as AddressInfo).port}`;
  const dialog = page.getByRole("dialog");
  await open(page, "/");
  await page.getByRole("link", { name: "Settings" }).click();
  await page.getByRole("link", { name: "Set the webhook" }).click();
  await dialog.getByLabel("URL", { exact: true }).fill(`${origin}/secret-topic`);
  await dialog.getByLabel("Format").selectOption("Slack");
  await inspect(page, "webhook");
  await confirm(page, "Save");
  await page.getByRole("button", { name: "Test the webhook" }).click();
  await expect(page.locator(".toast")).toContainText("took the test message");
  expect(received.join()).toContain('"text"');
  expect(await (await page.request.get("/settings")).text()).not.toContain("secret-topic");

  await kubectl("create", "serviceaccount", "visitor");
  const other = await browser.newPage({ baseURL: server.url, storageState: { cookies: [], origins: [] } });
  await other.goto("/");
  await other.getByLabel("Token").fill(await kubectl("create", "token", "visitor"));
  await other.getByRole("button", { name: "Sign in" }).click();
  await expect(row(page, "visitor")).toContainText("A Kubernetes token");
  await inspect(page, "settings");
  await page.getByRole("button", { name: /^End the session of .*visitor/ }).click();
  await expect(other.getByRole("heading", { name: "Sign in to Drover" })).toBeVisible();
  await other.close();

  await page.getByRole("link", { name: "Remove the webhook" }).click();
  await confirm(page, "Remove");
  await expect(page.locator("main")).toContainText("Nobody is told");
  receiver.close();
});

test("a node is drained, gets its workload back, and another is retired @slow", async ({ page, writer }) => {
  const world = await writer("homing", { mebibytes: 4 });
  const dialog = page.getByRole("dialog");
  const invitation = await run(required("DROVER"), ["nodes", "invite", "worker-4", "-o", "json"]);
  await lab("join", "worker-4", "--no-taint", "--token", (JSON.parse(invitation) as { token: string }).token);
  await kubectl("wait", "node/worker-4", "--for=create", "--timeout=90s");
  await kubectl("wait", "node/worker-4", "--for=condition=Ready", "--timeout=90s");
  try {
    await open(page, "/nodes/worker-1");
    await page.getByRole("link", { name: "Drain worker-1" }).click();
    await dialog.getByLabel("Rate limit").fill("8MiB");
    await dialog.getByRole("link", { name: "worker-4" }).click();
    await expect(dialog).toContainText("to worker-4");
    await inspect(page, "drain-options");
    await confirm(page, "Cordon and drain");
    await expect(state(page)).toHaveText("Cordoned", { timeout: 90_000 });
    await world.expectOn("worker-4");
    expect(await field(".spec.bytesPerSecond", "migration/data-homing-0-move-1")).toBe(String(8 << 20));

    const witnessed = await world.witnessed();
    await page.getByRole("link", { name: "Bring workloads back" }).click();
    await expect(dialog).toContainText("which has a kept copy");
    await inspect(page, "return");
    await confirm(page, "Uncordon and bring back");
    await expect(page.getByRole("region", { name: "Workloads" })).toContainText(/homing.*Running/, {
      timeout: 90_000,
    });
    await world.expectOn("worker-1", witnessed);

    await open(page, "/nodes/worker-4");
    await page.getByRole("link", { name: "Retire worker-4" }).click();
    await expect(dialog).toContainText(/Still on its disk.*data-homing-0/, { timeout: 90_000 });
    await inspect(page, "retire");
    await dialog.getByRole("button", { name: "Remove the node" }).click();
    await expect(page).toHaveURL("/nodes", { timeout: 90_000 });
    await expect(row(page, "worker-4")).toHaveCount(0);
  } finally {
    await kubectl("uncordon", "worker-1");
    await lab("stop", "worker-4");
  }
});
