import { confirm, expect, inspect, open, row, test } from "../support/fixtures";
import { field, kubectl, lab } from "../support/lab";
import { plan, reaches } from "../support/moves";

test("a pinned workload moves once its obstacles are accepted and its pin is changed @slow", async ({
  page,
  writer,
}) => {
  const hostPath = { path: "/var/lib/worlds", type: "DirectoryOrCreate" };
  const pod = {
    nodeSelector: { "kubernetes.io/hostname": "worker-1" },
    volumes: [{ name: "worlds", hostPath }],
  };
  const game = await writer("game", { pod, mounts: [{ name: "worlds", mountPath: "/worlds" }] });
  await lab("node", "worker-1", "--", "sh", "-c", "mkdir -p /var/lib/worlds; echo x >/var/lib/worlds/save");
  await kubectl("create", "poddisruptionbudget", "game", "--selector=app=game", "--min-available=1");
  await kubectl("wait", "pdb/game", "--for=jsonpath={.status.expectedPods}=1");

  await plan(page, "game", { to: "worker-2" });
  const dialog = page.getByRole("dialog");
  await expect(dialog).toContainText("/var/lib/worlds has content on worker-1");
  await dialog.getByLabel("Accept LeftBehind").check();
  await dialog.getByLabel("Accept DisruptionBudget").check();
  await inspect(page, "plan-accepting");
  await confirm(page, "Move to worker-2");
  await reaches(page, "Synced");
  const command = await page.getByRole("group", { name: "The edit, as a command" }).innerText();
  await inspect(page, "pinned");
  const witnessed = await game.witnessed();
  await kubectl(...command.replaceAll("'", "").split(" ").slice(1));
  await reaches(page, "Succeeded");
  await game.expectOn("worker-2", witnessed);

  // With its true copy emptied, the kept one is the last.
  await kubectl("scale", "statefulset/game", "--replicas=0");
  await kubectl("wait", "pod/game-0", "--for=delete");
  const folder = await field(".spec.local.path", `pv/${await field(".spec.volumeName", "pvc/data-game-0")}`);
  await lab("node", "worker-2", "--", "rm", `${folder}/bulk`, `${folder}/lines`);
  await page.getByRole("link", { name: "Discard data-game-0 on worker-1" }).click();
  await dialog.getByRole("button", { name: "Delete this copy" }).click();
  await expect(dialog.getByLabel("Delete the last reachable copy")).toBeVisible({ timeout: 60_000 });
  await inspect(page, "discard-last");

  await open(page, "/kept-copies?q=game");
  await inspect(page, "kept-copies");
  await row(page, "data-game-0").getByRole("link", { name: "Restore" }).click();
  await dialog.getByLabel("Node for the new volume").selectOption("worker-2");
  await dialog.getByLabel("Accept LeftBehind").check();
  await inspect(page, "restore-copy");
  await kubectl("delete", "pdb/game");

  await confirm(page, "Restore this copy");
  await reaches(page, "Succeeded");
  await kubectl("scale", "statefulset/game", "--replicas=1");
  await kubectl("rollout", "status", "statefulset/game", "--timeout=60s");
  await game.expectOn("worker-2", witnessed);
});
