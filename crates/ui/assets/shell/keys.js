// Shortcuts that work on every page.

import { h } from "../lib/dom.js";
import { href } from "../lib/page.js";
import { openDialog } from "../parts/dialog.js";
import { button } from "../parts/layout.js";
import { openJump } from "./jump.js";
import { SECTIONS } from "./sections.js";

/** @type {Record<string, () => void>} */
const ACTIONS = {
  "/": focusSearch,
  "?": openHelp,
  j: () => moveRow(1),
  k: () => moveRow(-1),
  "[": () => turnPage("left"),
  "]": () => turnPage("right"),
};

export function listenToKeys() {
  let going = false;
  addEventListener("keydown", (event) => {
    if (event.isComposing || document.querySelector("dialog[open]")) return;
    const action = actionFor(event, going);
    going = !going && event.key === "g" && !isTyping();
    if (!action) return;
    event.preventDefault();
    action();
  });
}

/** @param {KeyboardEvent} event @param {boolean} going Whether the key before was `g`. */
function actionFor(event, going) {
  const { key } = event;
  // Many layouts type brackets with AltGr, which Windows reports as Ctrl and Alt.
  const modified = event.metaKey || (event.ctrlKey && !event.altKey);
  if (modified) return key === "k" ? openJump : undefined;
  const inSearch = document.activeElement?.matches(".search input");
  const inRow = document.activeElement?.matches("a.row");
  if (key === "ArrowDown" && (inSearch || inRow)) return ACTIONS.j;
  if (key === "ArrowUp" && inRow) return ACTIONS.k;
  if (key === "Enter" && inSearch) return () => find("a.row")?.click();
  if (isTyping()) return undefined;
  const section = going && SECTIONS.find((it) => it.key === key);
  return section ? () => location.assign(href([section.path])) : ACTIONS[key];
}

function isTyping() {
  return Boolean(document.activeElement?.matches("input, textarea, select"));
}

/** @param {string} selector @returns {HTMLElement | null} */
function find(selector) {
  return document.querySelector(`main ${selector}`);
}

function focusSearch() {
  const search = find(".search input");
  if (!(search instanceof HTMLInputElement)) return openJump();
  search.focus();
  search.select();
}

/** @param {1 | -1} step */
function moveRow(step) {
  const rows = /** @type {HTMLElement[]} */ ([...document.querySelectorAll("main a.row")]);
  const next = rows.findIndex((row) => row === document.activeElement) + step;
  (next < 0 ? find(".search input") : rows[next])?.focus();
}

/** @param {"left" | "right"} way */
function turnPage(way) {
  find(`[data-step=${way}]`)?.click();
  find("a.row")?.focus();
}

export function openHelp() {
  const shortcuts = [
    ["Search this list", "/"],
    ["Go to a service, node or key", "Ctrl", "K"],
    ["Next row, previous row", "j", "k"],
    ["Previous page, next page", "[", "]"],
    ["Save", "Ctrl", "S"],
    ...SECTIONS.map(({ label, key }) => [label, "g", key]),
  ];
  const rows = shortcuts.map(([what, ...keys]) => {
    const caps = keys.map((key) => h("kbd", "", key));
    return h("li", "", what, h("span", "chips end", caps));
  });
  const close = button("Close", () => dialog.close(), "end");
  const dialog = openDialog("Keyboard shortcuts", h("ul", "shortcuts", rows), close);
}
