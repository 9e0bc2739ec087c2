// Lists each kind of ACL record.

/** @import { Page } from "../../lib/page.js" */
/** @import { Link } from "../../parts/layout.js" */
/** @import { Item } from "./controls.js" */
/** @import { Kind } from "./kinds.js" */
import { url } from "../../lib/api.js";
import { h } from "../../lib/dom.js";
import { byName } from "../../lib/format.js";
import { href } from "../../lib/page.js";
import { session } from "../../lib/session.js";
import { createLink, empty, heading, tabs } from "../../parts/layout.js";
import { live } from "../../parts/live.js";
import { list } from "../../parts/table.js";
import { grantsOf } from "./controls.js";
import { recordEditor } from "./editor.js";
import { explainer } from "./explain.js";
import { KINDS } from "./kinds.js";

const TITLE = "Access control";
/** @type {Link[]} */
const TABS = [...KINDS, { label: "Explain", path: "explain" }].map((it) => [
  it.label,
  href(["acl", it.path]),
]);

/** @param {Page} page */
export function aclPage(page) {
  if (session.acls === false) {
    const advice = "Every request may do everything. Set acl.enabled on each agent to change that.";
    return [heading(TITLE), h("div", "card", empty("acl", "ACLs are off", advice))];
  }
  const [, path, id] = page.segments;
  if (path === "explain") return [heading(TITLE), tabs(TABS, KINDS.length), explainer(page)];
  const kind = KINDS.find((it) => it.path === path) ?? KINDS[0];
  if (id || page.get("new")) return recordEditor(page, kind, id);
  const create = createLink(`New ${kind.noun}`, href(["acl", kind.path], { new: "1" }));
  return [
    heading(TITLE, { actions: create }),
    tabs(TABS, KINDS.indexOf(kind)),
    records(page, kind),
  ];
}

/** @param {Page} page @param {Kind} kind */
function records(page, { path, label, noun, id, title, columns }) {
  const plural = label.toLowerCase();
  const all = list(page, {
    noun: plural,
    columns: [[noun[0].toUpperCase() + noun.slice(1), title, "w25"], ...columns],
    key: (/** @type {Item} */ it) => it[id],
    href: (it) => href(["acl", path, it[id]]),
    // Never the secret, which a search would put in the address.
    text: (it) => [it[id], it.Name, it.Description, it.AuthMethod, it.BindName, ...grantsOf(it)],
    none: () => empty("acl", `No ${plural}`),
  });
  return live(page, [url`/v1/acl/${path}`], all, (/** @type {[Item[]]} */ [found]) =>
    all.show(found.toSorted((a, b) => byName(title(a), title(b)))),
  );
}
