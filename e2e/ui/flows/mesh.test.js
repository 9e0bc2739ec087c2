// The topology and intentions.

import assert from "node:assert/strict";
import { eventually, suite } from "../support/browser.js";

const { agent, flow } = suite();
const arrows = (tab) =>
  tab.page
    .locator(".graph .edge > title")
    .allTextContents()
    .then((all) => all.sort());
const sources = async (name) => (await agent.get(`config/service-intentions/${name}`))?.Sources;

flow("the drawing follows upstreams and intentions, cycles included", async (tab) => {
  tab.expectFailures(/404/);
  const upstreams = { web: ["api", "db"], api: ["db"], db: ["web"] };
  for (const [name, own] of Object.entries(upstreams)) {
    await agent.register(name);
    await agent.registerSidecar(name, own);
  }
  await tab.open("topology");
  const drawn = ["api → db: Allow", "db → web: Allow", "web → api: Allow", "web → db: Allow"];
  await eventually(() => arrows(tab), drawn);
  const corners = await tab.page
    .locator(".vertex rect")
    .evaluateAll((all) => all.map((it) => it.getBBox().x));
  assert.equal(new Set(corners).size, 3);

  await agent.setIntentions("db", [
    { Name: "*", Action: "deny" },
    { Name: "api", Action: "allow" },
  ]);
  await eventually(() => arrows(tab), ["* → db: Deny", ...drawn.with(3, "web → db: Deny")]);
  await tab.click("link", "api, 1 of 1 passing");
  await eventually(() => arrows(tab), ["api → db: Allow", "web → api: Allow"]);

  await tab.open("topology?status=critical&q=web");
  await tab.rows(["web"]);
  await tab.click("link", "web");
  await tab.click("button", "Save");
  await tab.sees("Saved the intention");
  assert.deepEqual(await agent.get("connect/intentions/check?source=web&destination=db"), {
    Allowed: true,
  });
});

flow("an intention is created, tested and deleted", async (tab) => {
  tab.expectFailures(/404/);
  await tab.open("intentions/new");
  await tab.field("Source").fill("shop");
  await tab.field("Destination").fill("vault");
  await tab.field("Deny").check();
  await tab.click("button", "Save");
  await tab.page.getByRole("row", { name: "shop Deny vault" }).waitFor();
  await tab.click("button", "Test a connection");
  await tab.field("Source").fill("shop");
  await tab.field("Destination").fill("vault");
  await tab.press("Enter");
  await tab.sees("Denied by the intention shop → vault");
  await tab.press("Escape");
  await tab.click("link", "shop");
  await tab.click("button", "Delete");
  await tab.click("button", "Delete");
  await tab.sees("Deleted the intention");
  assert.equal(await sources("vault"), undefined);
});

flow("an edit keeps layer 7 permissions, and other people's sources", async (tab) => {
  const Header = [
    { Name: "x-role", Suffix: "Admin", Invert: true, IgnoreCase: true },
    { Name: "x-trace", Present: true },
  ];
  const Permissions = [
    { Action: "deny", HTTP: { PathPrefix: "/admin", Header } },
    { Action: "allow", HTTP: { PathRegex: "/v[12]/.*", Methods: ["GET", "HEAD"] } },
  ];
  await agent.put("config", { Kind: "service-defaults", Name: "orders", Protocol: "http" });
  await agent.setIntentions("orders", [{ Name: "cart", Permissions }]);
  await tab.open("intentions");
  await tab.sees("deny /admin*");
  await tab.click("link", "cart");
  await tab.field("Description").fill("Read only");
  await agent.put("connect/intentions/exact?source=audit&destination=orders", { Action: "allow" });
  await tab.click("button", "Add a permission");
  await tab.field("Path").last().fill("/health");
  await tab.field("Move this permission up").last().click();
  await tab.click("button", "Save");
  await tab.sees("Saved the intention");

  const added = { Action: "allow", HTTP: { PathPrefix: "/health" } };
  const { cart, audit } = Object.fromEntries((await sources("orders")).map((it) => [it.Name, it]));
  assert.deepEqual(cart.Permissions, Permissions.toSpliced(1, 0, added));
  assert.equal(cart.Description, "Read only");
  assert.equal(audit.Action, "allow");
});

flow("an intention that someone else changed is not overwritten", async (tab) => {
  await agent.put("connect/intentions/exact?source=cron&destination=mail", { Action: "allow" });
  await tab.open("intentions/edit?source=cron&destination=mail");
  await tab.field("Description").fill("Nightly");
  await agent.put("connect/intentions/exact?source=cron&destination=mail", { Action: "deny" });
  await tab.click("button", "Save");
  await tab.sees("Someone else changed this intention");
  assert.equal((await sources("mail"))[0].Action, "deny");
});

flow("an intention that was made with an ID keeps it", async (tab) => {
  const body = { SourceName: "old", DestinationName: "api", Action: "allow", Meta: { by: "me" } };
  const { ID } = JSON.parse(await agent.send("POST", "connect/intentions", body));
  await tab.open("intentions/edit?source=old&destination=api");
  await tab.field("Deny").check();
  await tab.click("button", "Save");
  await tab.sees("Saved the intention");
  const { Action, Meta } = await agent.get(`connect/intentions/${ID}`);
  assert.deepEqual({ Action, Meta }, { Action: "deny", Meta: body.Meta });
});
