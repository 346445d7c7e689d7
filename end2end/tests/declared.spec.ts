import type { Page } from "@playwright/test";
import { confirm, expect, inspect, open, row, state, test, together } from "../support/fixtures";
import { apply, field, kubectl, required, run } from "../support/lab";

const sleep = "trap exit TERM; sleep 3600 & wait";

async function fill(page: Page, values: Record<string, string>): Promise<void> {
  for (const [label, value] of Object.entries(values)) {
    await page.getByRole("dialog").getByRole("textbox", { name: label, exact: true }).fill(value);
  }
}

test(
  "a microservice is declared, explains the pod that has no node, and is deleted",
  together,
  async ({ page, request }) => {
    await open(page, "/microservices");
    await page.getByRole("link", { name: "Declare a microservice" }).click();
    await page.getByText("More options").click();
    await fill(page, {
      Name: "indexer",
      Image: "busybox:1.37",
      Replicas: "4",
      "Exclusive ports and groups": "70000, indexer",
      "Command, run by sh": sleep,
    });
    await inspect(page, "declare-microservice");
    await page.getByRole("button", { name: "Declare", exact: true }).click();
    await expect(page.getByRole("alert")).toContainText("70000 is not a port");
    await fill(page, { "Exclusive ports and groups": "19191, indexer" });
    await confirm(page, "Declare");

    await expect(page).toHaveURL("/microservices/default/indexer");
    await expect(row(page, "Ready")).toHaveCount(3);
    await expect(row(page, "Pending")).toContainText(
      "exclusive group indexer is taken on server-1, worker-1 and worker-2",
    );
    const address = await field(".status.addresses[0].address", "node/worker-1");
    const placed = row(page, "Ready").filter({ hasText: "worker-1" });
    await expect(placed.getByRole("cell").nth(3)).toHaveText(address);
    await expect(placed.getByRole("cell").nth(4)).toHaveText(/^\d+(\.\d+){3}$/);
    await expect(state(page)).toHaveText("Unschedulable");
    await inspect(page, "microservice");
    await open(page, "/");
    await expect(page.getByRole("region", { name: "Needs attention" })).toContainText(
      /indexer is not as it was declared.*exclusive group/,
    );
    await inspect(page, "overview-declared");
    await page.getByRole("link", { name: "Details default/indexer" }).click();

    const path = "/api/v1/microservices/default/indexer";
    const spec = JSON.parse(await field(".spec", "microservice/indexer")) as { deployment: object };
    const change = (fields: object) =>
      request.put(path, { data: { spec: { ...spec, deployment: { ...spec.deployment, ...fields } } } });
    const refused = await change({ colour: "red" });
    expect([refused.status(), await refused.text()]).toEqual([400, expect.stringContaining("colour")]);
    await expect(await change({ replicas: 2, minReadySeconds: 1 })).toBeOK();
    await expect(page.locator("tbody tr")).toHaveCount(2);
    await page.getByRole("link", { name: "Edit" }).click();
    await expect(page.getByLabel("Exclusive ports")).toHaveValue("19191, indexer");
    await fill(page, { Replicas: "1" });
    await inspect(page, "edit-microservice");
    await confirm(page, "Save");
    expect(await field(".spec.deployment.minReadySeconds", "microservice/indexer")).toBe("1");
    await expect(state(page)).toHaveText("Available");
    await expect(page.locator("tbody tr")).toHaveCount(1);

    // A finalizer keeps the evicted pod in view.
    const pod = await page.locator("tbody td").first().innerText();
    const finalizers = (list: string[]) =>
      kubectl(
        "patch",
        `pod/${pod}`,
        "--type=merge",
        "-p",
        JSON.stringify({ metadata: { finalizers: list } }),
      );
    await finalizers(["test.example/hold"]);
    await evict(pod);
    await expect(row(page, "Evicted")).toContainText(pod);
    await finalizers([]);

    await page.getByRole("link", { name: "Microservices" }).click();
    await expect(row(page, "indexer")).toContainText("host port 19191/TCP");
    await inspect(page, "microservices");
    await page.getByRole("link", { name: "indexer" }).click();
    await page.getByRole("link", { name: "Delete" }).click();
    await expect(page.getByRole("dialog")).toContainText("Its claims stay");
    await confirm(page, "Delete");
    await expect(page.locator("main")).toContainText("No microservices yet");
    await expect.poll(() => kubectl("get", "deployment/indexer", "--ignore-not-found")).toBe("");
  },
);

async function evict(name: string): Promise<void> {
  const eviction = JSON.stringify({ apiVersion: "policy/v1", kind: "Eviction", metadata: { name } });
  const path = `/api/v1/namespaces/default/pods/${name}/eviction`;
  await run(required("DROVER_LAB"), ["kubectl", "create", "--raw", path, "-f", "-"], eviction);
}

test(
  "an NFS volume is declared without the bundle, and shows as shared",
  together,
  async ({ page, browser, server, session }) => {
    const context = await browser.newContext({
      javaScriptEnabled: false,
      baseURL: server.url,
      storageState: session,
      reducedMotion: "reduce",
    });
    const plain = await context.newPage();
    await plain.goto("/nfsvolumes");
    await plain.getByRole("link", { name: "Declare an NFS volume" }).click();
    for (const path of ["exports", "/exports/photos"]) {
      await fill(plain, { Name: "photos", Server: "127.0.0.1", Capacity: "100 GiB", Path: path });
      await plain.getByRole("button", { name: "Declare", exact: true }).click();
      await expect(plain.locator(path === "exports" ? ".mistake" : ".toast")).toContainText(
        path === "exports" ? "must start with a slash" : "photos is declared",
      );
    }
    await context.close();

    await open(page, "/nfsvolumes?do=declare&on=nfsvolumes");
    await inspect(page, "declare-nfs-volume");
    await page.keyboard.press("Escape");
    await expect(row(page, "photos")).toContainText(/Bound.*127.0.0.1:\/exports\/photos.*100Gi/);
    await inspect(page, "nfs-volumes");
    await page.getByRole("link", { name: "photos" }).click();
    await page.getByRole("link", { name: "Edit" }).click();
    await fill(page, { Path: "/exports/pictures" });
    await confirm(page, "Save");
    await expect(page.getByRole("region", { name: "Details" })).toContainText("/exports/pictures");
    await expect(state(page)).toHaveText("Bound");

    // No container mounts the volume, so the pod runs without a server.
    const containers = [{ name: "main", image: "busybox:1.37", command: ["sh", "-c", sleep] }];
    const volumes = [{ name: "photos", persistentVolumeClaim: { claimName: "photos" } }];
    await apply({
      apiVersion: "v1",
      kind: "Pod",
      metadata: { name: "gallery" },
      spec: { containers, volumes },
    });
    await open(page, "/workloads");
    await expect(page.getByRole("region", { name: "On shared volumes" })).toContainText(
      /gallery.*Running.*photos/,
    );
    await inspect(page, "workloads-shared");

    await open(page, "/nfsvolumes/default/photos");
    await page.getByRole("link", { name: "Delete" }).click();
    await expect(page.getByRole("dialog")).toContainText("The files on the server stay");
    await confirm(page, "Delete");
    await expect(row(page, "photos")).toContainText(/Deleting.*Waiting for the pod gallery/);
    await kubectl("delete", "pod/gallery");
    await expect(page.locator("main")).toContainText("No NFS volumes yet");
  },
);
