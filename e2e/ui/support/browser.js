// Runs a flow in headless Chromium, and fails it on anything that the page should never do.

import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { after, before, test } from "node:test";
import { isDeepStrictEqual } from "node:util";
import { chromium } from "playwright-core";
import { Agent, PATIENCE_MS, until } from "./agent.js";

const FLAGS = [
  "--disable-gpu",
  "--disable-quic",
  "--disable-background-networking",
  "--disable-component-update",
  "--disable-sync",
];

export function launch() {
  const executablePath = process.env.PATH.split(delimiter)
    .map((directory) => join(directory, "chromium"))
    .find(existsSync);
  assert.ok(executablePath, "Put chromium on PATH");
  return chromium.launch({ executablePath, args: FLAGS });
}

/** Gives a file one agent and one browser tab, which is wiped after each `flow`. */
export function suite(options) {
  const agent = new Agent(options);
  let browser, page;
  before(async () => {
    browser = await launch();
    const context = await browser.newContext({ viewport: { width: 1280, height: 800 } });
    context.setDefaultTimeout(PATIENCE_MS);
    [page] = await Promise.all([context.newPage(), agent.start()]);
  });
  after(() => Promise.all([browser?.close(), agent.stop()]));

  function flow(name, play) {
    test(name, async () => {
      try {
        const tab = new Tab(page, agent);
        await play(tab);
        assert.deepEqual(tab.faults, []);
      } finally {
        await wipe(page);
      }
    });
  }
  return { agent, flow };
}

async function wipe(page) {
  for (const event of ["pageerror", "console", "request"]) page.removeAllListeners(event);
  if (page.url() === "about:blank") return;
  await page.evaluate(() => [sessionStorage, localStorage].forEach((storage) => storage.clear()));
  await page.goto("about:blank");
  await page.unrouteAll();
  await page.emulateMedia({ colorScheme: "light" });
}

class Tab {
  faults = [];
  #expected = [];

  constructor(page, agent) {
    this.page = page;
    this.origin = agent.origin;
    page.on("pageerror", (error) => this.faults.push(error.stack));
    // Violations of the content security policy are logged as errors too.
    page.on("console", (message) => {
      if (message.type() !== "error" || this.#expects(message)) return;
      this.faults.push(`${message.text()} at ${message.location().url}`);
    });
    page.on("request", (request) => {
      const url = request.url();
      if (new URL(url).origin !== this.origin) this.faults.push(`Requested ${url}`);
      if (agent.token && url.includes(agent.token)) this.faults.push(`A token is in ${url}`);
    });
  }

  /** Chromium logs each API request that fails, so a flow names those that it means to cause. */
  expectFailures(pattern) {
    this.#expected.push(pattern);
  }

  #expects(message) {
    const fromApi = message.location().url.startsWith(`${this.origin}/v1/`);
    const text = message.text();
    const failed = fromApi && text.startsWith("Failed to load resource");
    return failed && this.#expected.some((pattern) => pattern.test(text));
  }

  async open(route) {
    await this.page.goto(`${this.origin}/ui/#/${route}`);
    await this.page.locator("main h1").waitFor();
  }

  click(role, name) {
    return this.#scope().getByRole(role, { name, exact: true }).click();
  }

  field(label) {
    return this.#scope().getByLabel(label, { exact: true });
  }

  /** The open dialog, if there is one. */
  #scope() {
    return this.page.locator("dialog[open], body:not(:has(dialog[open]))");
  }

  async press(...keys) {
    for (const key of keys) await this.page.keyboard.press(key);
  }

  sees(text) {
    return this.page.getByText(text).filter({ visible: true }).first().waitFor();
  }

  heading(name) {
    return this.page.getByRole("heading", { level: 1, name, exact: true }).waitFor();
  }

  /** Waits for the first cells of the rows to be these. */
  rows(expected) {
    return eventually(() => this.page.locator("a.row:visible").allTextContents(), expected);
  }

  focused() {
    return this.page.evaluate(
      () => document.activeElement.ariaLabel ?? document.activeElement.textContent,
    );
  }
}

export async function eventually(read, expected) {
  let actual;
  try {
    await until(async () => isDeepStrictEqual((actual = await read()), expected), "a value");
  } catch (error) {
    assert.deepEqual(actual, expected, actual === undefined ? error : undefined);
  }
}
