// Services, nodes, the cluster and the doctor; the keyboard, the themes and live updates.

import assert from "node:assert/strict";
import { eventually, suite } from "../support/browser.js";

const { agent, flow } = suite();

flow("a healthy agent shows a sound cluster, and the doctor walks a path", async (tab) => {
  await tab.open("");
  await tab.sees("No check is failing");
  await tab.click("link", "Cluster");
  await tab.page.getByRole("row", { name: /alpha Healthy Leader/ }).waitFor();
  await tab.page.getByRole("row", { name: /alpha Alive Server/ }).waitFor();
  await tab.click("link", "Access control");
  await tab.sees("ACLs are off");
  await tab.click("link", "Doctor");
  await tab.sees("No findings");

  await tab.field("From service").fill("consul");
  await tab.field("To service").fill("nowhere");
  await tab.press("Enter");
  await tab.heading("consul → nowhere");
  const { Findings } = await agent.get("internal/ui/doctor?from=consul&to=nowhere");
  assert.ok(Findings.length > 0);
  for (const { Symptom, Fix } of Findings) await Promise.all([tab.sees(Symptom), tab.sees(Fix)]);
});

flow("what fails comes first, and leads to its check's output", async (tab) => {
  await agent.register("api", { Tags: ["v2"] });
  await agent.registerSidecar("api", []);
  await agent.register("web", { id: "web-1" });
  await agent.register("web", { id: "web-2", status: "critical", output: "connection refused" });
  await tab.open("");
  await tab.rows(["web-2"]);
  await tab.click("link", "Services");
  await tab.rows(["web", "api", "consul"]);
  await tab.sees("1 of 2 passing");
  await tab.click("link", "web");
  await tab.rows(["web-2", "web-1"]);
  await tab.click("link", "web-2");
  await tab.heading("web-2");
  await tab.sees("connection refused");

  await agent.register("web", { id: "web-2", output: "200 OK" });
  await tab.sees("200 OK");
  await tab.click("link", "worker");
  await tab.rows(["api", "api-sidecar-proxy", "web-1", "web-2"]);
  await tab.click("button", "Go to… Ctrl K");
  await tab.field("Name").fill("nodes");
  await tab.press("Enter");
  await tab.rows(["alpha", "worker"]);
});

flow("an update keeps the search and the focus, and the address keeps the search", async (tab) => {
  await agent.register("live-b");
  await tab.open("services");
  await tab.field("Search services").fill("live- -hidden");
  await tab.rows(["live-b"]);
  await agent.register("live-hidden");
  await agent.register("live-a");
  await tab.rows(["live-a", "live-b"]);
  assert.equal(await tab.focused(), "Search services");

  await tab.press("ArrowDown", "ArrowDown");
  await agent.register("live-b", { status: "warning" });
  await tab.rows(["live-b", "live-a"]);
  assert.equal(await tab.focused(), "live-b");
  await tab.page.reload();
  await tab.rows(["live-b", "live-a"]);
});

flow("the keyboard alone finds an instance", async (tab) => {
  for (const id of ["keys-1", "keys-2"]) await agent.register("keys", { id });
  await tab.open("nodes");
  await tab.press("g", "s");
  await tab.heading("Services");
  await tab.field("Search services").waitFor();
  await tab.press("/", ..."keys", "Enter");
  await tab.rows(["keys-1", "keys-2"]);
  await tab.press("j", "j", "k", "ArrowDown", "Enter");
  await tab.heading("keys-2");
  await tab.press("Control+k", ..."worker");
  await tab.page.getByRole("option", { name: "worker" }).waitFor();
  await tab.press("Enter");
  await tab.heading("worker");
  await tab.press("?");
  await tab.sees("Next row, previous row");
});

flow("the theme follows the system until one is chosen", async (tab) => {
  const isDark = () =>
    tab.page.evaluate(() => getComputedStyle(document.body).backgroundColor.match(/\d+/)[0] < 128);
  await tab.open("");
  assert.equal(await isDark(), false);
  await tab.page.emulateMedia({ colorScheme: "dark" });
  assert.equal(await isDark(), true);
  await tab.click("button", "Switch theme");
  await tab.page.reload();
  await tab.heading("Overview");
  assert.equal(await isDark(), false);
});

flow("only the page in sight holds watches", async (tab) => {
  const waiting = new Set();
  tab.page.on("request", (it) => it.url().includes("index=") && waiting.add(it));
  for (const end of ["requestfinished", "requestfailed"])
    tab.page.on(end, (it) => waiting.delete(it));
  const setHidden = (value) =>
    tab.page.evaluate((value) => {
      Object.defineProperty(document, "hidden", { value, configurable: true });
      document.dispatchEvent(new Event("visibilitychange"));
    }, value);
  await tab.open("");
  await eventually(() => waiting.size, 3);
  await tab.open("services?q=unseen");
  await eventually(() => waiting.size, 1);
  await setHidden(true);
  await eventually(() => waiting.size, 0);
  await agent.register("unseen");
  await setHidden(false);
  await tab.rows(["unseen"]);
});

flow("a lost agent is reported, and followed again once it is back", async (tab) => {
  tab.expectFailures(/net::ERR_|status of 50\d/);
  await agent.register("old");
  await tab.open("services?q=old");
  await tab.rows(["old"]);
  await agent.stop();
  await tab.sees("this page may be out of date");
  await tab.rows(["old"]);
  await agent.start();
  await agent.register("bold");
  await tab.rows(["bold"]);
  await tab.page.getByRole("alert").waitFor({ state: "detached" });
});
