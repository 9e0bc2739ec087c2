// Requests to the agent. The token travels only in a header, which no other site can set.

import { recall } from "./storage.js";

/**
 * @typedef {object} Reply
 * @property {any} data `null` if a read found nothing.
 * @property {number} index 0 where the route cannot block.
 * @property {boolean} filtered Whether ACLs left something out.
 * @property {boolean} leaderless Whether the server that answered knows no leader.
 * @property {number} arrived When the headers did, by `performance.now()`.
 *
 * @typedef {{body?: unknown, signal?: AbortSignal, token?: string}} Options
 */

export class ApiError extends Error {
  /** @param {number} status 0 if the agent did not answer. @param {string} message */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** @param {unknown} error @param {number} status */
export function hasStatus(error, status) {
  return error instanceof ApiError && error.status === status;
}

/**
 * A template tag that escapes what it is given, slashes included.
 * @param {TemplateStringsArray} parts
 * @param {(string | number)[]} values
 */
export function url(parts, ...values) {
  return String.raw({ raw: parts }, ...values.map((value) => encodeURIComponent(value)));
}

/** @param {string} path @param {Options} [options] */
export async function read(path, options) {
  return (await request("GET", path, options)).data;
}

/** @param {"PUT" | "DELETE"} method @param {string} path @param {unknown} [body] */
export async function write(method, path, body) {
  return (await request(method, path, { body })).data;
}

/**
 * @param {string} method
 * @param {string} path
 * @param {Options} [options]
 * @returns {Promise<Reply>}
 */
export async function request(method, path, { body, signal, token = recall("token") } = {}) {
  const headers = new Headers(token ? { "X-Consul-Token": token } : {});
  let response, arrived, text;
  try {
    response = await fetch(path, {
      method,
      headers,
      signal,
      body: body instanceof Blob ? body : JSON.stringify(body),
      cache: "no-store",
      // Following one would read or write another key than the one that was named.
      redirect: "manual",
    });
    arrived = performance.now();
    text = await response.text();
  } catch {
    throw new ApiError(0, "The agent does not answer.");
  }
  if (response.type === "opaqueredirect") {
    throw new ApiError(400, `A name with an empty, "." or ".." segment has no URL of its own.`);
  }
  const json = response.headers.get("Content-Type")?.includes("json");
  const absent = method === "GET" && response.status === 404;
  // Autopilot reports an unhealthy cluster with a 429 and its usual body.
  if (!response.ok && !absent && !(json && response.status === 429)) {
    throw new ApiError(response.status, text.trim() || `HTTP ${response.status}`);
  }
  return {
    data: absent || !text ? null : parse(path, text),
    index: Number(response.headers.get("X-Consul-Index")),
    filtered: response.headers.get("X-Consul-Results-Filtered-By-ACLs") === "true",
    leaderless: response.headers.get("X-Consul-KnownLeader") === "false",
    arrived,
  };
}

/**
 * A key's flags have 64 bits, which a number would round.
 * @param {string} path
 * @param {string} text
 */
function parse(path, text) {
  const hasFlags = path.startsWith("/v1/kv/");
  return JSON.parse(hasFlags ? text.replace(/"Flags":\s*(\d+)/g, '"Flags":"$1"') : text);
}
