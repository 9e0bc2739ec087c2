// However long a list is, the page holds one screenful of it.

import assert from "node:assert/strict";
import { suite } from "../support/browser.js";

const INSTANCES = 10_000;
const NODES = 100;
const MAX_ELEMENTS = 1500;

const { agent, flow } = suite();
const times = (length, make) => Array.from({ length }, (_, i) => make(i));
const ids = (first) => times(50, (i) => `fleet-${first + i}`);

flow("10,000 instances are paged, searched and followed", async (tab) => {
  const node = (i) => ({ Node: { Verb: "set", Node: { Node: `n${i}`, Address: "127.0.0.2" } } });
  const instance = (i) => {
    const Service = { ID: `fleet-${i}`, Service: "fleet", Meta: { shard: `s${i % 5000}x` } };
    return { Service: { Verb: "set", Node: `n${i % NODES}`, Service } };
  };
  await agent.transact([...times(NODES, node), ...times(INSTANCES, instance)]);

  await tab.open("services");
  await tab.sees("10,000 of 10,000 passing");
  await tab.click("link", "fleet");
  await tab.rows(ids(0));
  await tab.click("button", "Next page");
  await tab.rows(ids(50));
  await tab.press("]");
  await tab.sees("101–150 of 10,000");
  assert.ok((await tab.page.locator("*").count()) < MAX_ELEMENTS);

  await tab.field("Search instances").fill("shard=s4999x");
  await tab.rows(["fleet-4999", "fleet-9999"]);
  await tab.field("Search instances").fill("");
  await agent.register("fleet", { id: "fleet-7777", node: "n77", status: "critical" });
  await tab.rows(["fleet-7777", ...ids(0).slice(0, -1)]);
  await tab.click("button", "Critical 1");
  await tab.rows(["fleet-7777"]);
});
