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

/** Spares each new page the seconds for which a server waits for a leader. */
let leaderless = false;

/**
 * @param {string} path
 * @param {AbortSignal} signal
 * @param {(reply: Reply) => void} onReply
 * @param {(error: unknown) => void} onError
 */
export async function watch(path, signal, onReply, onError) {
  let index = 0;
  let stale = leaderless;
  let retryMs = FIRST_RETRY_MS;
  while (!signal.aborted) {
    // Tabs share six connections to the agent, so a hidden one holds none.
    if (document.hidden) {
      await pause(LAST_RETRY_MS, signal);
      continue;
    }
    const sent = performance.now();
    let reply;
    try {
      reply = await ask(path, index, stale, signal);
    } catch (error) {
      connection.dispatchEvent(new Event(hasStatus(error, 0) ? "down" : "up"));
      onError(error);
      index = 0;
      // An outage is when a page is needed most, and any server can say what it last knew.
      stale = hasStatus(error, 500);
      await pause(hasStatus(error, 403) ? LAST_RETRY_MS : retryMs, signal);
      retryMs = Math.min(retryMs * 2, LAST_RETRY_MS);
      continue;
    }
    if (!reply) continue;
    connection.dispatchEvent(new Event("up"));
    onReply(reply);
    if (reply.index) leaderless = reply.leaderless;
    stale = reply.leaderless;
    index = stale ? 0 : reply.index;
    retryMs = FIRST_RETRY_MS;
    const restMs = (performance.now() - (index ? reply.arrived : sent)) * REST_FACTOR;
    await pause(Math.max(index ? PACE_MS : POLL_MS, restMs), signal);
  }
}

/**
 * @param {string} path
 * @param {number} index
 * @param {boolean} stale
 * @param {AbortSignal} signal
 * @returns {Promise<Reply | undefined>} Nothing, if the page was left or hidden meanwhile.
 */
async function ask(path, index, stale, signal) {
  const attempt = new AbortController();
  const abort = () => attempt.abort();
  document.addEventListener("visibilitychange", abort, { signal: attempt.signal });
  signal.addEventListener("abort", abort, { signal: attempt.signal });
  const mode = index ? `index=${index}&wait=50s` : stale && "stale";
  const address = mode ? `${path}${path.includes("?") ? "&" : "?"}${mode}` : path;
  try {
    return await request("GET", address, { signal: attempt.signal });
  } catch (error) {
    if (!attempt.signal.aborted) throw error;
  } finally {
    abort();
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
