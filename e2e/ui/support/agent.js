// A real agent on free loopback ports, and a client for setting it up.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { createServer } from "node:net";
import { setTimeout } from "node:timers/promises";

export const PATIENCE_MS = 20_000;
const POLL_MS = 25;
const TXN_OPERATIONS = 128;

export class Agent {
  #process;
  #log = "";

  /** With a `token`, ACLs deny by default, and that is the management token. */
  constructor({ token = "" } = {}) {
    this.token = token;
  }

  /** Starting again keeps the ports. */
  async start() {
    const { TRIBUNE, TRIBUNE_UI_DIR } = process.env;
    assert.ok(TRIBUNE, "Set TRIBUNE to the path of the binary");
    const [http, server, gossip] = (this.ports ??= await freePorts(3));
    this.origin = `http://127.0.0.1:${http}`;
    const tokens = `tokens { initial_management = "${this.token}", agent = "${this.token}" }`;
    const flags = [
      ...["agent", "-dev", "-node=alpha", "-log-level=warn", `-http-port=${http}`],
      `-hcl=ports { server = ${server}, serf_lan = ${gossip}, dns = -1, grpc = -1, grpc_tls = -1 }`,
      this.token && `-hcl=acl { enabled = true, default_policy = "deny", ${tokens} }`,
      TRIBUNE_UI_DIR && `-ui-dir=${TRIBUNE_UI_DIR}`,
    ];
    this.#process = spawn(TRIBUNE, flags.filter(Boolean));
    for (const stream of [this.#process.stdout, this.#process.stderr]) {
      stream.on("data", (text) => (this.#log += text));
    }
    await until(async () => {
      assert.equal(this.#process.exitCode, null, `The agent exited:\n${this.#log}`);
      return (await this.get("health/service/consul?passing").catch(() => null))?.length;
    }, "the agent to register itself");
    return this;
  }

  async stop() {
    if (this.#process?.kill()) await once(this.#process, "exit");
  }

  async send(method, path, body) {
    const response = await fetch(`${this.origin}/v1/${path}`, {
      method,
      headers: { "X-Consul-Token": this.token },
      body: typeof body === "string" || Buffer.isBuffer(body) ? body : JSON.stringify(body),
      signal: AbortSignal.timeout(PATIENCE_MS),
    });
    const bytes = Buffer.from(await response.arrayBuffer());
    if (response.status === 404) return null;
    assert.ok(response.ok, `${method} ${path}: ${response.status} ${bytes}`);
    return bytes;
  }

  async get(path) {
    return JSON.parse(await this.send("GET", path));
  }

  async put(path, body) {
    return JSON.parse(String(await this.send("PUT", path, body)) || "null");
  }

  /** A key's bytes, or `null`. */
  value(key) {
    return this.send("GET", `kv/${key}?raw`);
  }

  /** Puts an instance with one check in the catalog, on a node that has no agent. */
  register(name, { id = name, node = "worker", status = "passing", output, ...service } = {}) {
    return this.put("catalog/register", {
      Node: node,
      Address: "127.0.0.2",
      Service: { ID: id, Service: name, Port: 8080, ...service },
      Check: { CheckID: `up:${id}`, Name: "Up", ServiceID: id, Status: status, Output: output },
    });
  }

  registerSidecar(name, upstreams) {
    const Upstreams = upstreams.map((it, i) => ({ DestinationName: it, LocalBindPort: 9000 + i }));
    const Proxy = { DestinationServiceName: name, DestinationServiceID: name, Upstreams };
    return this.register(`${name}-sidecar-proxy`, { Kind: "connect-proxy", Proxy });
  }

  setIntentions(Name, Sources) {
    return this.put("config", { Kind: "service-intentions", Name, Sources });
  }

  async transact(operations) {
    for (let start = 0; start < operations.length; start += TXN_OPERATIONS) {
      await this.send("PUT", "txn", operations.slice(start, start + TXN_OPERATIONS));
    }
  }
}

export async function until(condition, what) {
  const deadline = Date.now() + PATIENCE_MS;
  while (!(await condition())) {
    assert.ok(Date.now() < deadline, `Gave up waiting for ${what}`);
    await setTimeout(POLL_MS);
  }
}

async function freePorts(count) {
  const servers = Array.from({ length: count }, () => createServer().listen(0, "127.0.0.1"));
  await Promise.all(servers.map((server) => once(server, "listening")));
  const ports = servers.map((server) => server.address().port);
  await Promise.all(servers.map((server) => once(server.close(), "close")));
  return ports;
}
