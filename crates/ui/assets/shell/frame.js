// What surrounds every page: the sections, the agent, the account and the theme.

import { h, patch } from "../lib/dom.js";
import { href } from "../lib/page.js";
import { hasToken, session, sessionEvents } from "../lib/session.js";
import { keep, recall } from "../lib/storage.js";
import { connection } from "../lib/watch.js";
import { toasts } from "../parts/dialog.js";
import { icon } from "../parts/icons.js";
import { button, iconButton, notice } from "../parts/layout.js";
import { openLogin } from "../parts/login.js";
import { openJump } from "./jump.js";
import { openHelp } from "./keys.js";
import { SECTIONS } from "./sections.js";

const systemIsDark = matchMedia("(prefers-color-scheme: dark)");

export function frame() {
  const main = h("main", { tabindex: -1 });
  const links = SECTIONS.map((it) => h("a", { href: href([it.path]) }, icon(it.icon), it.label));
  const datacenter = h("span", "badge");
  const account = h("div", "account");
  const state = h("span", "link-state");
  const banners = h("div", "stack banners");
  let connected = true;

  function draw() {
    datacenter.textContent = session.datacenter;
    patch(account, accountSummary());
    state.classList.toggle("down", !connected);
    state.textContent = connected ? "Live" : "Offline";
    patch(banners, connected ? tokenBanner() : outageBanner());
  }

  for (const type of ["up", "down"]) {
    connection.addEventListener(type, () => {
      if (connected === (type === "up")) return;
      connected = !connected;
      draw();
    });
  }
  sessionEvents.addEventListener("described", draw);
  document.documentElement.dataset.theme = recall("theme");
  draw();

  const sidebar = h(
    "aside",
    "sidebar",
    h("div", "brand", h("img", { src: "icon.svg", alt: "" }), "tribune", datacenter),
    button([icon("search"), "Go to…", h("kbd", "end", "Ctrl K")], openJump, "jump"),
    h("nav", { "aria-label": "Main" }, links),
    account,
    h(
      "footer",
      "",
      state,
      iconButton("keyboard", "Keyboard shortcuts", openHelp),
      iconButton("theme", "Switch theme", switchTheme),
    ),
  );
  const skip = button("Skip to the content", () => main.focus(), "skip");
  document.body.append(skip, sidebar, h("div", "content", banners, main), toasts);

  /** @param {string | undefined} path */
  function mark(path) {
    links.forEach((link, i) => (link.ariaCurrent = SECTIONS[i].path === path ? "page" : null));
  }
  return { main, mark };
}

function accountSummary() {
  const { acls, identity, node, version } = session;
  const name = identity ? identity.Description || identity.AccessorID : "Log in";
  return [
    acls && button([icon("user"), h("span", "clip", name)], openLogin),
    node && h("span", "muted clip", `${node} · v${version}`),
  ];
}

function outageBanner() {
  return notice(
    "critical",
    "The agent does not answer, so this page may be out of date. Retrying…",
  );
}

function tokenBanner() {
  if (!session.acls || session.identity) return null;
  const reason = hasToken()
    ? "The agent did not accept your token. It may have expired. "
    : "You see only what a request without a token may. ";
  return notice("info", reason, button("Log in with a token", openLogin, "link"));
}

/** Choosing the system's own theme goes back to following it. */
function switchTheme() {
  const system = systemIsDark.matches ? "dark" : "light";
  const next = (recall("theme") || system) === "dark" ? "light" : "dark";
  keep("theme", next === system ? "" : next, "browser");
  document.documentElement.dataset.theme = recall("theme");
}
