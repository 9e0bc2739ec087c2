// Shows the page that the address names.

/** @import { Child } from "./lib/dom.js" */
import { h } from "./lib/dom.js";
import { Page } from "./lib/page.js";
import { describeSession, hasToken, session, sessionEvents } from "./lib/session.js";
import { connection } from "./lib/watch.js";
import { confirmed } from "./parts/dialog.js";
import { empty, heading } from "./parts/layout.js";
import { frame } from "./shell/frame.js";
import { listenToKeys } from "./shell/keys.js";
import { SECTIONS } from "./shell/sections.js";

let page = new Page(location.hash);
const shell = frame();

function show() {
  page.close();
  page = new Page(location.hash);
  const section = SECTIONS.find(({ path }) => path === page.segments[0]);
  shell.mark(section?.path);
  shell.main.replaceChildren(h("div", "stack wide", section ? section.view(page) : missing()));
  document.title = `${shell.main.querySelector("h1")?.textContent} · tribune`;
}

/** @returns {Child} */
function missing() {
  return [heading("Not found"), h("div", "card", empty("search", "No page has this address"))];
}

async function navigate() {
  if (page.hasEdits()) {
    const wanted = location.href;
    history.replaceState(null, "", page.hash);
    if (!(await confirmed("Leave without saving?", "Your edits will be lost.", "Leave"))) return;
    history.replaceState(null, "", wanted);
  }
  show();
  scrollTo(0, 0);
  const first = shell.main.querySelector("[autofocus]");
  (first instanceof HTMLElement ? first : shell.main).focus({ preventScroll: true });
}

addEventListener("hashchange", navigate);
addEventListener("beforeunload", (event) => page.hasEdits() && event.preventDefault());
// Someone who logs in because a save was denied wants to try it again, not to type it again.
sessionEvents.addEventListener("token", () => (page.hasEdits() && hasToken()) || show());
connection.addEventListener("down", () => {
  connection.addEventListener("up", describeSession, { once: true });
});
listenToKeys();
await describeSession();
if (session.acls === undefined) connection.addEventListener("up", describeSession, { once: true });
show();
