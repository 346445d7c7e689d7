import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { defineConfig } from "@playwright/test";

function chromium(): string {
  const folders = (process.env.PATH ?? "").split(delimiter);
  const names = ["chromium", "chromium-browser", "google-chrome"];
  const found = names.flatMap((name) => folders.map((folder) => join(folder, name))).find(existsSync);
  if (!found) throw new Error("no chromium on PATH: run scripts/setup");
  return found;
}

export default defineConfig({
  testDir: "tests",
  // The tests share one cluster. Those that keep to their own workload mostly wait, and so run at once.
  workers: 3,
  projects: [
    { name: "alone", grepInvert: process.env.WITH_SLOW ? /@together/ : /@together|@slow/, workers: 1 },
    { name: "together", grep: /@together/, fullyParallel: true, dependencies: ["alone"] },
  ],
  timeout: 300_000,
  // Some wait for a whole move, on two cores that three tests share.
  expect: { timeout: 90_000 },
  forbidOnly: true,
  reporter: "list",
  use: {
    actionTimeout: 30_000,
    screenshot: "only-on-failure",
    launchOptions: {
      executablePath: chromium(),
      args: [
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
        "--disable-quic",
      ],
    },
  },
});
