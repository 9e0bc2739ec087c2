// Content that follows the API, with its loading, denied, failed and filtered states.

/** @import { Reply } from "../lib/api.js" */
/** @import { Child } from "../lib/dom.js" */
/** @import { Page } from "../lib/page.js" */
import { hasStatus } from "../lib/api.js";
import { h, patch } from "../lib/dom.js";
import { watch } from "../lib/watch.js";
import { button, notice } from "./layout.js";
import { openLogin } from "./login.js";

const LEADERLESS = "The cluster has no leader. This is what one server last knew.";

/**
 * Each path that blocks holds a connection, so a page follows at most three of those.
 * @param {Page} page
 * @param {string[]} paths
 * @param {Child} content Hidden until every path has answered.
 * @param {(data: any, filtered: boolean) => void} draw Gets an array: one value for each path.
 */
export function live(page, paths, content, draw) {
  const notices = h("div", "stack", h("p", { class: "loading", role: "status" }, "Loading…"));
  const body = h("div", { class: "stack wide", hidden: true }, content);
  let run = new AbortController();
  let settle = () => {};
  page.signal.addEventListener("abort", () => run.abort());

  /** @param {(Reply | undefined)[]} replies @param {unknown[]} errors */
  function show(replies, errors) {
    const error = errors.find(Boolean);
    const complete = replies.every(Boolean);
    const filtered = replies.some((reply) => reply?.filtered);
    if (!complete && !error) return;
    settle();
    // Old data is worth keeping through an outage, but not once it is forbidden.
    if (hasStatus(error, 403)) body.hidden = true;
    // The shell reports a lost connection once for the whole page.
    if (error) return patch(notices, !(hasStatus(error, 0) && !body.hidden) && problem(error));
    patch(
      notices,
      replies.some((reply) => reply?.leaderless) && notice("warning", LEADERLESS),
      filtered && notice("info", "ACLs hide some results from this token."),
    );
    body.hidden = false;
    const data = replies.map((reply) => reply?.data);
    draw(data, filtered);
  }

  /**
   * Reads everything afresh.
   * @returns {Promise<void>} Once that has been shown.
   */
  function refresh() {
    run.abort();
    if (page.signal.aborted) return Promise.resolve();
    run = new AbortController();
    /** @type {(Reply | undefined)[]} */
    const replies = paths.map(() => undefined);
    /** @type {unknown[]} */
    const errors = [];
    paths.forEach((path, i) => {
      /** @param {Reply | undefined} reply @param {unknown} [error] */
      const record = (reply, error) => {
        [replies[i], errors[i]] = [reply ?? replies[i], error];
        show(replies, errors);
      };
      watch(path, run.signal, record, (error) => record(undefined, error));
    });
    return new Promise((resolve) => (settle = resolve));
  }

  refresh();
  return Object.assign(h("div", "stack", notices, body), { refresh });
}

/**
 * The same, for content without fields, which is simply drawn again.
 * @param {Page} page
 * @param {string[]} paths
 * @param {(data: any) => Child} render
 */
export function liveView(page, paths, render) {
  const content = h("div", "stack wide");
  return live(page, paths, content, (data) => patch(content, render(data)));
}

/** @param {unknown} error */
export function problem(error) {
  const message = error instanceof Error ? error.message : String(error);
  if (!hasStatus(error, 403)) return notice("critical", message);
  return notice(
    "warning",
    h("strong", "", "Not allowed"),
    h("p", "", message),
    button("Use another token", openLogin),
  );
}
