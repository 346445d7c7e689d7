import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { routes } from "../support/api";
import { expect, inspect, test } from "../support/fixtures";
import { run } from "../support/lab";
import { Server } from "../support/server";

const nobody = { cookies: [], origins: [] };

test("no route gives anything away without a sign-in", async ({ request, playwright, baseURL }) => {
  const stranger = await playwright.request.newContext({ baseURL, storageState: nobody });
  const api = await routes(request);
  expect(api.length).toBeGreaterThan(15);
  const others = [
    "POST /fn/cordon",
    "POST /fn/read",
    "POST /fn/build",
    "GET /live?watch=[]",
    "GET /metrics",
    "GET /api/v1/openapi.json",
  ];
  for (const route of [...api.map(({ method, path }) => `${method} ${path}`), ...others]) {
    const [method, path = ""] = route.split(" ");
    const response = await stranger.fetch(path, { method });
    expect(response.status(), route).toBe(401);
    expect(await response.json(), route).toMatchObject({ code: "unauthenticated" });
  }
  for (const path of [
    "/",
    "/nodes",
    "/nodes/server-1",
    "/workloads",
    "/migrations",
    "/kept-copies",
    "/activity",
    "/settings",
  ]) {
    const page = await (await stranger.get(path)).text();
    expect(page, path).toContain("Sign in to Drover");
    expect(page, path).not.toContain("worker-1");
  }
  for (const path of ["/healthz", "/readyz"]) expect(await (await stranger.get(path)).text()).toBe("ok\n");
});

test.describe("on a server of its own", () => {
  test.use({ storageState: nobody });

  test("a link works once, a sign-out holds, and failures are limited", async ({
    page,
    context,
    request,
  }) => {
    const server = new Server();
    try {
      const link = await server.start();
      await page.goto(link);
      await expect(page.getByRole("heading", { name: "Overview" })).toBeVisible();
      const [cookie] = await context.cookies();
      expect(cookie).toMatchObject({ httpOnly: true, sameSite: "Lax" });
      expect(cookie?.expires).toBeGreaterThan(Date.now() / 1000);
      const withCookie = () =>
        request.get(`${server.url}/api/v1/nodes`, {
          headers: { cookie: `${cookie?.name}=${cookie?.value}` },
        });
      expect((await withCookie()).status()).toBe(200);

      await page.getByRole("button", { name: "Sign out" }).click();
      await expect(page.getByRole("heading", { name: "Sign in to Drover" })).toBeVisible();
      expect((await withCookie()).status()).toBe(401);
      await page.goto(link);
      await expect(page.getByRole("alert")).toContainText("has been used");
      await inspect(page, "sign-in");

      await page.getByRole("button", { name: "Print a new link" }).click();
      await page.goto(await server.nextLink());
      await expect(page.getByRole("heading", { name: "Overview" })).toBeVisible();

      const statuses = [];
      for (let count = 0; count < 10; count++) statuses.push((await request.get(link)).status());
      expect([statuses.at(0), statuses.at(-1)]).toEqual([401, 429]);
    } finally {
      await server.stop();
    }
  });

  test("it serves TLS from given files", async ({ playwright }) => {
    const folder = await mkdtemp(join(tmpdir(), "drover-tls-"));
    const [certificate, key] = [join(folder, "tls.crt"), join(folder, "tls.key")];
    const make = "req -x509 -newkey rsa:2048 -nodes -subj /CN=drover -days 1".split(" ");
    await run("openssl", [...make, "-out", certificate, "-keyout", key]);
    const server = new Server(["--tls-cert", certificate, "--tls-key", key]);
    try {
      const link = await server.start();
      expect(link).toMatch(/^https:/);
      const client = await playwright.request.newContext({ ignoreHTTPSErrors: true, storageState: nobody });
      expect(await (await client.get(link)).text()).toContain("worker-1");
      expect((await client.storageState()).cookies).toMatchObject([{ secure: true }]);
    } finally {
      await server.stop();
      await rm(folder, { recursive: true });
    }
  });
});
