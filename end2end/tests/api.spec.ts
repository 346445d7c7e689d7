import type { APIResponse } from "@playwright/test";
import { stream } from "../support/api";
import { expect, test } from "../support/fixtures";
import { field, kubectl } from "../support/lab";

test("a script with the cookie reads, acts and follows changes", async ({ request, server, session }) => {
  const cookie = session.cookies.map(({ name, value }) => `${name}=${value}`).join("; ");
  const events = await stream(`${server.url}/api/v1/events`, { cookie });
  const first = await events.until(/event: synced/);
  expect(first).toContain('"name":"worker-2"');
  expect(await (await request.get("/api/v1/nodes")).json()).toHaveLength(3);

  await expect(await request.post("/api/v1/nodes/worker-2/cordon")).toBeOK();
  expect(await field(".spec.unschedulable", "node/worker-2")).toBe("true");
  const later = (await events.until(/"cordoned":true/)).split("\n");
  expect(later.filter((line) => line.startsWith("data: ") && first.includes(line))).toEqual([]);
  await expect(await request.post("/api/v1/nodes/worker-2/uncordon")).toBeOK();
  await events.close();
  expect(await (await request.get("/metrics")).text()).toContain('drover_nodes{state="ready"} 3');
});

test("a bad request gets a code and a message, and changes nothing", async ({ request }) => {
  const move = { namespace: "default", workload: "statefulset/absent", targetNode: "worker-2" };
  const start = (data: unknown) => request.post("/api/v1/migrations", { data });
  const cordon = (headers: Record<string, string>) =>
    request.post("/api/v1/nodes/worker-1/cordon", { headers });
  const cases: [() => Promise<APIResponse>, number, string, string][] = [
    [() => start(Buffer.from("{")), 400, "invalid", "EOF"],
    [() => start({ ...move, colour: "red" }), 400, "invalid", "colour"],
    [() => start({ ...move, workload: "job/x" }), 400, "invalid", "job"],
    [() => start({ ...move, namespace: "../x" }), 400, "invalid", "../x"],
    [() => start(move), 404, "not_found", "absent"],
    [() => start(Buffer.alloc(2 ** 20 + 1, " ")), 413, "too_large", "1 MiB"],
    [() => request.post("/api/v1/nodes/absent/approve"), 404, "not_found", "absent"],
    [() => request.get("/api/v1/workloads?colour=red"), 400, "invalid", "colour"],
    [() => request.get("/api/v1/absent"), 404, "not_found", "route"],
    [() => request.put("/api/v1/nodes"), 405, "method_not_allowed", "method"],
    [() => request.post("/fn/cordon", { form: { node: "worker-1" } }), 400, "invalid", "cordoned"],
    [() => request.get("/live?watch=nonsense"), 400, "invalid", "Reload"],
    [() => cordon({ origin: "http://localhost:1" }), 403, "forbidden", "Another site"],
    [() => cordon({ "sec-fetch-site": "cross-site" }), 403, "forbidden", "Another site"],
    [() => cordon({ host: "panel.invalid" }), 403, "forbidden", "--host"],
  ];
  const before = await kubectl("get", "migrations", "-A", "-o", "name");
  for (const [send, status, code, cause] of cases) {
    const response = await send();
    const body = (await response.json()) as { code: string; message: string };
    expect
      .soft([response.status(), body.code, body.message])
      .toEqual([status, code, expect.stringContaining(cause)]);
  }
  expect(await kubectl("get", "migrations", "-A", "-o", "name")).toBe(before);
  expect(await field(".spec.unschedulable", "node/worker-1")).toBe("");
});

test("pages allow only their own scripts, and their files are cached for good", async ({ request }) => {
  const page = await request.get("/");
  expect(page.headers()["content-security-policy"]).toMatch(
    /^default-src 'none';.*script-src 'self' 'nonce-/,
  );
  const sheet = /\/assets\/\w+\/app\.css/.exec(await page.text())?.[0] ?? "";
  expect((await request.get(sheet)).headers()["cache-control"]).toContain("immutable");
});
