import { mkdir, writeFile } from "node:fs/promises";
import { confirm, expect, inspect, open, row, state, test } from "../support/fixtures";
import { apply, field, kubectl, lab } from "../support/lab";
import { Server } from "../support/server";

const quarantine = "drover.internal/unapproved";

test.afterEach(({ request }) => request.delete("/api/v1/gate"));

test("a node goes from invitation to its first pod, and is revoked and rejected", async ({ page }) => {
  const dialog = page.getByRole("dialog");
  await open(page, "/nodes");
  await page.getByRole("link", { name: "Turn on" }).click();
  await expect(dialog).toContainText(/server-1.*worker-1.*worker-2.*kube-system/);
  await inspect(page, "gate");
  await confirm(page, "Turn the gate on");
  await expect(page.getByRole("region", { name: "Gate" })).toContainText("The gate is on");

  await page.getByRole("link", { name: "Add a node" }).click();
  await dialog.getByLabel("Name").fill("worker 3; true");
  await dialog.getByRole("button", { name: "Create invitation" }).click();
  await expect(page.getByRole("alert")).toContainText("not a valid node name");
  await dialog.getByLabel("Name").fill("worker-3");
  await dialog.getByRole("button", { name: "Create invitation" }).click();
  const token = /K10[\w:.]+/.exec(await dialog.getByLabel("The command").innerText())?.[0] ?? "";
  await expect(dialog).toContainText("Waiting for worker-3 to join");
  await inspect(page, "invited");
  for (const path of [page.url(), "/activity", "/api/v1/admission"]) {
    const later = await (await page.request.get(path)).text();
    expect(later, path).toContain("worker-3");
    expect(later, path).not.toContain(token.slice(-16));
  }

  const tolerant = {
    tolerations: [{ operator: "Exists" }],
    nodeSelector: { "kubernetes.io/hostname": "worker-3" },
  };
  await kubectl(
    "run",
    "first",
    "--image=busybox:1.37",
    "--overrides",
    JSON.stringify({ spec: tolerant }),
    "--",
    "sleep",
    "600",
  );
  await lab("join", "worker-3", "--token", token);
  await expect(dialog).toContainText("worker-3 has joined");
  await expect(dialog).toContainText("Checks passed", { timeout: 60_000 });
  await inspect(page, "arrived");
  expect(await field(".spec.nodeName", "pod/first")).toBe("");
  await confirm(page, "Approve worker-3");
  await expect(row(page, "worker-3")).toContainText("Ready");
  await expect(page.getByRole("region", { name: "Invitations" })).toBeHidden();
  await kubectl("wait", "pod/first", "--for=condition=Ready", "--timeout=60s");

  await page.getByRole("link", { name: "worker-3", exact: true }).click();
  await page.getByRole("link", { name: "Revoke worker-3" }).click();
  await expect(dialog).toContainText("keeps running");
  await confirm(page, "Revoke approval");
  await expect(state(page)).toHaveText("Revoked");
  await expect(page.getByRole("region", { name: "Pods still here" })).toContainText("first");
  await expect(page.getByRole("region", { name: "Decisions" })).toContainText(
    /Revoked by admin.*Approved by admin/,
  );
  await inspect(page, "revoked");

  await kubectl("delete", "pod/first", "--grace-period=1", "--wait=false");
  await page.getByRole("link", { name: "Reject worker-3" }).click();
  await confirm(page, "Reject and remove");
  await expect(page.getByRole("region", { name: "Rejected" })).toContainText("worker-3");
  await expect(row(page, "worker-3")).toHaveCount(0);
  await lab("stop", "worker-3");

  await page.getByRole("link", { name: "Invite worker-3" }).click();
  await dialog.getByRole("button", { name: "Create invitation" }).click();
  await dialog.getByRole("link", { name: "Done" }).click();
  await expect(page.getByRole("region", { name: "Invitations" })).toContainText(/Expires in 10 min/);
  await inspect(page, "admission");
  await page.getByRole("button", { name: "Revoke the invitation of worker-3" }).click();
  await expect(page.getByRole("region", { name: "Invitations" })).toBeHidden();
  await expect(page.getByRole("region", { name: "Rejected" })).toContainText("worker-3");

  await page.getByRole("link", { name: "Turn off" }).click();
  await confirm(page, "Turn the gate off");
  await expect(page.getByRole("region", { name: "Gate" })).toContainText("The gate is off");
});

test("a failed check blocks approval until it is overridden with a reason @slow", async ({ page }) => {
  await lab("link", "worker-2", "pods-down");
  try {
    await kubectl("taint", "node", "worker-2", `${quarantine}:NoSchedule`);
    await open(page, "/nodes/worker-2");
    await page.getByRole("button", { name: "Run checks" }).click({ timeout: 60_000 });
    const checks = page.getByRole("region", { name: "Checks" });
    await expect(checks).toContainText(/Checks? failed: Pod network.*Finished/, { timeout: 60_000 });
    await inspect(page, "checks-failed");
    await page.getByRole("link", { name: "Approve worker-2" }).click();
    await page.getByLabel("Reason").fill("The <b>firewall</b> is being mended");
    await inspect(page, "override");
    await page.getByRole("button", { name: "Override and approve" }).click();
    await expect(state(page)).toHaveText("Checks failed", { timeout: 60_000 });
    await expect(page.getByRole("region", { name: "Decisions" })).toContainText(
      /overriding Pod network.*The <b>firewall/,
    );
    await open(page, "/");
    await expect(page.getByRole("region", { name: "Needs attention" })).toContainText(
      "worker-2 failed its checks",
    );
  } finally {
    await lab("link", "worker-2", "up");
  }
  await open(page, "/nodes/worker-2");
  await page.getByRole("button", { name: "Run checks" }).click();
  await expect(page.getByRole("region", { name: "Checks" })).toContainText("Checks passed", {
    timeout: 60_000,
  });
  await expect(state(page)).toHaveText("Ready");
});

test("an approval that the cluster refuses shows only that error", async ({ page }, { outputDir }) => {
  const rules = [{ apiGroups: ["*"], resources: ["*"], verbs: ["get", "list", "watch"] }];
  await apply({
    apiVersion: "rbac.authorization.k8s.io/v1",
    kind: "ClusterRole",
    metadata: { name: "reader" },
    rules,
  });
  await kubectl("create", "clusterrolebinding", "reader", "--clusterrole=reader", "--user=reader");
  await kubectl("taint", "node", "worker-1", `${quarantine}:NoSchedule`);
  const config = JSON.parse(await kubectl("config", "view", "--raw", "-o", "json")) as {
    users: { user: object }[];
  };
  for (const entry of config.users) entry.user = { ...entry.user, as: "reader" };
  await mkdir(outputDir, { recursive: true });
  await writeFile(`${outputDir}/kubeconfig`, JSON.stringify(config));

  const server = new Server(["--kubeconfig", `${outputDir}/kubeconfig`]);
  try {
    await page.goto(await server.start());
    await open(page, `${server.url}/nodes/worker-1`);
    await page.getByRole("button", { name: "Approve worker-1" }).click();
    await expect(page.locator(".toast")).toHaveText(/^Could not .*cannot patch resource "nodes"/);
    await expect(state(page)).toHaveText(/Waiting|Revoked/);
    expect(await field(".spec.taints", "node/worker-1")).toContain(quarantine);
  } finally {
    await server.stop();
    await kubectl("taint", "node", "worker-1", `${quarantine}-`);
  }
});
