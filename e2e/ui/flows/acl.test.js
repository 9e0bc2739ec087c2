// Logging in, and managing access, where the default is to deny.

import assert from "node:assert/strict";
import { generateKeyPairSync, randomUUID } from "node:crypto";
import { suite } from "../support/browser.js";

const { agent, flow } = suite({ token: randomUUID() });

async function logIn(tab, secret) {
  tab.expectFailures(/403/);
  await tab.click("button", "Log in");
  await tab.field("Token").fill(secret);
  await tab.press("Enter");
  await tab.page.getByRole("dialog").waitFor({ state: "detached" });
}

async function openAs(tab, secret, route) {
  tab.expectFailures(/403/);
  await tab.open(route);
  await logIn(tab, secret);
}

flow("a token logs in for this tab only, unless asked, and logs out", async (tab) => {
  const kept = () =>
    tab.page.evaluate(() => [sessionStorage.length, localStorage.length, document.cookie]);
  tab.expectFailures(/403/);
  await tab.open("acl/policies");
  await tab.sees("acl:read");
  await tab.click("button", "Log in");
  await tab.field("Token").fill("wrong");
  await tab.press("Enter");
  await tab.sees("The agent knows no such token");
  await tab.press("Escape");

  await logIn(tab, agent.token);
  await tab.sees("global-management");
  await tab.page.reload();
  await tab.sees("global-management");
  assert.deepEqual(await kept(), [1, 0, ""]);
  await tab.click("button", "Initial Management Token");
  await tab.field("Token").fill(agent.token);
  await tab.field("Remember it in this browser").check();
  await tab.click("button", "Log in");
  await tab.page.getByRole("dialog").waitFor({ state: "detached" });
  assert.deepEqual(await kept(), [0, 1, ""]);

  await tab.click("button", "Initial Management Token");
  await tab.click("button", "Log out");
  await tab.sees("acl:read");
  assert.deepEqual(await kept(), [0, 0, ""]);
});

flow("a policy, a role and a token are made, explained and deleted", async (tab) => {
  await openAs(tab, agent.token, "acl/policies");
  await tab.click("link", "New policy");
  await tab.field("Name").fill("reader");
  await tab.field("Rules").fill('service "web" { policy = "read" }');
  await tab.click("button", "Save");
  await tab.click("link", "reader");
  await tab.field("Description").fill("Reads web");
  await tab.click("button", "Save");
  await tab.page.getByRole("row", { name: "reader Reads web" }).waitFor();

  await tab.click("link", "Roles");
  await tab.click("link", "New role");
  await tab.field("Name").fill("staff");
  await tab.field("Policies").fill("reader");
  await tab.press("Enter");
  await tab.click("button", "Save");
  await tab.rows(["staff"]);

  await tab.click("link", "Tokens");
  await tab.click("link", "New token");
  await tab.field("Description").fill("Robin");
  await tab.field("Roles").fill("staff");
  await tab.field("Lifetime").fill("1h");
  await tab.click("button", "Save");
  await tab.heading("Robin");
  const made = (await agent.get("acl/tokens")).find((it) => it.Description === "Robin");
  assert.ok(made.ExpirationTime);
  assert.ok(!(await tab.page.content()).includes(made.SecretID));
  await tab.click("button", "Reveal");
  await tab.sees(made.SecretID);
  await tab.field("Service identities").fill("db");
  await tab.click("button", "Save");
  await tab.page.getByRole("row", { name: /Robin.*role: staff.*service: db/ }).click();

  await tab.click("link", "Explain what it may do");
  await tab.field("Permission").fill("service:write");
  await tab.field("On").fill("web");
  await tab.press("Enter");
  await tab.sees('service "web" { policy = "write" }');
  await tab.open(`acl/tokens/${made.AccessorID}`);
  await tab.click("button", "Delete");
  await tab.click("button", "Delete");
  await tab.rows(["Anonymous Token", "Initial Management Token"]);
});

flow("an auth method and its binding rule are made and edited", async (tab) => {
  const { publicKey } = generateKeyPairSync("ec", { namedCurve: "P-256" });
  const pem = publicKey.export({ type: "spki", format: "pem" });
  const config = { JWTValidationPubKeys: [pem], JWTSupportedAlgs: ["ES256"] };
  await openAs(tab, agent.token, "acl/auth-methods?new=1");
  await tab.field("Name").fill("ci");
  await tab.field("Config").fill(JSON.stringify(config));
  await tab.click("button", "Save");
  await tab.click("link", "ci");
  await tab.field("Token lifetime").fill("2h");
  await tab.click("button", "Save");
  await tab.sees("2h0m0s");
  assert.deepEqual((await agent.get("acl/auth-method/ci")).Config, config);

  await tab.click("link", "Binding rules");
  await tab.click("link", "New binding rule");
  await tab.field("Auth method").fill("ci");
  await tab.field("Bind name").fill("builder");
  await tab.click("button", "Save");
  await tab.sees("service: builder");
});

flow("a narrow token is told what it lacks, until it is revoked", async (tab) => {
  const Rules = `service "web" { policy = "read" }
    node_prefix "" { policy = "read" }
    key "motd" { policy = "read" }`;
  await agent.put("acl/policy", { Name: "narrow", Rules });
  const token = await agent.put("acl/token", { Policies: [{ Name: "narrow" }] });
  await agent.register("web");
  await agent.put("kv/motd", "hello");
  await openAs(tab, token.SecretID, "kv/motd");
  await tab.click("button", "Save");
  await tab.sees("key:write");
  await tab.click("link", "Cluster");
  await tab.sees("operator:read");
  await tab.click("link", "Services");
  await tab.rows(["web"]);
  await tab.sees("ACLs hide some results");
  await agent.send("DELETE", `acl/token/${token.AccessorID}`);
  await tab.sees("ACL not found");
  await tab.rows([]);
});

flow("the topology shows an upstream that the default policy denies", async (tab) => {
  await agent.register("shop");
  await agent.registerSidecar("shop", ["stock"]);
  await openAs(tab, agent.token, "topology");
  await tab.page.getByRole("row", { name: "shop Deny stock Upstream" }).waitFor();
});
