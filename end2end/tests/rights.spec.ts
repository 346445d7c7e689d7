import type { Page } from "@playwright/test";
import { routes, stream } from "../support/api";
import { expect, inspect, open, row, test, together } from "../support/fixtures";
import { kubectl } from "../support/lab";
import { move, plan, reaches } from "../support/moves";

test.use({ storageState: { cookies: [], origins: [] } });

const roles = new URL("../../deploy/chart/templates/roles.yaml", import.meta.url).pathname;
test.beforeAll(() => kubectl("apply", "--server-side", "-f", roles));

/** Makes a user with one of Drover's roles, in one namespace or in all, and returns their token. */
async function user(role: string, namespace?: string, name = role): Promise<string> {
  const binding = namespace ? ["rolebinding", "-n", namespace] : ["clusterrolebinding"];
  await kubectl("create", "serviceaccount", name);
  await kubectl(
    "create",
    ...binding,
    name,
    `--clusterrole=drover-${role}`,
    `--serviceaccount=default:${name}`,
  );
  return kubectl("create", "token", name);
}

async function signIn(page: Page, token: string): Promise<void> {
  await page.getByLabel("Token").fill(token);
  await page.getByRole("button", { name: "Sign in" }).click();
}

test("someone without rights is told so, and not that all is well", together, async ({ page }) => {
  await kubectl("create", "serviceaccount", "guest");
  await page.goto("/");
  await signIn(page, `Bearer ${await kubectl("create", "token", "guest")}`);
  await expect(page.getByRole("region", { name: "Needs attention" })).toContainText(
    "nothing that you may see",
  );
  await inspect(page, "overview-no-rights");
});

test("a member of an empty namespace is not told that they lack rights", together, async ({ page }) => {
  await kubectl("create", "namespace", "vacant");
  await page.goto("/microservices");
  await signIn(page, await user("admin", "vacant", "founder"));
  await expect(page.locator("main")).toContainText("No microservices yet");
  await expect(page.getByRole("link", { name: "Declare a microservice" })).toBeVisible();
  await open(page, "/");
  await expect(page.getByRole("region", { name: "Needs attention" })).toContainText("Nothing needs you");
});

test("a viewer sees everything and changes nothing", together, async ({ page, writer }) => {
  const [token] = await Promise.all([user("viewer"), writer("seen")]);
  await page.goto("/workloads");
  await signIn(page, "not a token");
  await expect(page.getByRole("alert")).toContainText("does not accept");
  await signIn(page, token);
  const button = page.getByRole("button", { name: "Move seen" });
  await expect(button).toBeDisabled();
  await expect(button).toHaveAccessibleDescription(/right to create migrations in the namespace default/);
  await expect(page.locator("html[data-hydrated]")).toBeAttached();
  await button.dispatchEvent("click");
  await expect(page.getByRole("alert")).toContainText("right to create migrations");

  await page.goto("/microservices");
  await expect(page.getByRole("button", { name: "Declare a microservice" })).toHaveAccessibleDescription(
    /right to create microservices/,
  );

  const [workload, store] = ["/api/v1/workloads/default/statefulset/absent", { url: "file:///absent/store" }];
  const bodies: Record<string, object> = {
    "/api/v1/invitations": { node: "worker-3" },
    "/api/v1/stores/default/list": { store },
    "/api/v1/nodes/absent/recover": { confirm: "absent" },
    [`${workload}/archive`]: { store },
    [`${workload}/restore`]: { store, targetNode: "worker-2" },
    [`${workload}/schedule`]: { store, everySeconds: 60, keep: 1 },
    "/api/v1/archive-schedules/default": { store, name: "all", selector: {}, everySeconds: 60, keep: 1 },
    "/api/v1/migrations": { namespace: "default", workload: "statefulset/seen", targetNode: "worker-2" },
    "/api/v1/webhook": { url: "http://127.0.0.1:1/" },
    "DELETE /api/v1/kept-copies": { namespace: "default", node: "worker-1" },
    "DELETE /api/v1/sessions": { all: true },
  };
  for (const { method, path } of await routes(page.request, { namespace: "default", kind: "statefulset" })) {
    if (path === "/api/v1/events") continue;
    const data = ["POST", "PUT"].includes(method) ? bodies[path] : bodies[`${method} ${path}`];
    const response = await page.request.fetch(path, { method, data });
    // A restore's targets are a plan, and sessions, the webhook and archived files are for admins.
    const maySee = method === "GET" && !/(restore-targets|sessions|webhook|files?)$/.test(path);
    expect.soft(maySee ? [200, 404] : [403], `${method} ${path}`).toContain(response.status());
  }
  const form = { node: "worker-1", cordoned: "true" };
  expect((await page.request.post("/fn/cordon", { form })).status()).toBe(403);
});

test(
  "an operator of one namespace sees and moves only that",
  together,
  async ({ page, writer, server, request }) => {
    await kubectl("create", "namespace", "shop");
    const [token, basket] = await Promise.all([
      user("operator", "shop"),
      writer("basket", { namespace: "shop" }),
      writer("payroll"),
    ]);
    const headers = { authorization: `Bearer ${token}` };
    const events = await stream(`${server.url}/api/v1/events`, headers);
    const told = await events.until(/event: synced/);
    await events.close();
    expect(told).toContain("basket");
    expect(told).not.toMatch(/payroll|event: node/);
    const data = { namespace: "default", workload: "statefulset/payroll", targetNode: "worker-2" };
    expect((await request.post("/api/v1/migrations", { headers, data })).status()).toBe(403);

    await expect(await request.get("/api/v1/workloads/shop/StatefulSet/basket", { headers })).toBeOK();

    await page.goto("/");
    await signIn(page, token);
    await expect(page.getByRole("heading", { name: "Overview" })).toBeVisible();
    for (const path of [
      "/",
      "/workloads",
      "/migrations",
      "/activity",
      "/nodes/worker-1",
      "/api/v1/workloads",
    ]) {
      expect(await (await page.request.get(path)).text(), path).not.toContain("payroll");
    }
    await open(page, "/nodes");
    await expect(page.locator("main")).toContainText("You need the right to list nodes");
    await inspect(page, "forbidden");

    await move(page, "basket", { to: "worker-2" });
    await reaches(page, "Succeeded");
    await basket.expectOn("worker-2");
    await open(page, "/activity");
    await expect(row(page, "basket")).toContainText("system:serviceaccount:default:operator");
  },
);

test(
  "a member whose account is deleted changes nothing more, and is signed out everywhere",
  together,
  async ({ page, writer, server, request }) => {
    const [token] = await Promise.all([user("operator", "default", "leaver"), writer("tally")]);
    await page.goto("/");
    await signIn(page, token);
    await plan(page, "tally", { to: "worker-2" });
    const [cookie] = await page.context().cookies();
    const credentials: Record<string, string>[] = [
      { authorization: `Bearer ${token}` },
      { cookie: `${cookie?.name}=${cookie?.value}` },
    ];
    const streams = await Promise.all(credentials.map((each) => stream(`${server.url}/api/v1/events`, each)));
    for (const events of streams) expect(await events.until(/event: synced/)).toContain("tally");
    const stored = await kubectl("-n", "drover-system", "get", "secrets", "-o", "jsonpath={..data.session}");
    const sessions = stored.split(" ").map((each) => Buffer.from(each, "base64").toString());
    expect(sessions.find((session) => session.includes("leaver"))).not.toContain(token);

    // The role binding stays, and the API server has the token in its cache.
    await kubectl("delete", "serviceaccount", "leaver");
    const ended = Promise.all(streams.map((events) => events.until(/(?!)/)));
    const signedOut = expect(page.getByRole("heading", { name: "Sign in to Drover" })).toBeVisible({
      timeout: 10_000,
    });
    const data = { namespace: "default", workload: "statefulset/tally", targetNode: "worker-2" };
    const form = { node: "absent", cordoned: "true" };
    for (const headers of credentials) {
      expect((await request.post("/api/v1/migrations", { headers, data })).status()).toBe(401);
      expect((await request.post("/fn/cordon", { headers, form })).status()).toBe(401);
    }
    await Promise.all([signedOut, ended]);
    expect(await kubectl("get", "migrations", "-o", "name")).not.toContain("tally");

    await kubectl("create", "serviceaccount", "leaver");
    await page.goto("/workloads");
    await expect(page.getByRole("heading", { name: "Sign in to Drover" })).toBeVisible();
  },
);
