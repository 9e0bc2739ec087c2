// Finds a section, service, node or key by name, from anywhere.

/** @import { IconName } from "../parts/icons.js" */
import { read } from "../lib/api.js";
import { h, patch } from "../lib/dom.js";
import { href } from "../lib/page.js";
import { matcher } from "../lib/search.js";
import { openDialog } from "../parts/dialog.js";
import { input } from "../parts/fields.js";
import { icon } from "../parts/icons.js";
import { SECTIONS } from "./sections.js";

const MAX_RESULTS = 10;

/** @typedef {{label: string, icon: IconName, kind: string, path: string[]}} Target */

/** @type {[string, (data: any) => Target[]][]} */
const SOURCES = [
  [
    "/v1/catalog/services",
    (all) => Object.keys(all).map((it) => target("services", "service", it)),
  ],
  [
    "/v1/catalog/nodes",
    (/** @type {{Node: string}[]} */ all) => all.map((it) => target("nodes", "node", it.Node)),
  ],
  ["/v1/kv/?keys", (/** @type {string[]} */ all) => all.map((it) => target("kv", "key", it))],
];

/**
 * @param {"services" | "nodes" | "kv"} section
 * @param {string} kind
 * @param {string} label
 * @returns {Target}
 */
function target(section, kind, label) {
  const rest = section === "kv" ? label.split("/") : [label];
  return { label, kind, icon: section, path: [section, ...rest] };
}

export function openJump() {
  /** @type {Target[]} */
  let targets = SECTIONS.map((it) => ({ ...it, kind: "", path: [it.path] }));
  /** @type {Target[]} */
  let found = [];
  let chosen = 0;
  const results = h("ul", {
    id: "jump",
    class: "targets",
    role: "listbox",
    "aria-label": "Matches",
  });
  const query = input("", {
    role: "combobox",
    placeholder: "A service, node or key",
    "aria-label": "Name",
    "aria-controls": "jump",
    "aria-expanded": "true",
  });
  const dialog = openDialog("Go to", query, results);

  /** @param {Target} target */
  function go({ path }) {
    dialog.close();
    location.assign(href(path));
  }

  function draw() {
    const matches = matcher(query.value);
    found = targets.filter(({ label }) => matches(label.toLowerCase()));
    const typed = query.value.trim().toLowerCase();
    /** @param {Target} it */
    const starts = (it) => Number(it.label.toLowerCase().startsWith(typed));
    if (typed) found.sort((a, b) => starts(b) - starts(a) || a.label.length - b.label.length);
    found = found.slice(0, MAX_RESULTS);
    chosen = Math.max(0, Math.min(chosen, found.length - 1));
    query.setAttribute("aria-activedescendant", `jump-${chosen}`);
    const options = found.map((it, i) =>
      h(
        "li",
        {
          id: `jump-${i}`,
          role: "option",
          "aria-selected": `${i === chosen}`,
          onclick: () => go(it),
        },
        [icon(it.icon), h("span", "clip", it.label), h("span", "muted end", it.kind)],
      ),
    );
    patch(results, options.length ? options : h("li", "muted", "Nothing has that name"));
  }

  query.oninput = () => {
    chosen = 0;
    draw();
  };
  query.onkeydown = (event) => {
    if (event.key === "Enter" && found[chosen]) go(found[chosen]);
    else if (event.key === "ArrowDown") chosen += 1;
    else if (event.key === "ArrowUp") chosen -= 1;
    else return;
    event.preventDefault();
    draw();
  };
  draw();
  for (const [path, convert] of SOURCES) {
    read(path).then(
      (data) => {
        targets = targets.concat(data ? convert(data) : []);
        draw();
      },
      // What the token may not list is not offered.
      () => {},
    );
  }
}
