// The pieces that pages are put together from.

/** @import { Child } from "../lib/dom.js" */
/** @import { IconName } from "./icons.js" */
import { h } from "../lib/dom.js";
import { icon } from "./icons.js";

/** @typedef {[label: string, href: string]} Link */

/**
 * @param {string} title
 * @param {{trail?: Link[], about?: Child, actions?: Child}} [extras]
 */
export function heading(title, { trail = [], about, actions } = {}) {
  const crumbs = trail.map(([label, href]) => h("a", { href }, label));
  return h(
    "header",
    "heading",
    h(
      "div",
      "",
      h(
        "div",
        "title",
        crumbs.length > 0 && h("nav", { class: "trail", "aria-label": "Breadcrumbs" }, crumbs),
        h("h1", "", title),
      ),
      about && h("p", "about", about),
    ),
    h("div", "actions", actions),
  );
}

/** @param {Link[]} links @param {number} current */
export function tabs(links, current) {
  return h(
    "nav",
    { class: "tabs", "aria-label": "Sections" },
    links.map(([label, href], i) =>
      h("a", { href, "aria-current": i === current && "page" }, label),
    ),
  );
}

/** @param {string} title @param {Child[]} children */
export function section(title, ...children) {
  return h("section", { "aria-label": title }, h("h2", "", title), ...children);
}

/**
 * Leaves out what has no value.
 * @param {[string, Child][]} rows
 */
export function facts(rows) {
  const given = rows.filter(([, value]) => value || value === 0);
  const items = given.map(([name, value]) => [h("dt", "", name), h("dd", "", value)]);
  return h("dl", "facts", items);
}

/** @param {string[] | null | undefined} labels @param {number} [limit] */
export function chips(labels, limit = Infinity) {
  if (!labels?.length) return null;
  const shown = labels
    .slice(0, limit)
    .map((text) => h("span", { class: "chip", title: text }, text));
  const rest = labels.length - shown.length;
  return h("span", "chips", shown, rest > 0 && h("span", "muted", `+${rest}`));
}

/** @param {string} text */
export function badge(text) {
  return h("span", "badge", text);
}

/** @param {string | undefined} text */
export function mono(text) {
  return text ? h("span", "mono", text) : null;
}

/** @param {string} text Focusable, so that the keyboard can scroll it. */
export function output(text) {
  return h("pre", { class: "output", tabindex: 0 }, text);
}

/** @param {IconName} name @param {string} title @param {Child} [advice] */
export function empty(name, title, advice) {
  return h("div", "empty", icon(name), h("strong", "", title), advice && h("p", "", advice));
}

/** @param {"info" | "passing" | "warning" | "critical"} tone @param {Child[]} children */
export function notice(tone, ...children) {
  const role = tone === "critical" ? "alert" : "status";
  return h("div", { class: `notice ${tone}`, role }, icon(tone), h("div", "", ...children));
}

/** @param {string} label @param {Child} value @param {Child} detail @param {string} [href] */
export function tile(label, value, detail, href) {
  const content = [h("span", "muted", label), h("strong", "", value), h("span", "detail", detail)];
  return href ? h("a", { class: "tile", href }, content) : h("div", "tile", content);
}

/** @param {Child} label @param {() => unknown} onclick @param {string} [kind] */
export function button(label, onclick, kind = "") {
  return h("button", { type: "button", class: `button ${kind}`, onclick }, label);
}

/** @param {IconName} name @param {string} label @param {() => unknown} onclick */
export function iconButton(name, label, onclick) {
  const attributes = { type: "button", class: "button quiet", title: label, "aria-label": label };
  return h("button", { ...attributes, onclick }, icon(name));
}

/** @param {string} label @param {string} href */
export function createLink(label, href) {
  return h("a", { class: "button primary", href }, icon("plus"), label);
}
