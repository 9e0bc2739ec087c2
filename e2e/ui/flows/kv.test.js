// The key/value editor.

import assert from "node:assert/strict";
import { eventually, suite } from "../support/browser.js";

const { agent, flow } = suite();
const stored = async (key) => (await agent.value(key))?.toString();
const shows = (tab, text) => eventually(() => tab.field("Value").inputValue(), text);

flow("a key is created, edited, found and deleted", async (tab) => {
  tab.expectFailures(/404/);
  const path = "app/a%20b%3F%23%25";
  await tab.open("kv");
  await tab.click("link", "New key");
  await tab.field("Key").fill("app/a b?#%");
  await tab.field("Value").fill("one");
  await tab.click("button", "Save");
  await tab.heading("a b?#%");
  await shows(tab, "one");
  for (const text of ["two", "three"]) {
    await tab.field("Value").fill(text);
    await tab.press("Control+s");
    await eventually(() => stored(path), text);
    await tab.sees(`Modified at index ${(await agent.get(`kv/${path}`))[0].ModifyIndex}`);
  }

  await tab.click("link", "app");
  await agent.put("kv/app/deep/x", "1");
  await agent.put("kv/apple", "stays");
  await tab.rows(["deep/", "a b?#%"]);
  await tab.click("link", "a b?#%");
  await tab.click("button", "Delete");
  await tab.click("button", "Delete");
  await tab.rows(["deep/"]);
  await tab.click("button", "Delete folder");
  await tab.click("button", "Delete");
  await tab.rows(["apple"]);
  assert.deepEqual(await agent.get("kv/?keys"), ["apple"]);
});

flow("a concurrent change is shown, and replaced only on request", async (tab) => {
  await agent.put("kv/shared", "first");
  await tab.open("kv/shared");
  await shows(tab, "first");
  await agent.put("kv/shared", "second");
  await shows(tab, "second");

  await tab.field("Value").fill("mine");
  await agent.put("kv/shared", "theirs");
  await tab.sees("+ theirs");
  await shows(tab, "mine");
  await tab.click("button", "Save");
  await tab.sees("Nothing was written");
  assert.equal(await stored("shared"), "theirs");
  await tab.click("button", "Keep mine, to replace theirs");
  await tab.click("button", "Save");
  await tab.sees("Saved shared");
  assert.equal(await stored("shared"), "mine");

  await tab.field("Value").fill("mine again");
  await agent.put("kv/shared", "theirs again");
  await tab.click("button", "Discard my edits");
  await shows(tab, "theirs again");
});

flow("a change that the page has not heard of is safe from saving and deleting", async (tab) => {
  await tab.page.route(/index=/, () => {});
  await agent.put("kv/raced", "first");
  await tab.open("kv/raced");
  await shows(tab, "first");
  await agent.put("kv/raced", "theirs");
  await tab.click("button", "Delete");
  await tab.click("button", "Delete");
  await tab.sees("Nothing was written");
  await tab.field("Value").fill("mine");
  await tab.click("button", "Save");
  await tab.sees("Someone else changed this key");
  assert.equal(await stored("raced"), "theirs");
});

flow("a new key does not replace an old one, and leaving asks first", async (tab) => {
  await agent.put("kv/taken", "old");
  await tab.open("kv/?new=1");
  await tab.field("Key").fill("taken");
  await tab.field("Value").fill("new");
  await tab.click("button", "Save");
  await tab.sees("taken already exists");
  assert.equal(await stored("taken"), "old");
  await tab.click("link", "Nodes");
  await tab.sees("Leave without saving?");
  await tab.click("button", "Cancel");
  await shows(tab, "new");
  await tab.click("link", "Nodes");
  await tab.click("button", "Leave");
  await tab.heading("Nodes");
});

flow("an edit keeps line ends, binary bytes and flags", async (tab) => {
  const flags = "18446744073709551615";
  const cases = [
    ["crlf", Buffer.from("a\r\nb\r\n"), "c\n", Buffer.from("c\r\n")],
    ["marked", Buffer.from("\ufeffé\n"), "ü", Buffer.from("ü")],
    ["mixed", Buffer.from("a\r\nbc\n"), "/w==", Buffer.from([255])],
    ["binary", Buffer.from([255, 254, 128]), "AA==", Buffer.from([0])],
  ];
  for (const [key, before, typed, added] of cases) {
    await agent.put(`kv/${key}?flags=${flags}`, before);
    await tab.open(`kv/${key}`);
    await tab.heading(key);
    await tab.field("Value").click();
    await tab.press("Control+End");
    await tab.page.keyboard.insertText(typed);
    await tab.click("button", "Save");
    await tab.sees(`Saved ${key}`);
    assert.deepEqual(await agent.value(key), Buffer.concat([before, added]));
    assert.match(String(await agent.send("GET", `kv/${key}`)), new RegExp(flags));
  }
});
