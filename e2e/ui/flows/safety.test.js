// What the catalog holds stays text, and another site cannot write.

import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { eventually, suite } from "../support/browser.js";

const { agent, flow } = suite();
const markup = (where) => `<b id="planted" onclick='${where}'>&amp;`;

flow("names, tags, values and check output stay text", async (tab) => {
  const [name, id, node, tag, meta, output, key, value, note] =
    "name id node tag meta output key value note".split(" ").map(markup);
  await agent.register(name, { id, node, output, status: "critical", Tags: [tag], Meta: { meta } });
  await agent.put(`kv/${encodeURIComponent(key)}`, `</textarea>${value}`);
  await agent.setIntentions("db", [{ Name: name, Action: "deny", Description: note }]);

  const [service, host, instance] = [name, node, id].map(encodeURIComponent);
  const pages = {
    "": [id, node, output],
    services: [name, tag],
    [`services/${service}`]: [name, id, node, tag, output],
    [`services/${service}/instances/${host}/${instance}`]: [meta, tag, output],
    [`nodes/${host}`]: [node, id, name],
    topology: [name],
    intentions: [name, note],
    kv: [key],
    [`kv/${encodeURIComponent(key)}`]: [key],
  };
  for (const [route, texts] of Object.entries(pages)) {
    await tab.open(route);
    for (const text of texts) await tab.sees(text);
    assert.equal(await tab.page.locator("#planted").count(), 0, route);
  }
  await eventually(() => tab.field("Value").inputValue(), `</textarea>${value}`);
});

/** Opens a blank page of another origin, on each host name that means loopback. */
async function fromOtherSites(tab, play) {
  const server = createServer((_, response) =>
    response.setHeader("Content-Type", "text/html").end(),
  );
  await once(server.listen(0, "127.0.0.1"), "listening");
  const { page } = tab;
  // What it requests, and what it is refused, is no fault of the UI's.
  for (const event of ["console", "request"]) page.removeAllListeners(event);
  try {
    for (const host of ["127.0.0.1", "localhost"]) {
      await page.goto(`http://${host}:${server.address().port}/`);
      await play(page);
    }
  } finally {
    server.close().closeAllConnections();
  }
}

flow("a page of another origin cannot write", async (tab) => {
  const target = `${agent.origin}/v1/connect/intentions`;
  const body = (SourceName) =>
    JSON.stringify({ SourceName, DestinationName: "bank", Action: "allow", Description: "=" });

  await fromOtherSites(tab, async (page) => {
    const put = (url) => fetch(url, { method: "PUT", body: "x" });
    await assert.rejects(page.evaluate(put, `${agent.origin}/v1/kv/planted`), /Failed to fetch/);
    await page.evaluate(
      ([url, body]) => fetch(url, { method: "POST", mode: "no-cors", body }).catch(() => {}),
      [target, body("fetch")],
    );

    // A plain-text form sends `name=value`, which is this JSON when split at its equals sign.
    const answer = page.waitForResponse((it) => it.request().isNavigationRequest());
    await page.evaluate(
      ([action, name, value]) => {
        const make = (tag, properties) => Object.assign(document.createElement(tag), properties);
        const form = make("form", { action, method: "post", enctype: "text/plain" });
        form.append(make("input", { name, value }));
        document.body.appendChild(form).submit();
      },
      [target, ...body("form").split("=")],
    );
    assert.equal((await answer).status(), 403);
    await page.waitForURL(target);
  });

  const written = async () =>
    (await agent.get("connect/intentions"))
      .filter((it) => it.DestinationName === "bank")
      .map((it) => it.SourceName);
  assert.deepEqual(await written(), []);
  assert.equal(await agent.value("planted"), null);

  // The same request works from the agent's own page, so only its origin stopped it.
  await tab.open("");
  await tab.page.evaluate(
    ([url, body]) => fetch(url, { method: "POST", body }),
    [target, body("own")],
  );
  assert.deepEqual(await written(), ["own"]);
});

flow("a page of another origin cannot frame the UI", async (tab) => {
  await fromOtherSites(tab, async (page) => {
    await page.setContent(`<iframe src="${agent.origin}/ui/"></iframe>`);
    await eventually(() => page.frames()[1].url(), "chrome-error://chromewebdata/");
  });
});
