import { AxeBuilder } from "@axe-core/playwright";
import { test as base, type BrowserContext, expect, type Page } from "@playwright/test";
import { Server } from "./server";
import { Writer } from "./writer";

type Session = Awaited<ReturnType<BrowserContext["storageState"]>>;
type Launch = (...options: ConstructorParameters<typeof Writer>) => Promise<Writer>;

export const test = base.extend<{ writer: Launch }, { server: Server; session: Session }>({
  server: [
    async ({}, use) => {
      const server = new Server();
      await use(server);
      await server.stop();
    },
    { scope: "worker" },
  ],
  session: [
    async ({ server, playwright }, use) => {
      const client = await playwright.request.newContext();
      await client.get(await server.start());
      await use(await client.storageState());
      await client.dispose();
    },
    { scope: "worker", auto: true },
  ],
  baseURL: async ({ server }, use) => use(server.url),
  storageState: async ({ session }, use) => use(session),

  // Every test also shows that the console stays clean. A refused request is the browser's own remark.
  page: async ({ page, javaScriptEnabled }, use) => {
    const complaints: string[] = [];
    page.on("pageerror", (error) => complaints.push(error.message));
    page.on("console", (message) => {
      const refusal = /Failed to load resource: .*(status of (4\d\d|503)|net::ERR_)/.test(message.text());
      if (["error", "warning"].includes(message.type()) && !refusal) complaints.push(message.text());
    });
    await use(page);
    // Without scripts, the browser remarks that it preloaded the bundle in vain.
    if (javaScriptEnabled) expect([...new Set(complaints)]).toEqual([]);
  },

  writer: async ({}, use) => {
    const writers: Writer[] = [];
    await use(async (...options) => {
      const writer = new Writer(...options);
      writers.push(writer);
      await writer.start();
      return writer;
    });
    await Promise.all(writers.map((writer) => writer.remove()));
  },
});

export { expect };

/** Marks a test that leaves the nodes and the other tests' workloads alone. */
export const together = { tag: "@together" };

/** Opens a page and waits until the bundle has taken over. */
export async function open(page: Page, path: string): Promise<void> {
  await page.goto(path);
  await expect(page.locator("html[data-hydrated]")).toBeAttached();
}

/** The state beside the page's title. */
export const state = (page: Page) => page.locator("main header .badge");

export const row = (page: Page, text: string) => page.getByRole("row").filter({ hasText: text });

/** Answers the open dialog. */
export async function confirm(page: Page, button: string | RegExp): Promise<void> {
  await page.getByRole("dialog").getByRole("button", { name: button }).click();
  await expect(page.getByRole("dialog")).toBeHidden();
}

/**
 * Checks what is on screen: axe finds nothing in either theme, every class has a rule, and nothing
 * overflows a phone.
 * With SCREENSHOTS set to a folder, it also leaves a picture of each.
 */
export async function inspect(page: Page, name: string): Promise<void> {
  const picture = async (look: string) => {
    const folder = process.env.SCREENSHOTS;
    const fullPage = !(await page.getByRole("dialog").isVisible());
    if (folder) await page.screenshot({ path: `${folder}/${name}-${look}.png`, fullPage });
  };
  await page.emulateMedia({ reducedMotion: "reduce" });
  for (const colorScheme of ["dark", "light"] as const) {
    await page.emulateMedia({ colorScheme });
    await picture(colorScheme);
    const axe = new AxeBuilder({ page }).setLegacyMode();
    const { violations } = await (colorScheme === "dark" ? axe.withRules("color-contrast") : axe).analyze();
    const found = violations.flatMap(({ id, nodes }) => nodes.map(({ html }) => `${id}: ${html}`));
    expect.soft(found, `${name}, ${colorScheme}`).toEqual([]);
  }
  expect.soft(await page.evaluate(unstyledClasses), `${name}, classes`).toEqual([]);
  const desk = page.viewportSize();
  await page.setViewportSize({ width: 390, height: 844 });
  await picture("phone");
  expect.soft(await page.evaluate(() => document.documentElement.scrollWidth), `${name}, phone`).toBe(390);
  if (desk) await page.setViewportSize(desk);
}

/** The Tailwind compiler skips a class that it does not know. */
function unstyledClasses(): string[] {
  const rules = [...document.styleSheets].flatMap((sheet) => [...sheet.cssRules].map((rule) => rule.cssText));
  const css = rules.join();
  const used = new Set([...document.querySelectorAll("[class]")].flatMap((each) => [...each.classList]));
  return [...used].filter((name) => !css.includes(`.${CSS.escape(name)}`));
}
