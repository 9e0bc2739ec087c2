// Follows a route: with blocking queries where it has an index, and otherwise by polling.

/** @import { Reply } from "./api.js" */
import { hasStatus, request } from "./api.js";

const PACE_MS = 300;
const POLL_MS = 5000;
const FIRST_RETRY_MS = 500;
const LAST_RETRY_MS = 8000;
/** Under churn, rests this many times as long as a reply took to receive and draw. */
const REST_FACTOR = 4;

/** Sends "up" and "down" as the agent answers or does not. */
export const connection = new EventTarget();

/**
 * @param {string} path
 * @param {AbortSignal} signal
 * @param {(reply: Reply) => void} onReply
 * @param {(error: unknown) => void} onError
 */
export async function watch(path, signal, onReply, onError) {
  let index = 0;
  let retryMs = FIRST_RETRY_MS;
  while (!signal.aborted) {
    // Tabs share six connections to the agent, so a hidden one holds none.
    if (document.hidden) {
      await pause(LAST_RETRY_MS, signal);
      continue;
    }
    const attempt = new AbortController();
    const abort = () => attempt.abort();
    document.addEventListener("visibilitychange", abort, { signal: attempt.signal });
    signal.addEventListener("abort", abort, { signal: attempt.signal });
    const blocking = index ? `${path.includes("?") ? "&" : "?"}index=${index}&wait=50s` : "";
    let reply;
    try {
      reply = await request("GET", path + blocking, { signal: attempt.signal });
    } catch (error) {
      index = 0;
      if (attempt.signal.aborted) continue;
      connection.dispatchEvent(new Event(hasStatus(error, 0) ? "down" : "up"));
      onError(error);
      await pause(hasStatus(error, 403) ? LAST_RETRY_MS : retryMs, signal);
      retryMs = Math.min(retryMs * 2, LAST_RETRY_MS);
      continue;
    } finally {
      abort();
    }
    if (signal.aborted) return;
    connection.dispatchEvent(new Event("up"));
    onReply(reply);
    index = reply.index;
    retryMs = FIRST_RETRY_MS;
    const restMs = (performance.now() - reply.arrived) * REST_FACTOR;
    await pause(Math.max(index ? PACE_MS : POLL_MS, restMs), signal);
  }
}

/**
 * Ends early if the tab is shown or hidden.
 * @param {number} ms
 * @param {AbortSignal} signal
 * @returns {Promise<void>}
 */
function pause(ms, signal) {
  return new Promise((resolve) => {
    const listeners = new AbortController();
    const timer = setTimeout(end, ms);
    function end() {
      clearTimeout(timer);
      listeners.abort();
      resolve();
    }
    document.addEventListener("visibilitychange", end, { signal: listeners.signal });
    signal.addEventListener("abort", end, { signal: listeners.signal });
  });
}
