// The kinds of ACL record: how each is listed, and which fields edit it.

/** @import { Child } from "../../lib/dom.js" */
/** @import { Control, Item } from "./controls.js" */
import { h } from "../../lib/dom.js";
import { time } from "../../lib/format.js";
import { session } from "../../lib/session.js";
import { badge, chips, mono } from "../../parts/layout.js";
import { choice, code, grantControls, grantsOf, json, line, names } from "./controls.js";

/**
 * @typedef {object} Kind
 * @property {string} path Under `/v1/acl/` and `#/acl/`.
 * @property {string} route Of one record.
 * @property {string} label
 * @property {string} noun
 * @property {string} id The field that identifies a record.
 * @property {(item: Item) => string} title
 * @property {[string, (item: Item) => Child, string?][]} columns After the title.
 * @property {(item: Item, creating: boolean) => Control[]} controls
 * @property {string} loss What deleting one does.
 */

const BIND_TYPES = ["service", "node", "role", "policy", "templated-policy"];

/** @type {[string, (item: Item) => Child]} */
const DESCRIPTION = ["Description", (it) => h("span", "clip muted", it.Description)];
/** @type {[string, (item: Item) => Child]} */
const GRANTS = ["Grants", (it) => chips(grantsOf(it), 3)];

/** @param {Item} token */
function accessor({ AccessorID }) {
  const own = AccessorID === session.identity?.AccessorID;
  return h("span", "chips", mono(`${AccessorID.slice(0, 8)}…`), own && badge("yours"));
}

/** @type {Kind[]} */
export const KINDS = [
  {
    path: "tokens",
    route: "token",
    label: "Tokens",
    noun: "token",
    id: "AccessorID",
    title: (it) => it.Description || it.AccessorID,
    columns: [
      ["Accessor", accessor, "w15"],
      GRANTS,
      ["Expires", (it) => time(it.ExpirationTime) || h("span", "muted", "Never"), "w20"],
    ],
    controls: (it, creating) => [
      line(it, "Description", "Description"),
      ...grantControls(it),
      ...(creating
        ? [line(it, "ExpirationTTL", "Lifetime", "Such as 24h. Empty for no end.")]
        : []),
    ],
    loss: "Whatever uses it loses access at once.",
  },
  {
    path: "policies",
    route: "policy",
    label: "Policies",
    noun: "policy",
    id: "ID",
    title: (it) => it.Name,
    columns: [DESCRIPTION, ["Datacenters", (it) => chips(it.Datacenters, 3) ?? "All", "w15"]],
    controls: (it) => [
      line(it, "Name", "Name"),
      line(it, "Description", "Description"),
      code(it, "Rules", "Rules", 'HCL or JSON, such as: service "web" { policy = "write" }'),
      names(it, "Datacenters", "Datacenters", "Empty for all."),
    ],
    loss: "The tokens and roles that link to it lose its rules.",
  },
  {
    path: "roles",
    route: "role",
    label: "Roles",
    noun: "role",
    id: "ID",
    title: (it) => it.Name,
    columns: [DESCRIPTION, GRANTS],
    controls: (it) => [
      line(it, "Name", "Name"),
      line(it, "Description", "Description"),
      ...grantControls(it, { roles: false }),
    ],
    loss: "The tokens that link to it lose what it grants.",
  },
  {
    path: "auth-methods",
    route: "auth-method",
    label: "Auth methods",
    noun: "auth method",
    id: "Name",
    title: (it) => it.Name,
    columns: [
      ["Type", (it) => badge(it.Type), "narrow"],
      DESCRIPTION,
      ["Token lifetime", (it) => it.MaxTokenTTL || "No end", "w15"],
    ],
    controls: (it, creating) => [
      ...(creating
        ? [line(it, "Name", "Name"), choice(it, "Type", "Type", ["jwt", "kubernetes"])]
        : []),
      line(it, "Description", "Description"),
      line(it, "MaxTokenTTL", "Token lifetime", "Such as 1h. Empty for no end."),
      json(it, "Config", "Config", { rows: 12 }),
    ],
    loss: "Its binding rules, and every token that it made, are deleted too.",
  },
  {
    path: "binding-rules",
    route: "binding-rule",
    label: "Binding rules",
    noun: "binding rule",
    id: "ID",
    title: (it) => it.Description || it.ID,
    columns: [
      ["Auth method", (it) => it.AuthMethod, "w15"],
      ["Selector", (it) => mono(it.Selector) ?? "Every login"],
      ["Binds", (it) => chips([`${it.BindType}: ${it.BindName}`])],
    ],
    controls: (it, creating) => [
      ...(creating ? [line(it, "AuthMethod", "Auth method")] : []),
      line(it, "Description", "Description"),
      line(it, "Selector", "Selector", "Empty for every login."),
      choice(it, "BindType", "Bind type", BIND_TYPES),
      line(it, "BindName", "Bind name"),
      json(it, "BindVars", "Bind variables", { rows: 3, placeholder: "For a templated policy" }),
    ],
    loss: "Later logins no longer get what it binds.",
  },
];
