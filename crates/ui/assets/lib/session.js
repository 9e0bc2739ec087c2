// Which agent this is, and who is asking it.

import { hasStatus, read } from "./api.js";
import { keep, recall } from "./storage.js";

/** @typedef {{AccessorID: string, Description?: string}} Identity */

export const session = {
  datacenter: "",
  node: "",
  version: "",
  /** @type {boolean | undefined} Unknown until the agent has answered. */
  acls: undefined,
  /** @type {Identity | undefined} */
  identity: undefined,
};

/** Sends "described" once `session` is filled in, and "token" when pages must be read again. */
export const sessionEvents = new EventTarget();

export function hasToken() {
  return recall("token") !== "";
}

export async function describeSession() {
  try {
    const { Config, DebugConfig } = await read("/v1/agent/self");
    session.datacenter = Config.Datacenter;
    session.node = Config.NodeName;
    session.version = Config.Version.replace(/.*\+tribune\./, "");
    session.acls = DebugConfig.ACLsEnabled;
  } catch (error) {
    if (!hasStatus(error, 403)) return;
    session.acls = true;
    session.node = "";
    session.datacenter = (await read("/v1/catalog/datacenters").catch(() => null))?.[0] ?? "";
  }
  const known = session.acls && hasToken();
  session.identity = known ? await read("/v1/acl/token/self").catch(() => undefined) : undefined;
  sessionEvents.dispatchEvent(new Event("described"));
}

/**
 * Keeps the token only if the agent knows it.
 * @param {string} token
 * @param {boolean} remember
 */
export async function logIn(token, remember) {
  if (!/^[ -~]+$/.test(token)) throw new Error("A token's secret is printable ASCII.");
  await read("/v1/acl/token/self", { token });
  keep("token", token, remember ? "browser" : "tab");
  await changed();
}

export async function logOut() {
  keep("token", "", "tab");
  await changed();
}

async function changed() {
  await describeSession();
  sessionEvents.dispatchEvent(new Event("token"));
}
